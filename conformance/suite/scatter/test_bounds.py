"""Every admitted scatter stays in its buffers."""

import pytest
from hypothesis import given

from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite.harness.pinnable import pinnable
from reference_kernels.model.drawing import near_limits

pytestmark = pytest.mark.gate("bounds")


@pytest.mark.subject("scatter")
@given(width=near_limits(1, 1024, also=(32, 256)), rows=near_limits(1, 2**22))
@pinnable("scatter-bounds")
def test_scatter_reaches_its_last_row(implementation, width, rows):
    sizes = {"rows": rows, "width": width, "destination_rows": 2**32 // width}
    assert_last_block_is_right(implementation.program("scatter", **sizes))
