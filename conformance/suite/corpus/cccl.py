"""The answers to cccl.cu."""

import numpy as np

from conformance.suite.corpus.checking import blank, expect, expect_table
from conformance.suite.corpus.warps import across


def numbers(rng, shape):
    return rng.integers(-999, 999, shape, np.int32)


def cub_block_reduce(launch, rng):
    for n in (128, 75, 1):
        xs, out = numbers(rng, n), blank(2, np.int32)
        launch(out, xs, np.int32(n), grid=1, block=128)
        expect(out, [xs.sum()] * 2)


def cub_warp_reduce(launch, rng):
    xs, out = numbers(rng, (8, 8)).astype(np.float32), blank(8, np.float32)
    launch(out, xs, np.int32(5), grid=1, block=64)
    expect(out, xs[:, :5].sum(1))


def cub_block_scan(launch, rng):
    xs, out = numbers(rng, 201), blank(201, np.int32)
    launch(out, xs, np.int32(201), grid=1, block=64)
    expect(out, xs.cumsum())


def cub_block_sort(launch, rng):
    keys, values = rng.integers(0, 2**16, 192, np.uint16), np.arange(192, dtype=np.int32)
    order, unsorted = np.argsort(keys, kind="stable"), keys.copy()
    launch(keys, values, grid=1, block=64)
    expect(keys, unsorted[order], "the keys")
    expect(values, order, "the values")


def cub_block_histogram(launch, rng):
    xs, out = rng.integers(0, 32, 256, np.uint8), blank((2, 32), np.uint32)
    launch(out, xs, grid=1, block=64)
    expect(out, [np.bincount(xs, minlength=32)] * 2)


def barrier_rounds(launch, rng):
    xs, out = numbers(rng, (2, 64)), blank((2, 64), np.int32)
    launch(out, xs, np.int32(3), grid=2, block=64)
    expect(out, xs[:, ::-1] + 3)


def barrier_with_copy(launch, rng):
    xs, out = numbers(rng, (2, 64)), blank((2, 64), np.int32)
    launch(out, xs, grid=2, block=64)
    expect(out, xs[:, ::-1])


def block_pipeline(launch, rng):
    xs, out = numbers(rng, (5, 32)), blank(32, np.int32)
    launch(out, xs, np.int32(5), grid=1, block=64)
    expect(out, xs.sum(0)[::-1])


def semaphore_guards(launch, rng):
    xs, total = numbers(rng, (6, 32)), np.int32([0])
    launch(total, xs, grid=3, block=64)
    expect(total, [xs[:, :2].sum()])


def atomic_refs(launch, rng):
    xs, out, largest = numbers(rng, (3, 32)), blank((3, 32), np.int32), np.int32([-1000])
    launch(out, blank(32, np.int32), np.int32([0]), largest, xs, grid=3, block=32)
    expect(out, [2 * xs[0, ::-1]] * 3)
    expect(largest, [xs.max()])


def grid_barriers(launch, rng):
    wanted = xs = numbers(rng, 192)
    for _ in range(2):
        wanted = np.roll(wanted[::-1] + 1, -1)
    launch(xs, blank(192, np.int32), np.int32(2), grid=3, block=64)
    expect(xs, wanted)


def wide_tiles(launch, rng):
    x = numbers(rng, 256)
    x[70] = 995
    rows = [x[np.arange(256) ^ 63], across(np.add, x, 64), x[40::64].repeat(64)]
    rows += [across(np.maximum, x, 64) > 990]
    expect_table(launch, np.int32, [x], rows, block=128)
