import numpy as np
import torch
import triton
import triton.language as tl
from hypothesis import strategies as st

from tests.llm import Case

SIZES, USUAL = {"n": range(1, 20_000)}, {"n": 10_000}


@triton.jit
def adamw_kernel(weights, first, second, gradient, n, rate, unbias_first, unbias_second):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    g = tl.load(gradient + at, at < n)
    m = 0.9 * tl.load(first + at, at < n) + 0.1 * g
    v = 0.999 * tl.load(second + at, at < n) + 0.001 * g * g
    step = m / unbias_first / (tl.sqrt(v / unbias_second) + 1e-8)
    tl.store(weights + at, tl.load(weights + at, at < n) * (1 - rate * 0.01) - rate * step, at < n)
    tl.store(first + at, m, at < n)
    tl.store(second + at, v, at < n)


def adamw(weights, first, second, gradient, rate, step):
    n, unbias = len(weights), (1 - 0.9**step, 1 - 0.999**step)
    adamw_kernel[(triton.cdiv(n, 1024),)](weights, first, second, gradient, n, rate, *unbias)
    return weights, first, second


def adamw_reference(weights, first, second, gradient, rate, step):
    first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
    change = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    return weights - rate * (change + 0.01 * weights), first, second


@triton.jit
def gradient_norm_kernel(norm, partial, finished, gradient, n):
    """The last block to finish adds up what all have found."""
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    g = tl.load(gradient + at, at < n, other=0).to(tl.float32)
    tl.store(partial + tl.program_id(0), tl.sum(g * g))
    tl.debug_barrier()
    if tl.atomic_add(finished, 1, sem="acq_rel") == tl.num_programs(0) - 1:
        parts = tl.arange(0, 32)
        sums = tl.load(partial + parts, parts < tl.num_programs(0), other=0)
        tl.store(norm, tl.sqrt(tl.sum(sums)))


def gradient_norm(gradient):
    blocks = triton.cdiv(len(gradient), 1024)
    norm, partial, finished = (
        torch.empty(()),
        torch.empty(blocks),
        torch.zeros(1, dtype=torch.int32),
    )
    gradient_norm_kernel[(blocks,)](norm, partial, finished, gradient, len(gradient))
    return norm


CASES = {
    "adamw": Case(
        adamw,
        adamw_reference,
        dict.fromkeys(["weights", "first", "gradient"], "float32[n]")
        | {"second": "float32[n] >= 0", "rate": st.floats(1e-5, 0.1), "step": range(1, 1000)},
        SIZES,
        USUAL,
    ),
    "gradient_norm": Case(
        gradient_norm,
        lambda gradient: np.sqrt(gradient @ gradient),
        {"gradient": "bfloat16[n]"},
        SIZES,
        USUAL,
    ),
}
