"""No hazard in any product, and the defects of the specification's own builder found."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance import KernelFault, WrongAnswer, run, verify
from conformance.judge.failures import assert_clean
from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite.matmul import build_for, each_orientation
from encoder import find_hazards
from encoder.image import encode_program
from reference_kernels.matmul import program
from reference_kernels.matmul.admission import admit
from reference_kernels.matmul.bootstrap import build_bootstrap
from reference_kernels.matmul.build import VARIANTS, build_unchecked
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("hazards")


@each_orientation
@given(data=st.data())
def test_no_finding_in_any_product(orientation, implementation, data):
    shape = data.draw(strategies.matmul_shapes([orientation], max_stages=8))
    assert_clean(implementation.build(build_for(shape)))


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
