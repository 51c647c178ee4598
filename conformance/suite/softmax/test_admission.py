"""The rows that each softmax admits."""

import pytest
from hypothesis import given

import reference_kernels as rk
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.parameters import for_each, is_built
from reference_kernels.model.drawing import near_limits
from reference_kernels.softmax.variants import VARIANTS

pytestmark = pytest.mark.gate("admission")


@for_each("variant", VARIANTS, "softmax {}".format)
@given(rows=near_limits(-1, 2**25, also=(1, 1024, 2**22, 2**24)))
@pinnable("softmax-rows")
def test_softmax_rows(variant, rows):
    most = {"causal-forward-1024": 1024, "causal-backward-1024": 2**22}.get(variant, 2**24)
    assert is_built(rk.build_softmax, variant, rows=rows) == (1 <= rows <= most)
