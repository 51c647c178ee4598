"""The strategies for sizes."""

import pytest

import strategies
from conformance import BadInput


@pytest.mark.parametrize(
    "sizes", [strategies.update_sizes, strategies.softmax_rows, strategies.scatter_geometries]
)
def test_a_limit_that_leaves_no_size_is_bad_input(sizes):
    with pytest.raises(BadInput, match="the largest size must be at least 1, and is 0"):
        sizes(0)
