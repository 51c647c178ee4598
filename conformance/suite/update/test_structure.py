"""The two FP64 fragments against the specification's listings."""

from functools import partial

import pytest

from conformance.suite.listings import assert_as_listed, listings_of
from encoder.image import encode_program
from encoder.operands import R
from reference_kernels.update import fragments

pytestmark = [pytest.mark.gate("structure"), pytest.mark.subject("update")]
LISTED = {
    "fp64_accumulate": partial(fragments.accumulate, R(2), R(4), R(6), R(8)),
    "fp64_subtract": partial(fragments.subtract, R(2), R(4), R(6), R(8), R(10)),
}


@pytest.mark.parametrize("listing", listings_of("fp64"))
def test_the_update_program_is_the_specifications(listing):
    assert_as_listed(encode_program(LISTED[listing]()), listing)
