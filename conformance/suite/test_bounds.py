"""Admitted implies that every address stays in its buffer, up to the largest sizes admitted."""

import pytest

from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite.parameters import for_each_listed

pytestmark = pytest.mark.gate("bounds")


@for_each_listed("sizes", lambda member: member.largest)
def test_the_last_block_of_the_largest_launch(subject, sizes, implementation):
    assert_last_block_is_right(implementation.program(subject, **sizes))
