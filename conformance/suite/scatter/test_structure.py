"""Each named scatter against the specification's listing."""

import pytest

from conformance.suite.listings import assert_as_listed, listings_of
from reference_kernels.scatter.build import build_named

pytestmark = [pytest.mark.gate("structure"), pytest.mark.subject("scatter")]
NAME_OF = {
    "scatter_positive_class_gradient_rows": "PositiveClassGradientRows",
    "scatter_negative_class_gradient_rows": "NegativeClassGradientRows",
    "scatter_token_embedding_gradient_rows": "TokenEmbeddingGradientRows",
    "scatter_token_embedding_gradient_rows_512x1024": "TokenEmbeddingGradientRows512x1024",
}


@pytest.mark.parametrize("listing", listings_of("scatter"))
def test_the_scatter_program_is_the_specifications(listing):
    assert_as_listed(build_named(NAME_OF[listing]).image, listing)
