"""Every admitted product stays in its buffers."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.matmul import build_for, each_orientation
from conformance.suite.matmul.verdicts import first_and_last_stages
from reference_kernels.matmul.shape import Shape
from reference_kernels.model.drawing import near_limits

pytestmark = pytest.mark.gate("bounds")


@each_orientation
@given(data=st.data())
def test_matmul_stays_in_its_buffers(orientation, data):
    shape = data.draw(strategies.admitted_matmul_shapes([orientation]))
    block = data.draw(st.tuples(*(near_limits(0, size - 1) for size in shape.grid)))
    assert_last_block_is_right(first_and_last_stages(shape), [(0, 0, 0), block])


@each_orientation
@given(data=st.data())
def test_a_built_product_stays_in_its_buffers(orientation, implementation, data):
    shape = data.draw(strategies.admitted_matmul_shapes([orientation]))
    assert_reaches_its_end(implementation, replace(shape, k=min(shape.k, 96)))


@pinnable("matmul-bounds")
def assert_reaches_its_end(implementation, shape: Shape):
    assert_last_block_is_right(implementation.program(build_for(shape)))
