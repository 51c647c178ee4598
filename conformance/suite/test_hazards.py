"""No hazard and no race in any reference kernel, and the specification's own defects found."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance import KernelFault, WrongAnswer, run, verify
from conformance.judge.cases import Case
from conformance.judge.failures import assert_clean
from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite import for_each
from conformance.suite.small import SMALL
from encoder import constructors as op
from encoder import find_hazards
from encoder.image import encode_program
from encoder.operands import R
from reference_kernels.catalogue import CATALOGUE
from reference_kernels.matmul import program
from reference_kernels.matmul.admission import admit
from reference_kernels.matmul.bootstrap import build_bootstrap
from reference_kernels.matmul.build import VARIANTS, build, build_unchecked
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.update import fragments
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("hazards")
each_orientation = for_each("orientation", ORIENTATIONS, "matmul {}".format)


@for_each("name", CATALOGUE, lambda name: CATALOGUE[name].subject)
def test_no_finding_but_the_known_erratum(name):
    kernel = CATALOGUE[name].build()
    if name == "softmax_causal_backward_1024":
        assert [(each.kind, each.register) for each in find_hazards(kernel)] == [
            ("register-count", "R22")
        ]
        kernel = replace(kernel, registers=25)
    assert_clean(kernel)


@each_orientation
@given(data=st.data())
def test_no_finding_in_any_product(orientation, data):
    assert_clean(build(data.draw(strategies.matmul_shapes([orientation], max_stages=8))))


@for_each("subject", SMALL, str)
def test_no_race(subject, evidence):
    """Every run on the emulator is checked for races. This one also reports what is merely slow."""
    kernel = SMALL[subject]()
    try:
        notes = run(kernel, *make_arguments(kernel.contract, "normal")).notes
    except KernelFault as fault:
        fault.case = Case(kernel, make_arguments(kernel.contract, "normal"), str(fault))
        raise
    if notes:
        worst = max(notes, key=lambda note: note.cost / note.least)
        where = kernel.instructions[worst.instruction].mnemonic
        evidence.notes.append(f"{len(notes)} slow accesses, at worst {worst} ({where})")


@pytest.mark.subject("update")
@given(st.lists(st.integers(1, 6).map(lambda pair: R(2 * pair)), min_size=7, max_size=7))
def test_the_fragments_are_clean_only_if_their_continuation_waits(pairs):
    """Whatever the registers, aliased or not."""
    gradient, parameter, pointer = R(20), R(22), R(30)
    code = [
        *fragments.accumulate(*pairs[:3], gradient),
        *fragments.subtract(*pairs[3:5], parameter, *pairs[5:]),
    ]
    store = op.stg64(pointer, pairs[3])
    assert_clean(encode_program([*code, store.waits(*fragments.PENDING), op.exit_thread()]))
    (finding,) = find_hazards(encode_program([*code, store, op.exit_thread()]))
    assert (finding.kind, finding.cause.index, finding.at.index) == ("read-before-wait", 3, 4)


@pytest.mark.subject("errata")
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_bootstrap_producer_is_found_to_be_no_kernel(variant):
    kernel = build_bootstrap(variant)
    assert "off-the-end" in {finding.kind for finding in find_hazards(kernel)}
    with pytest.raises(KernelFault, match="a global address depends on R"):
        run(kernel, *make_arguments(kernel.contract, "normal"), checks=False)


@pytest.mark.subject("errata")
@pytest.mark.parametrize(
    ("shape", "symptom"),
    [
        (Shape(32, 262144, 32, "AB"), "offset 0x800000 is outside"),
        (Shape(1398112, 32, 32, "AtB"), "offset 0x800040 is outside"),
        (Shape(32, 2097152, 32, "AB"), "is outside"),
        (Shape(134217760, 32, 32), "wrong answer"),
        (Shape(65568, 65536, 32), "wrong answer"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_shapes_that_the_specifications_builder_wrongly_admits(shape, symptom):
    assert admit(shape).failure is None
    assert not admit(shape).safe
    with pytest.raises((rk.Refused, AssertionError), match=symptom):
        assert_last_block_is_right(build_unchecked(shape))


@pytest.mark.subject("errata")
def test_a_k_that_the_specifications_builder_wrongly_admits():
    shape = Shape(32, 32, 4194336)
    assert admit(shape).failure is None
    with pytest.raises(ValueError, match="offset 0x800000 is outside"):
        encode_program(program.generate(shape, [shape.stage_count - 1]))


@pytest.mark.subject("errata")
@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_the_past_bug_in_the_transposed_b_address(orientation, monkeypatch):
    """Every orientation once used ABt's address. Only the other two went wrong."""
    right = program.right_fragment_address
    monkeypatch.setattr(
        program,
        "right_fragment_address",
        lambda shape, *rest: right(replace(shape, orientation="ABt"), *rest),
    )
    kernel = rk.build_matmul(32, 32, 32, orientation=orientation)
    arguments = make_arguments(kernel.contract, "small integers")
    if orientation == "ABt":
        assert verify(kernel, *arguments).worst == 0
    else:
        with pytest.raises((WrongAnswer, KernelFault)):
            verify(kernel, *arguments)
