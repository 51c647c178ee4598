"""Every kernel within its derived bound of float64, with outputs poisoned and padding watched."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance import run, verify
from conformance.suite import for_each
from reference_kernels.matmul.build import build
from reference_kernels.matmul.shape import ORIENTATIONS
from reference_kernels.softmax.variants import VARIANTS
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("numerics")
FORWARD = [name for name, variant in VARIANTS.items() if not variant.backward]
BACKWARD = [name for name, variant in VARIANTS.items() if variant.backward]
INF, NAN = np.inf, np.nan


def holds(kernel, data, device):
    __tracebackhide__ = True
    return verify(kernel, *data.draw(strategies.arguments(kernel.contract)), device=device).worst


@for_each("orientation", ORIENTATIONS, "matmul {}".format)
@given(data=st.data())
def test_matmul(orientation, device, evidence, data):
    evidence.saw(holds(build(data.draw(strategies.matmul_shapes([orientation]))), data, device))


@for_each("variant", VARIANTS, "softmax {}".format)
@given(rows=strategies.softmax_rows(), data=st.data())
def test_softmax(variant, device, evidence, rows, data):
    evidence.saw(holds(rk.build_softmax(variant, rows=rows), data, device))


@for_each("variant", FORWARD, "softmax {}".format)
@pytest.mark.parametrize("kind", ["normal", "peaked", "wide"])
def test_a_full_square(variant, kind, device, evidence):
    """A causal mask shows its last columns only in its last rows. And softmax forgives a wrong
    maximum unless it is far off, so each column must get its turn to tower over the rest.
    """
    kernel = rk.build_softmax(variant)
    evidence.saw(verify(kernel, *make_arguments(kernel.contract, kind), device=device).worst)


@pytest.mark.subject("scatter")
@given(geometry=strategies.scatter_geometries(), data=st.data())
def test_scatter(device, evidence, geometry, data):
    kernel = rk.build_scatter(geometry.rows, geometry.width, geometry.destination_rows)
    evidence.saw(holds(kernel, data, device))


@pytest.mark.subject("update")
@given(elements=strategies.update_sizes(), data=st.data())
def test_update_is_bit_equal_to_numpy(device, evidence, elements, data):
    evidence.saw(holds(rk.build_gradient_update(elements), data, device))


def softmax(variant, device, *inputs, **options):
    inputs = [np.array(each, np.float32) for each in inputs]
    kernel = rk.build_softmax(variant, rows=len(inputs[0]), **options)
    return verify(kernel, np.empty_like(inputs[0]), *inputs, device=device).outputs["output"]


@for_each("variant", FORWARD, "softmax {}".format)
def test_softmax_edges(variant, device):
    scores = np.full((6, VARIANTS[variant].width), -INF)
    scores[1, :2] = 7
    scores[3, :3] = 0, NAN, 0
    scores[4, :3] = 0, INF, 0
    scores[5, :3] = 0, -87.3, -87.4
    y = softmax(variant, device, scores)
    assert y[1, :2].tolist() == [0.5, 0.5]
    assert not y[1, 2:].any()
    assert np.isnan(y[[2, 3, 4]]).all(), (
        "a row of -inf, or with NaN or +inf, is NaN in every column"
    )
    assert y[5, 1] > 0
    assert y[5, 2] == 0, "EX2 flushes subnormals"


@for_each("variant", FORWARD[1:], "softmax {}".format)
def test_masked_scores_are_harmless(variant, device):
    scores = np.zeros((2, VARIANTS[variant].width))
    scores[:, 2:4] = NAN, INF
    assert softmax(variant, device, scores)[:, :4].tolist() == [[1, 0, 0, 0], [0.5, 0.5, 0, 0]]


@pytest.mark.subject("softmax causal-forward")
def test_the_narrow_mask_restarts_for_each_head(device):
    y = softmax("causal-forward", device, np.zeros((258, 256)))
    assert (y[256:] == y[:2]).all()


@pytest.mark.subject("softmax causal-forward-1024")
def test_the_wide_mask_never_restarts(device):
    y = softmax("causal-forward-1024", device, np.zeros((1025, 1024)), allow_unmasked_rows=True)
    assert (y[1023:] == 1 / 1024).all()


@for_each("variant", BACKWARD, "softmax {}".format)
def test_backward_has_no_mask(variant, device):
    probabilities, adjoints = np.zeros((2, 3, VARIANTS[variant].width))
    probabilities[:, 0] = 1
    adjoints[:, 5] = NAN, INF, -1
    gradient = softmax(variant, device, probabilities, adjoints)
    assert np.isnan(gradient[:2]).all()
    assert gradient[2, 5] == 0
    assert np.signbit(gradient[2, 5])


@pytest.mark.subject("matmul AtB")
def test_transposing_through_fp32_keeps_every_finite_half(device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    left = halves[np.isfinite(halves)].reshape(32, -1)
    kernel = rk.build_matmul(left.shape[1], 32, 32, orientation="AtB")
    output = np.empty((left.shape[1], 32), np.float32)
    run(kernel, output, left, np.eye(32, dtype=np.float16), device=device)
    assert (output == left.T).all()


@pytest.mark.subject("scatter")
@given(seed=st.integers(0, 2**32 - 1), kind=st.sampled_from(["normal", "offset"]))
def test_a_colliding_sum_is_that_of_some_order(device, seed, kind):
    kernel = rk.build_scatter(4, 32, 1)
    destination, source, ids = make_arguments(kernel.contract, kind, seed)
    orders = [sum(order, destination[0]) for order in permutations(source)]
    run(kernel, destination, source, ids, device=device)
    assert (destination == orders).any(axis=0).all()


@pytest.mark.subject("scatter")
def test_the_atomic_add_flushes_subnormals(device):
    tiny = 2.0**-126
    destination = np.array([[1e-39, 1.5 * tiny], [1e-39, -0.0]], np.float32)
    untouched = destination[1].tobytes()
    source = np.array([[0, -tiny]], np.float32)
    run(rk.build_scatter(1, 2, 2), destination, source, np.zeros(1, np.int32), device=device)
    assert destination[0].tolist() == [0, 0]
    assert destination[1].tobytes() == untouched


@pytest.mark.subject("update")
def test_the_update_does_not_fuse(device):
    """Fused, the momentum would be -2^-54."""
    parameters, momentum, gradient = np.array([[1.0], [1 - 2.0**-27], [-1.0]])
    run(
        rk.build_gradient_update(1),
        parameters,
        momentum,
        gradient,
        1 + 2.0**-27,
        1.0,
        device=device,
    )
    assert (momentum[0], parameters[0]) == (0, 1)
