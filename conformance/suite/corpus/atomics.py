"""The answers to atomics.cu."""

from functools import reduce
from math import prod
from operator import and_, or_, xor

import numpy as np

from conformance.suite.corpus.checking import (
    blank,
    cast,
    expect,
    expect_table,
    random_bits,
    unbounded,
    wrap,
)


def _update(launch, rng, grid, block):
    xs = random_bits(rng, np.uint64, grid * block)
    x, signed, wide = cast(xs, np.uint32), cast(xs, np.int32), unbounded(xs)
    ints = wrap([5, 5, 0, 0, -1, 0, -1, 1, 77, 0, 0], np.int32)
    longs = wrap([5, -1, 0, -1, 2**16, 77], np.uint64)
    launch(ints, longs, xs, grid=grid, block=block)

    wanted = [5 + sum(x), 5 - sum(x), min(signed), max(signed), min(x), max(x)]
    wanted += [reduce(and_, x | 0x0FF00FF0), reduce(or_, x & 0x0FF00FF0, 1), reduce(xor, x, 77)]
    expect(ints, [*wanted, len(x) % 11, -len(x) % 11])
    wanted = [5 + sum(wide), min(wide), max(cast(xs, np.int64))]
    wanted += [reduce(and_, wide | 0xFFFF0000FFFF), reduce(or_, wide & 0xFFFF0000FFFF, 2**16)]
    expect(longs, [*wanted, reduce(xor, wide, 77)])


def global_atomics(launch, rng):
    _update(launch, rng, grid=2, block=64)


def shared_atomics(launch, rng):
    _update(launch, rng, grid=1, block=40)


def _fetch(launch, rng, dtype):
    first, x = random_bits(rng, dtype, (2, 64))
    cells, larger = first.copy(), np.maximum(first + x, x)
    expect_table(launch, dtype, [cells, x], [first, first + x, larger, larger ^ x, x, x])
    expect(cells, first)


def fetch_global(launch, rng):
    _fetch(launch, rng, np.uint32)


def fetch_global_long(launch, rng):
    _fetch(launch, rng, np.uint64)


def fetch_shared(launch, rng):
    _fetch(launch, rng, np.uint32)


def float_atomics(launch, rng):
    xs = rng.integers(-30, 31, (32, 4), np.int32)  # Small, so that every partial sum is exact.
    floats, doubles, pairs = np.ones(4, "f4"), np.ones(4), np.ones((4, 2), "f2")
    launch(floats, doubles, pairs, xs, grid=2, block=64)
    expect(floats, 1 + xs.sum(0) / 4)
    expect(doubles, 1 + xs.sum(0) / 8)
    expect(pairs.T, [1 + xs.sum(0), [33] * 4])


def shared_float_atomics(launch, rng):
    xs = rng.integers(-999, 999, (8, 8), np.int32)
    floats, doubles = np.ones(8, np.float32), np.ones(8)
    launch(floats, doubles, xs, grid=1, block=64)
    expect(floats, 1 + xs.sum(0) / 4)
    expect(doubles, 1 + xs.sum(0) / 8)


def atomic_product(launch, rng):
    xs, products = random_bits(rng, np.uint32, (16, 8)) | 1, np.full(8, 3, np.uint32)
    launch(products, xs, grid=2, block=64)
    expect(products, [3 * prod(column) for column in xs.T.tolist()])


def tickets(launch, rng):
    out, counter, last = blank((2, 96), np.int32), np.int32([10]), np.int32([-1])
    launch(out, counter, last, grid=2, block=48)
    expect(np.sort([*out[0], *counter]), range(10, 107), "the tickets")
    expect(np.sort([*out[1], *last]), range(-1, 96), "the exchanged values")


def histogram(launch, rng):
    data, bins = rng.binomial(255, rng.random(700) ** 3).astype(np.uint8), np.ones(64, np.uint32)
    launch(bins, data, np.int32(700), grid=3, block=48)
    expect(bins, 1 + np.bincount(data // 4, minlength=64))


def hash_set(launch, rng):
    keys, slots = rng.choice(random_bits(rng, np.uint64, 100), 128), np.zeros(128, np.uint64)
    launch(slots, keys, np.uint32(127), grid=2, block=64)
    expect(np.sort(slots[slots != 0]), np.unique(keys))
    for key in keys.tolist():
        probed = np.roll(slots, -((key * 0x9E3779B97F4A7C15 >> 40) % 128)).tolist()
        assert probed.index(key) < probed.index(0), f"a search for {key} would stop short of it"


def last_block_sum(launch, rng):
    xs = rng.integers(-(10**6), 10**6, 777, np.int32)
    total, finished = blank(1, np.int32), np.zeros(1, np.uint32)
    launch(total, blank(5, np.int32), finished, xs, np.int32(777), grid=5, block=32)
    expect(total, [xs.sum()])
    expect(finished, [0])


def spin_lock(launch, rng):
    xs, total, lock = rng.integers(1, 10**6, 128, np.int32), np.int32([7]), np.int32([0])
    launch(total, lock, xs, grid=2, block=64)
    expect(total, [7 + xs[::16].sum()])
    expect(lock, [0])


def generic_float_atomics(launch, rng):
    to_shared = rng.integers(0, 2, 64, np.int32)
    for unit, kept_in_global in ((1, 1), (2.0**-149, 0)):
        terms, totals = np.float32(rng.integers(1, 9, 64) * unit), np.zeros(2, np.float32)
        launch(totals, terms, to_shared, grid=1, block=64)
        expect(totals, [kept_in_global * terms[to_shared == 0].sum(), terms[to_shared == 1].sum()])
