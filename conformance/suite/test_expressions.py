"""The emulator, running what ptxas makes of PTX expressions, judged by the ISA's definitions."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption

from conformance import launch
from conformance.suite.harness.matrix import sampled
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.harness.profiles import EXAMPLES, examples
from encoder import EncodingError, disassemble, vendor
from encoder.arch import ARCHS, SM86
from encoder.cubin import read_cubin
from encoder.form import OPCODE
from encoder.image import words
from strategies.expressions.datatypes import TYPES
from strategies.expressions.drawing import expressions, trial_from
from strategies.expressions.inputs import edge_column
from strategies.expressions.kernel import trial_of
from strategies.expressions.table import GROUPS, groups_on
from strategies.expressions.tree import BLOCK, Apply, Load

pytestmark = [pytest.mark.subject("expressions"), pytest.mark.gate("numerics")]
LATER = [name for name in ARCHS if name != SM86.name]


def batches(sm):
    """A start of ptxas is dear, so a kernel computes several."""
    return st.lists(expressions(sm), min_size=1, max_size=8)


def _edge_cells():
    """All on SM86, each other group on some architecture that has it, and a sample of the rest."""
    for group in GROUPS:
        having = [name for name, arch in ARCHS.items() if group in groups_on(arch.sm)]
        yield from product(
            [group], [SM86.name] if SM86.name in having else sampled(having, 1, group)
        )
    yield from sampled(product(groups_on(SM86.sm), LATER), 10, "edges")


@pytest.mark.parametrize(("group", "arch"), [*_edge_cells()])
def test_every_operation_on_its_edges(group, arch):
    operations = groups_on(ARCHS[arch].sm)[group]
    assert_all_compute([*map(on_loads, operations)], level=3, arch=arch)


# Fresh examples now and then find a bug of ptxas's, so only the longer searches draw them.
@pytest.mark.parametrize("arch", [SM86.name, *sampled(LATER, 1, "expressions")])
@settings(max_examples=examples(0.4), derandomize=examples() <= EXAMPLES["seeded"])
@given(st.data(), st.integers(0, 3), st.integers(0, 255))
def test_any_expressions(arch, data, level, seed):
    assert_computes(level, **trial_from(data.draw(batches(ARCHS[arch].sm)), seed), arch=arch)


def on_loads(operation):
    return Apply(operation, tuple(Load(of, slot) for slot, of in enumerate(operation.sources)))


def assert_all_compute(batch, level, arch="sm_86"):
    """In one kernel. If that fails, the report is of the smallest part that fails too."""
    __tracebackhide__ = True
    threads = BLOCK * max(4, examples(0.08))
    try:
        assert_computes(level, **trial_of(batch, threads, edge_column), arch=arch)
    except Exception as error:
        failure = error
    else:
        return
    if half := len(batch) // 2:
        assert_all_compute(batch[:half], level, arch)
        assert_all_compute(batch[half:], level, arch)
    raise failure


@pinnable("expressions")
def assert_computes(level, ptx, parameters, inputs, outputs, arch="sm_86"):
    __tracebackhide__ = True
    threads = len(outputs[0][1])
    results = np.zeros((len(outputs), threads), np.uint64)
    loaded = np.array([bits for _, bits in inputs] or [[0]], np.uint64)
    cubin = None
    try:
        cubin = vendor.ptxas(ptx, arch, [f"-O{level}"])
        if is_miscompiled(cubin):
            reject()
        launch(cubin, grid=threads // BLOCK, block=BLOCK, args=[results, loaded, *parameters])
        difference = first_difference(inputs, outputs, results.tolist())
        if difference:
            raise AssertionError(difference)
    except UnsatisfiedAssumption:
        raise
    except Exception as error:
        error.add_note(f"\nFor {arch} at -O{level}:\n{ptx}\n{sass_of(cubin) if cubin else ''}")
        raise


def is_miscompiled(cubin):
    """ptxas 13.0 garbles the address where SGXT takes its width from a parameter."""
    return any(OPCODE.get(word) == 0xA1A for word in words(read_cubin(cubin).image))


def first_difference(inputs, outputs, results):
    for at, ((name, expected), got) in enumerate(zip(outputs, results, strict=True)):
        canonical = TYPES[name].canonical
        wrong = [
            thread
            for thread, (ours, theirs) in enumerate(zip(got, expected, strict=True))
            if theirs not in (None, ours) and canonical(ours) != canonical(theirs)
        ]
        if wrong:
            first = wrong[0]
            lines = [
                f"out {at} is wrong in {len(wrong)} of {len(got)} threads, first in thread {first}",
                *(f"  in {n}: {shown(of, bits[first])}" for n, (of, bits) in enumerate(inputs)),
                f"  expected {shown(name, expected[first])}",
                f"  got      {shown(name, got[first])}",
            ]
            return "\n".join(lines)
    return None


def shown(name, bits):
    return f"{name} {bits:#x} = {TYPES[name].decode(bits)}"


def sass_of(cubin):
    """nvdisasm is too slow to start at each step of shrinking, unless nothing else can read it."""
    binary = read_cubin(cubin)
    try:
        text = disassemble(binary.image, binary.arch)
    except EncodingError:
        text = vendor.nvdisasm(cubin, "-c")
    return "\n".join(line for line in text.splitlines() if not line.rstrip(" ;").endswith("NOP"))
