"""The registers that the fragments admit, and the sizes that the update does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.suite.harness.pinnable import pinnable
from conformance.suite.harness.profiles import examples
from conformance.suite.parameters import is_built
from conformance.suite.rules import assert_built_only_if
from encoder.operands import R
from reference_kernels.model.drawing import near_limits
from reference_kernels.update import fragments

pytestmark = pytest.mark.gate("admission")


@pytest.mark.subject("update")
@settings(max_examples=examples(4))
@given(
    indices=st.lists(
        st.sampled_from([0, 2, 4, 6, 252]) | near_limits(0, 255), min_size=5, max_size=5
    )
)
@pinnable("fragment-registers")
def test_fragment_registers(indices):
    def paired(numbers):
        return all(number % 2 == 0 and number <= 252 for number in numbers)

    pairs = [R(index) for index in indices]
    assert is_built(fragments.accumulate, *pairs[:4]) == (
        paired(indices[:4]) and pairs[0] != pairs[3]
    )
    assert is_built(fragments.subtract, *pairs) == (paired(indices) and pairs[4] != pairs[2])


@pytest.mark.subject("update")
@given(elements=near_limits(-1, 2**32 + 2, also=(1, 2**32)))
def test_update_sizes(implementation, elements):
    assert_update_verdict(implementation, elements)


@pytest.mark.subject("update")
def test_the_update_at_each_limit(implementation):
    for elements in (0, 1, 2**32, 2**32 + 1):
        assert_update_verdict(implementation, elements)


@pinnable("update-size")
def assert_update_verdict(implementation, elements):
    assert_built_only_if(
        implementation, "update", {"elements": elements}, safe=1 <= elements <= 2**32
    )
