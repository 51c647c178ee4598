"""Kernels in a chain, against float64 from end to end, with each step's error carried forward."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import run
from conformance.suite.harness.profiles import examples
from conformance.suite.parameters import for_each
from reference_kernels.softmax.contract import LOG2_E

pytestmark = pytest.mark.gate("numerics")
seeds = st.integers(0, 2**32 - 1)


@dataclass
class Traced:
    """What the kernels computed, what float64 computes, and how far apart the two may lie."""

    computed: np.ndarray
    exact: np.ndarray
    error: np.ndarray

    @classmethod
    def of(cls, values):
        return cls(values, values.astype(np.float64), np.zeros(values.shape))

    def as_half(self):
        half = self.computed.astype(np.float16)
        return Traced(
            half, self.exact, self.error + np.abs(half - self.computed.astype(np.float64))
        )

    def share_of_bound(self, exact=None):
        distance = np.abs(self.computed - (self.exact if exact is None else exact))
        assert (distance <= self.error).all()
        return float(np.max(distance / np.maximum(self.error, 1e-300)))


def launch(kernel, device, shape, *inputs):
    """The kernel's output, and its own bound on these inputs."""
    output = np.empty(shape, np.float32)
    run(kernel, output, *inputs, device=device)
    rows = [each.reshape(-1, each.shape[-1]) if each.ndim else each for each in (output, *inputs)]
    return output, kernel.contract.expect(*rows)["output"].bound.reshape(shape)


def product(implementation, device, orientation, left, right):
    def oriented(a, b):
        return (a.mT if orientation == "AtB" else a) @ (b.mT if orientation == "ABt" else b)

    exact = oriented(left.exact, right.exact)
    heads, m, n = exact.shape
    k = left.exact.shape[1 if orientation == "AtB" else 2]
    kernel = implementation.program(f"matmul {orientation}", m=m, n=n, k=k, groups=heads)
    output, bound = launch(kernel, device, exact.shape, left.computed, right.computed)
    inherited = oriented(left.error, np.abs(right.exact) + right.error)
    return Traced(output, exact, bound + inherited + oriented(np.abs(left.exact), right.error))


def softmax_in_float64(scores, visible):
    exponentials = np.exp(scores - scores.real.max(axis=-1, keepdims=True)) * visible
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def forward(implementation, device, variant, scores):
    shape = scores.exact.shape
    kernel = implementation.program(f"softmax {variant}", rows=scores.exact.size // shape[-1])
    output, bound = launch(kernel, device, shape, scores.computed, np.float32(LOG2_E))
    exact = softmax_in_float64(scores.exact, kernel.contract.visible().reshape(shape))
    # Moving every score by at most e moves a probability by a factor of at most exp(2e).
    inherited = exact * np.expm1(2 * scores.error.max(axis=-1, keepdims=True))
    return Traced(output, exact, bound + inherited)


def backward(implementation, device, variant, p, dp):
    def total(values):
        return values.sum(axis=-1, keepdims=True)

    shape = p.exact.shape
    kernel = implementation.program(f"softmax {variant}", rows=p.exact.size // shape[-1])
    output, bound = launch(kernel, device, shape, p.computed, dp.computed)
    centred, most_p = dp.exact - total(p.exact * dp.exact), p.exact + p.error
    centred_error = dp.error + total(p.error * np.abs(dp.exact) + most_p * dp.error)
    inherited = p.error * np.abs(centred) + most_p * centred_error
    return Traced(output, p.exact * centred, bound + inherited)


PAIRS = {"backward": ("forward", 256), "causal-backward-1024": ("causal-forward-1024", 1024)}


@for_each("variant", PAIRS, "softmax {}".format)
@settings(max_examples=examples(0.4))
@given(seed=seeds, rows=st.integers(1, 40), spread=st.sampled_from([0.1, 1, 10]))
def test_backward_is_the_derivative_of_forward(
    variant, implementation, device, evidence, seed, rows, spread
):
    forward_variant, width = PAIRS[variant]
    scores, adjoints = np.random.default_rng(seed).normal(0, spread, (2, rows, width)).astype("f4")
    probabilities = forward(implementation, device, forward_variant, Traced.of(scores))
    gradient = backward(implementation, device, variant, probabilities, Traced.of(adjoints))

    # A complex step differentiates the last row without using the formula under test.
    step, visible = 2.0**-100, probabilities.exact[-1] > 0
    nudged = softmax_in_float64(scores[-1] + 1j * step * np.eye(width), visible)
    derivative = gradient.exact.copy()
    derivative[-1] = nudged.imag @ adjoints[-1].astype(np.float64) / step
    evidence.saw(gradient.share_of_bound(derivative))


@pytest.mark.subject("attention")
@settings(max_examples=examples(0.1))
@given(seed=seeds, heads=st.integers(1, 2), depth=st.sampled_from([32, 64]))
def test_causal_attention_forward_and_backward(
    implementation, device, evidence, seed, heads, depth
):
    inputs = np.random.default_rng(seed).normal(0, 0.5, (4, heads, 256, depth)).astype(np.float16)
    q, k, v, d_out = map(Traced.of, inputs)

    p = forward(
        implementation, device, "causal-forward", product(implementation, device, "ABt", q, k)
    )
    out = product(implementation, device, "AB", p.as_half(), v)

    d_v = product(implementation, device, "AtB", p.as_half(), d_out)
    d_p = product(implementation, device, "ABt", d_out, v)
    d_scores = backward(implementation, device, "backward", p, d_p).as_half()
    d_q = product(implementation, device, "AB", d_scores, k)
    d_k = product(implementation, device, "AtB", d_scores, q)

    for result in (out, d_q, d_k, d_v):
        evidence.saw(result.share_of_bound())
        assert result.error.max() < np.abs(result.exact).max() / 100, (
            "the bound is too wide to mean much"
        )
