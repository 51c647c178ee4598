"""Softmax on full squares, at the edges of its range, and under its masks."""

import numpy as np
import pytest

from conformance import verify
from conformance.suite.parameters import for_each
from reference_kernels.softmax.variants import VARIANTS
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("numerics")
FORWARD = [name for name, variant in VARIANTS.items() if not variant.backward]
BACKWARD = [name for name, variant in VARIANTS.items() if variant.backward]
INF, NAN = np.inf, np.nan


@for_each("variant", FORWARD, "softmax {}".format)
@pytest.mark.parametrize("kind", ["normal", "peaked", "wide"])
def test_a_full_square(variant, kind, implementation, device, evidence):
    """A causal mask shows its last columns only in its last rows. And softmax forgives a wrong
    maximum unless it is far off, so each column must get its turn to tower over the rest.
    """
    kernel = implementation.build(f"softmax {variant}")
    evidence.saw(verify(kernel, *make_arguments(kernel.contract, kind), device=device).worst)


def softmax(implementation, variant, device, *inputs, **options):
    inputs = [np.array(each, np.float32) for each in inputs]
    kernel = implementation.program(f"softmax {variant}", rows=len(inputs[0]), **options)
    return verify(kernel, np.empty_like(inputs[0]), *inputs, device=device).outputs["output"]


@for_each("variant", FORWARD, "softmax {}".format)
def test_softmax_edges(variant, implementation, device):
    scores = np.full((6, VARIANTS[variant].width), -INF)
    scores[1, :2] = 7
    scores[3, :3] = 0, NAN, 0
    scores[4, :3] = 0, INF, 0
    scores[5, :3] = 0, -87.3, -87.4
    y = softmax(implementation, variant, device, scores)
    assert y[1, :2].tolist() == [0.5, 0.5]
    assert not y[1, 2:].any()
    assert np.isnan(y[[2, 3, 4]]).all(), (
        "a row of -inf, or with NaN or +inf, is NaN in every column"
    )
    assert y[5, 1] > 0
    assert y[5, 2] == 0, "EX2 flushes subnormals"


@for_each("variant", FORWARD[1:], "softmax {}".format)
def test_masked_scores_are_harmless(variant, implementation, device):
    scores = np.zeros((2, VARIANTS[variant].width))
    scores[:, 2:4] = NAN, INF
    assert softmax(implementation, variant, device, scores)[:, :4].tolist() == [
        [1, 0, 0, 0],
        [0.5, 0.5, 0, 0],
    ]


@pytest.mark.subject("softmax causal-forward")
def test_the_narrow_mask_restarts_for_each_head(implementation, device):
    y = softmax(implementation, "causal-forward", device, np.zeros((258, 256)))
    assert (y[256:] == y[:2]).all()


@pytest.mark.subject("softmax causal-forward-1024")
@pytest.mark.reference_only
def test_the_wide_mask_never_restarts(implementation, device):
    y = softmax(
        implementation,
        "causal-forward-1024",
        device,
        np.zeros((1025, 1024)),
        allow_unmasked_rows=True,
    )
    assert (y[1023:] == 1 / 1024).all()


@for_each("variant", BACKWARD, "softmax {}".format)
def test_backward_has_no_mask(variant, implementation, device):
    probabilities, adjoints = np.zeros((2, 3, VARIANTS[variant].width))
    probabilities[:, 0] = 1
    adjoints[:, 5] = NAN, INF, -1
    gradient = softmax(implementation, variant, device, probabilities, adjoints)
    assert np.isnan(gradient[:2]).all()
    assert gradient[2, 5] == 0
    assert np.signbit(gradient[2, 5])
