"""The rows that each softmax admits."""

import pytest
from hypothesis import given

from conformance.suite.harness.pinnable import pinnable
from conformance.suite.parameters import for_each
from conformance.suite.rules import assert_built_only_if
from reference_kernels.model.drawing import near_limits
from reference_kernels.softmax.variants import VARIANTS

pytestmark = pytest.mark.gate("admission")


@for_each("variant", VARIANTS, "softmax {}".format)
@given(rows=near_limits(-1, 2**25, also=(1, 1024, 2**22, 2**24)))
def test_softmax_rows(variant, implementation, rows):
    assert_softmax_verdict(implementation, variant, rows)


@for_each("variant", VARIANTS, "softmax {}".format)
def test_softmax_at_each_limit(variant, implementation):
    for most in (0, 1024, 2**22, 2**24):
        assert_softmax_verdict(implementation, variant, most)
        assert_softmax_verdict(implementation, variant, most + 1)


@pinnable("softmax-rows")
def assert_softmax_verdict(implementation, variant, rows):
    most = {"causal-forward-1024": 1024, "causal-backward-1024": 2**22}.get(variant, 2**24)
    assert_built_only_if(
        implementation, f"softmax {variant}", {"rows": rows}, safe=1 <= rows <= most
    )
