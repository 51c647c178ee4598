"""Admitted implies that every address stays in its buffer, up to the largest sizes admitted."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite import for_each
from encoder.image import encode_program
from reference_kernels.matmul.build import build
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.program import generate
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.softmax.variants import VARIANTS
from strategies.geometries import edgy

pytestmark = pytest.mark.gate("bounds")
each_orientation = for_each("orientation", ORIENTATIONS, "matmul {}".format)


@each_orientation
@given(data=st.data())
def test_matmul_stays_in_its_buffers(orientation, data):
    shape = data.draw(strategies.admitted_matmul_shapes([orientation]))
    # Addresses grow with the stage, so the first and the last stand for up to 50,000. They keep
    # to alternate buffers, which is what makes one barrier a stage enough.
    last = shape.stage_count - 1
    stages = sorted({0, min(1, last), last} if last % 2 == 0 else {0, last})
    image = encode_program(generate(shape, stages))
    template = build(Shape(32, 32, 32, orientation))
    kernel = replace(template, image=image, grid=shape.grid, contract=MatmulContract(shape))
    block = data.draw(st.tuples(*(edgy(0, size - 1) for size in shape.grid)))
    assert_last_block_is_right(kernel, [(0, 0, 0), block])


@each_orientation
@pytest.mark.parametrize(
    ("m", "n", "k", "groups"),
    [
        (16384, 262112, 64, None),
        (1398080, 3072, 32, None),
        (1024, 1024, 64, 4095),
        (32, 2048, 32, 65535),
    ],
)
def test_the_last_tile_of_the_largest_products(orientation, m, n, k, groups):
    """Each output is within a thousandth of 16 GiB, the most that a word index can reach."""
    assert_last_block_is_right(rk.build_matmul(m, n, k, orientation=orientation, groups=groups))


@for_each("variant", VARIANTS, "softmax {}".format)
def test_the_last_row_of_the_largest_softmax(variant):
    rows = 2**32 // VARIANTS[variant].width
    assert_last_block_is_right(rk.build_softmax(variant, rows=rows, allow_unmasked_rows=True))


@pytest.mark.subject("scatter")
@given(width=edgy(1, 1024, near=(32, 256)), rows=edgy(1, 2**22))
def test_scatter_reaches_its_last_row(width, rows):
    assert_last_block_is_right(rk.build_scatter(rows, width, 2**32 // width))


@pytest.mark.subject("update")
@given(elements=edgy(1, 2**32, near=(256, 2**29, 2**31)))
def test_the_update_stops_at_its_last_element(elements):
    assert_last_block_is_right(rk.build_gradient_update(elements))
