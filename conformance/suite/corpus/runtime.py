"""The answers to runtime.cu."""

import numpy as np

from conformance.suite.corpus.cccl import numbers
from conformance.suite.corpus.checking import blank, expect, expect_table


def producer_and_consumer(launch, rng):
    xs, out = numbers(rng, (4, 2, 32)), blank((2, 32), np.int32)
    launch(out, xs, np.int32(4), grid=1, block=128)
    expect(out, xs.sum(0)[:, ::-1])


def counted_votes(launch, rng):
    x = numbers(rng, (3, 96))
    x[1, :64], x[2, :64] = 1, -1
    ayes = np.sum(x[:, :64] > 0, 1, keepdims=True)
    rows = [np.where(np.arange(96) < 64, each, -1).ravel() for each in (ayes, ayes == 64, ayes > 0)]
    expect_table(launch, np.int32, [x, np.int32(64)], rows, block=96)


def calls_through_pointers(launch, rng):
    x = numbers(rng, 64)
    rows = [np.where(x & 1, x * x, 2 * x), np.where(x > 0, 6 * x * x, x)]
    expect_table(launch, np.int32, [x], rows)


def recursion(launch, rng):
    x = numbers(rng, 64)
    expect_table(launch, np.int32, [x], [np.take([0, 1, 1, 2, 3, 5, 8, 13], x & 7)])


def array_on_the_stack(launch, rng):
    x = numbers(rng, 64)
    expect_table(launch, np.int32, [x], [((1 + (x & 7)) // 2) ** 2])


def addresses_as_data(launch, rng):
    rows = np.tile([[30, 40], [20, 30], [2, 3], [3, 3], [20, 8]], 32)
    expect_table(launch, np.int32, [np.int32([7, 8]).tobytes()], rows)


def prefetch_hints(launch, rng):
    x = numbers(rng, 64)
    expect_table(launch, np.int32, [x], [x] * 4)


def clocks_and_places(launch, rng):
    expect_table(launch, np.int32, [], np.ones((4, 128), int))


def quiet_diagnostics(launch, rng):
    x = numbers(rng, 64)
    expect_table(launch, np.int32, [x], [x + 1])
