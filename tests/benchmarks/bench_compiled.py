"""Compiled kernels on the emulator with every check on, alone and beside numba's CUDA simulator."""

import os
import time

import numpy as np
import pytest

import conformance
from tests.benchmarks.bench_cpu import per_second
from tests.support.nvcc import SOURCES, cubin_of

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # Read on import.
from numba import cuda, float32

BLOCK = 128
EXAMPLES = SOURCES.parents[1] / "examples"


@cuda.jit
def saxpy(y, x, a, n):
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < n:
        y[i] = a * x[i] + y[i]


@cuda.jit
def block_sums(sums, x, y, n):
    partial = cuda.shared.array(BLOCK, float32)
    thread = cuda.threadIdx.x
    i = cuda.blockIdx.x * BLOCK + thread
    partial[thread] = x[i] * y[i] if i < n else 0
    cuda.syncthreads()
    half = BLOCK // 2
    while half > 0:
        if thread < half:
            partial[thread] += partial[thread + half]
        cuda.syncthreads()
        half //= 2
    if thread == 0:
        sums[cuda.blockIdx.x] = partial[0]


SIMULATED = {"saxpy": saxpy, "block_sums": block_sums}


def problem(name, threads):
    """Fresh arguments, and what the first must become. Small integers make that exact."""
    x, y = np.random.default_rng(0).integers(0, 9, (2, threads)).astype(np.float32)
    if name == "saxpy":
        return [y, x, np.float32(3), threads], 3 * x + y
    return [np.zeros(threads // BLOCK, np.float32), x, y, threads], (x * y).reshape(-1, BLOCK).sum(
        1
    )


def emulated(benchmark, name, threads):
    cubin, runs = cubin_of("benchmarks.cu"), []

    def setup():
        runs[:] = problem(name, threads)
        return (cubin, name), {"grid": threads // BLOCK, "block": BLOCK, "args": runs[0]}

    execution = benchmark.pedantic(conformance.launch, setup=setup, rounds=5, warmup_rounds=1)
    assert (runs[0][0] == runs[1]).all()
    per_second(benchmark, execution.thread_instructions)


@pytest.mark.parametrize("name", SIMULATED)
def test_a_large_launch(benchmark, name):
    emulated(benchmark, name, 2**22)


def test_a_large_softmax_with_loops_and_division(benchmark):
    scores = np.random.default_rng(0).standard_normal((2048, 1000), np.float32)
    output, cubin = np.zeros_like(scores), cubin_of(EXAMPLES / "softmax.cu")
    sizes = {"grid": len(scores), "block": BLOCK, "shared_bytes": 16}
    options = sizes | {"args": [scores, output, scores.shape[1]]}
    execution = benchmark.pedantic(conformance.launch, (cubin, "softmax"), options, rounds=3)
    exponentials = np.exp(scores.astype(np.float64))
    np.testing.assert_allclose(output, exponentials / exponentials.sum(1, keepdims=True), rtol=1e-5)
    per_second(benchmark, execution.thread_instructions)


@pytest.mark.parametrize("name", SIMULATED)
def test_beside_numbas_simulator(benchmark, name):
    """The same launch on both. The simulator gets the best of its two runs."""
    threads, seconds = 2**14, []
    for _ in range(2):
        arguments, wanted = problem(name, threads)
        start = time.perf_counter()
        SIMULATED[name][threads // BLOCK, BLOCK](*arguments)
        seconds.append(time.perf_counter() - start)
        assert (arguments[0] == wanted).all()
    emulated(benchmark, name, threads)
    benchmark.extra_info["times numba's simulator"] = round(
        min(seconds) / benchmark.stats["median"]
    )
