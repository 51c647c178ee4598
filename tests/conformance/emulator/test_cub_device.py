"""CUB's device-wide primitives: its own kernels, launched as its host code would."""

from functools import cache

import numpy as np
import pytest

from conformance import KernelFault, empty, launch
from encoder.cubin import kernel_names
from tests.conftest import ROOT
from tests.support.nvcc import cubin_of

pytestmark = pytest.mark.parametrize("schedule", [None, 1])
FUNCTOR, NULL = b"\0", np.uint64(0)
# What CUB's policies for sm_86 give each block.
REDUCE_TILE, SCAN_TILE, SORT_TILE = 256 * 16, 128 * 15, 384 * 21


@cache
def cubin():
    return cubin_of(ROOT / "tests/sources/cub_device.cu")


@pytest.fixture
def run(schedule):
    def run(name, grid, block, *args, also=""):
        symbol = min(each for each in kernel_names(cubin()) if name in each and also in each)
        args = [np.int32(each) if type(each) is int else each for each in args]
        return launch(
            cubin(), symbol, grid=grid, block=block, args=args, schedule=schedule
        ).warnings

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_reduce(run, rng):
    n, blocks = 4 * REDUCE_TILE + 77, 3
    xs, sums, total = rng.integers(-999, 999, n, np.int32), empty(blocks, "i4"), empty(1, "i4")
    shares = np.int32([5, 2, 2 * REDUCE_TILE, REDUCE_TILE, 2 * REDUCE_TILE, n, blocks, n, n, 0])
    assert not run("ReduceKernel", blocks, 256, xs, sums, n, shares.tobytes(), FUNCTOR, FUNCTOR)
    assert not run("ReduceSingleTile", 1, 256, sums, total, blocks, FUNCTOR, 0, FUNCTOR)
    assert total[0] == xs.sum()


def test_scan_with_look_back(run, rng):
    n, tiles = 4 * SCAN_TILE + 500, 5
    xs, out, states = rng.integers(-999, 999, n, np.int32), empty(n, "i4"), empty(tiles + 32, "u8")
    with pytest.raises(KernelFault, match="a global word that nothing wrote"):
        run(
            "DeviceScanKernel", tiles, 128, xs, out, empty(tiles + 32, "u8"), 0, FUNCTOR, FUNCTOR, n
        )
    assert not run("ScanInitKernel", 1, 128, states, tiles)
    assert not run("DeviceScanKernel", tiles, 128, xs, out, states, 0, FUNCTOR, FUNCTOR, n)
    assert np.array_equal(out, xs.cumsum())


def test_radix_sort_in_one_tile(run, rng):
    keys, out = rng.integers(0, 2**32, 1000, np.uint32), empty(1000, "u4")
    assert not run("SortSingleTile", 1, 256, keys, out, NULL, NULL, 1000, 0, 32, FUNCTOR)
    assert np.array_equal(out, np.sort(keys))


def test_radix_sort_in_sweeps(run, rng):
    n, blocks, passes = SORT_TILE + 3000, 2, 2
    keys = unsorted = rng.integers(0, 2 ** (8 * passes), n, np.uint32)
    bins = np.zeros((passes, 256), np.uint32)
    assert not run("SortHistogram", 2, 128, bins, keys, n, 0, 8 * passes, FUNCTOR)
    assert not run("SortExclusiveSum", passes, 256, bins)
    for at in range(passes):
        scratch, out = (np.zeros(256 * blocks, "i4"), np.zeros(1, "i4"), NULL), empty(n, "u4")
        data = bins[at], out, keys, NULL, NULL, n, 8 * at, 8, FUNCTOR
        assert not run("Onesweep", blocks, 384, *scratch, *data)
        keys = out
    assert np.array_equal(keys, np.sort(unsorted))


def test_histogram(run, rng):
    n, bins = 10_000, 64
    xs, counts, queue = rng.integers(-50, 700, n, np.int32), empty(bins, "i4"), empty(2, "i4")
    assert not run("HistogramInit", 1, 256, bins, counts, queue)
    scale = np.int32([640, 0, bins, 640]).tobytes()
    histograms = bins, bins, counts, empty(2 * bins, "i4"), FUNCTOR, scale
    assert not run("HistogramSweep", 2, 384, xs, *histograms, n, 1, n, 2, queue, also="Li256E")
    assert np.array_equal(counts, np.bincount(xs[(xs >= 0) & (xs < 640)] // 10))
