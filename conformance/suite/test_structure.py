"""Instruction counts, byte lengths and digests of the named kernels."""

import pytest

from conformance.emulator.engine import require_known_instructions
from conformance.subjects.implementations.errors import Declined, NotOffered
from conformance.suite.harness.outcomes import NoFrozenDigest
from conformance.suite.parameters import each_named_kernel
from conformance.suite.rules import assert_counted
from reference_kernels import frozen
from reference_kernels.catalogue import NAMED

structure, digest = pytest.mark.gate("structure"), pytest.mark.gate("digest")


@structure
@each_named_kernel
def test_the_manifest_is_right_but_for_the_known_errata(name, implementation, evidence):
    build = NAMED[name]
    kernel = implementation.program(build)
    if not kernel.manifest:
        pytest.skip("its builder declares no manifest to hold it to")
    declared, observed = kernel.manifest.declared(), kernel.telemetry.observed
    errata = build.member.errata
    assert {figure: (declared[figure], errata[figure][1]) for figure in errata} == errata
    true = declared | {figure: value for figure, (_, value) in errata.items()}
    # A launch may have registers to spare, and bare bytes do not show where their sections end.
    keeps_erratum = implementation.is_reference and "registers" in errata
    if observed.get("registers", 0) <= declared["registers"] and not keeps_erratum:
        del true["registers"]
    if not implementation.is_reference:
        true = {figure: value for figure, value in true.items() if figure in observed}
    assert_counted(kernel, build, observed, true)
    require_known_instructions(kernel)  # Or only its length was counted.
    assert len(kernel.image) == 16 * len(kernel.instructions) == declared["bytes"]
    evidence.notes += [f"known erratum: it {erratum}" for erratum in kernel.telemetry.errata]


@digest
@each_named_kernel
def test_the_image_is_the_frozen_one(name, implementation, evidence, pytestconfig):
    family, required = NAMED[name].family, pytestconfig.getoption("sassgate_require_frozen")
    stored = frozen.load_if_any(implementation.frozen_file(family))
    accept = implementation.command("freeze")
    try:
        kernel = implementation.named(name)
    except (Declined, NotOffered) as error:
        if name not in stored or (isinstance(error, NotOffered) and not required):
            raise
        difference = f"{name} is frozen, and is no longer built: {error}"
    else:
        evidence.digests[name] = kernel.sha256
        if specified := family.specification and family.specification.digests.get(name):
            state = "matched" if kernel.sha256 == specified else "unmatched"
            evidence.notes.append(f"the specification's own digest {specified[:12]} is {state}")
        if name not in stored and not (required or implementation.is_reference):
            raise NoFrozenDigest(f"`{accept}` keeps its digests")
        difference = frozen.difference(name, kernel, stored)
    if difference:
        raise AssertionError(f"{difference}\nIf the change is meant, `{accept}` accepts it.")
