"""Every admitted scatter stays in its buffers."""

import pytest
from hypothesis import given

import reference_kernels as rk
from conformance.judge.last_block import assert_last_block_is_right
from reference_kernels.model.drawing import near_limits

pytestmark = pytest.mark.gate("bounds")


@pytest.mark.subject("scatter")
@given(width=near_limits(1, 1024, also=(32, 256)), rows=near_limits(1, 2**22))
def test_scatter_reaches_its_last_row(width, rows):
    assert_last_block_is_right(rk.build_scatter(rows, width, 2**32 // width))
