"""No hazard and no race in any kernel."""

import pytest

from conformance import KernelFault, run
from conformance.judge.cases import Case
from conformance.judge.failures import assert_clean
from conformance.suite.parameters import (
    each_named_kernel,
    each_subject,
    with_true_registers,
)
from reference_kernels.catalogue import NAMED
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("hazards")


@each_named_kernel
def test_no_finding_but_the_known_erratum(name, implementation):
    assert_clean(with_true_registers(implementation.named(name), NAMED[name].member))


@each_subject
def test_no_race(subject, implementation, evidence):
    """Every run on the emulator is checked for races. This one also reports what is merely slow."""
    kernel = implementation.small(subject)
    try:
        notes = run(kernel, *make_arguments(kernel.contract, "normal")).notes
    except KernelFault as fault:
        fault.case = Case(kernel, make_arguments(kernel.contract, "normal"), str(fault))
        raise
    if notes:
        worst = max(notes, key=lambda note: note.cost / note.least)
        where = kernel.instructions[worst.instruction].mnemonic
        evidence.notes.append(f"{len(notes)} slow accesses, at worst {worst} ({where})")
