"""The emulator with every check on: beside plain C, at its first launch, and in memory."""

import ctypes
import os
import subprocess
import sys
import timeit

import numpy as np
import pytest

import conformance
from tests.benchmarks.bench_cpu import per_second
from tests.support.nvcc import SOURCES, cubin_of

RNG = np.random.default_rng(0)


def small(count, dtype=np.float32, below=8):
    """Whole numbers, whose sums are the same in any order."""
    return RNG.integers(0, below, count).astype(dtype)


# The grid, the block and the arguments, of which the first takes the answer.
WORKLOADS = {
    "saxpy": lambda n=2**20: (n // 256, 256, [small(n), small(n), 3.0, n]),
    "block_sums": lambda n=2**18: (n // 128, 128, [small(n // 128), small(n), small(n), n]),
    "row_softmax": lambda: (128, 128, [small(512**2), small(512**2), 512]),
    "tiled_product": lambda: (100, 256, [*(small(160**2) for _ in range(3)), 160]),
    "collatz_lengths": lambda: (64, 128, [small(2**13, np.int32), 100_003]),
    "weighted_counts": lambda n=2**19: (
        64,
        256,
        [small(256), small(n, np.int32, 256), small(n), n],
    ),
    "total_by_last_block": lambda n=2**19: (
        256,
        128,
        [small(1), small(256), np.zeros(1, np.uint32), small(n), n],
    ),
    "hash_chain": lambda: (1, 32, [small(32, np.uint32), 100_000]),
}
# Prints the seconds up to the end of its first launch, then those of a large one and its memory.
ONE_LAUNCH = """
import sys, time, timeit
start = time.perf_counter()
import numpy as np, conformance

def peak():
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))

def saxpy(y, x):
    conformance.launch(sys.argv[1], "saxpy", grid=len(y) // 32, block=32, args=[y, x, 3.0, len(y)])

saxpy(*np.ones((2, 32), np.float32))
first, arrays = time.perf_counter() - start, np.ones((2, int(sys.argv[2])), np.float32)
before = peak()
print(first, min(timeit.repeat(lambda: saxpy(*arrays), number=1, repeat=3)), peak() - before)
"""


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    library = tmp_path_factory.mktemp("twins") / "twins.so"
    flags = "-O2", "-fno-tree-vectorize", "-shared", "-fPIC"
    subprocess.run(["gcc", *flags, SOURCES / "benchmarks.c", "-o", library, "-lm"], check=True)
    return ctypes.CDLL(library)


def for_c(value):
    return ctypes.c_float(value) if isinstance(value, float) else getattr(value, "ctypes", value)


@pytest.mark.parametrize("name", WORKLOADS)
def test_beside_plain_c(benchmark, twins, name):
    """The rounds that warm it up are enough for its hot loops to be fused."""
    grid, block, (start, *inputs) = WORKLOADS[name]()
    wanted, got = start.copy(), start.copy()
    for_twin = grid * block, *map(for_c, (wanted, *inputs))
    seconds = timeit.repeat(
        lambda: twins[name](*for_twin), lambda: np.copyto(wanted, start), number=1, repeat=20
    )
    execution = benchmark.pedantic(
        lambda: conformance.launch(
            cubin_of("benchmarks.cu"), name, grid=grid, block=block, args=[got, *inputs]
        ),
        setup=lambda: np.copyto(got, start),
        rounds=20,
        warmup_rounds=20,
    )
    np.testing.assert_allclose(got, wanted, rtol=1e-5)
    per_second(benchmark, execution.thread_instructions)
    benchmark.extra_info["times C"] = round(benchmark.stats["median"] / np.median(seconds), 1)


def test_a_launch_of_one_warp(benchmark):
    y, x = np.zeros((2, 32), np.float32)
    benchmark(
        conformance.launch,
        cubin_of("benchmarks.cu"),
        "saxpy",
        grid=1,
        block=32,
        args=[y, x + 1, 1.0, 32],
    )
    assert y.all()


def in_a_new_process(folder, elements=32):
    (cubin := folder / "kernels.cubin").write_bytes(cubin_of("benchmarks.cu"))
    # An installed copy has its bytecode.
    variables = os.environ | {"XDG_CACHE_HOME": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    command = sys.executable, "-c", ONE_LAUNCH, cubin, str(elements)
    return [*map(float, subprocess.check_output(command, env=variables).split())]


def test_the_first_launch(benchmark, tmp_path):
    cold, *_ = in_a_new_process(tmp_path)
    warm = []
    benchmark.pedantic(lambda: warm.append(in_a_new_process(tmp_path)[0]), rounds=5)
    benchmark.extra_info["seconds with an empty cache"] = round(cold, 2)
    benchmark.extra_info["with a full one"] = round(np.median(warm), 2)


@pytest.mark.parametrize("elements", [2**22, 10 * 2**22])
def test_memory_and_time_as_a_launch_grows(benchmark, tmp_path, elements):
    in_a_new_process(tmp_path, 2**23)  # So that no compiling counts as memory.
    _, seconds, added = benchmark.pedantic(in_a_new_process, (tmp_path, elements), rounds=1)
    benchmark.extra_info["ns an element"] = round(seconds / elements * 1e9, 1)
    benchmark.extra_info["bytes added for each touched"] = round(added / (8 * elements), 2)
