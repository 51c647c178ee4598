"""Every admitted update stays in its buffers."""

import pytest
from hypothesis import given

import reference_kernels as rk
from conformance.judge.last_block import assert_last_block_is_right
from reference_kernels.model.drawing import near_limits

pytestmark = pytest.mark.gate("bounds")


@pytest.mark.subject("update")
@given(elements=near_limits(1, 2**32, also=(256, 2**29, 2**31)))
def test_the_update_stops_at_its_last_element(elements):
    assert_last_block_is_right(rk.build_gradient_update(elements))
