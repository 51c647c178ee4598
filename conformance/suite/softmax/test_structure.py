"""Each softmax against the specification's listing."""

import pytest

from conformance.suite.listings import assert_as_listed, listings_of
from conformance.suite.parameters import for_each
from reference_kernels.catalogue import named_kernel
from reference_kernels.softmax.variants import VARIANTS

pytestmark = pytest.mark.gate("structure")
VARIANT_OF = {f"softmax_{variant.replace('-', '_')}": variant for variant in VARIANTS}


@for_each("listing", listings_of("softmax"), lambda name: f"softmax {VARIANT_OF[name]}")
def test_the_softmax_program_is_the_specifications(listing):
    assert_as_listed(named_kernel(listing).image, listing)
