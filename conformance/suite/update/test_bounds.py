"""Every admitted update stays in its buffers."""

import pytest
from hypothesis import given

from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite.harness.pinnable import pinnable
from reference_kernels.model.drawing import near_limits

pytestmark = pytest.mark.gate("bounds")


@pytest.mark.subject("update")
@given(elements=near_limits(1, 2**32, also=(256, 2**29, 2**31)))
@pinnable("update-bounds")
def test_the_update_stops_at_its_last_element(implementation, elements):
    assert_last_block_is_right(implementation.program("update", elements=elements))
