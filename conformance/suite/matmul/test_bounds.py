"""Every admitted product stays in its buffers."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite.matmul import each_orientation
from encoder.image import encode_program
from reference_kernels.matmul.build import build
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.program import generate
from reference_kernels.matmul.shape import Shape
from reference_kernels.model.drawing import near_limits

pytestmark = pytest.mark.gate("bounds")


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
    block = data.draw(st.tuples(*(near_limits(0, size - 1) for size in shape.grid)))
    assert_last_block_is_right(kernel, [(0, 0, 0), block])
