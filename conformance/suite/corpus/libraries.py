"""The answers to libraries.cu."""

import numpy as np

from conformance.suite.corpus.checking import Near, blank, expect, expect_table, ulps
from conformance.suite.corpus.halves import halves
from conformance.suite.corpus.ieee import BFLOAT, HALF, bfloat_bits, bfloat_values
from conformance.suite.corpus.warps import THREADS, across


def half2_swizzles(launch, rng):
    a, b = halves(rng)[:2].reshape(2, -1, 2)
    highs = np.column_stack([a[:, 1], b[:, 1]])
    rows = [a[:, ::-1] + b, a[:, [0, 0]] * b[:, [1, 1]], abs(a) - highs, HALF.fma(a, 0.5, -b)]
    rows += [a * np.float16([3, -0.25]), np.where((a <= b).all(1, keepdims=True), a, b)]
    expect_table(launch, np.float16, [a, b], [row.ravel() for row in rows], per_thread=2)


def half_library(launch, rng):
    operands = halves(rng)[:2]
    a, b = operands.astype(float)
    # These round an approximate FP32 result, which can land them on the neighbour.
    exact = [a / b, np.sqrt(a), 1 / b, np.exp(a), np.log(b)]
    rows = [*(ulps(1, x, np.float16) for x in exact), np.ceil(a), np.trunc(b)]
    expect_table(launch, np.float16, operands, rows)


def bfloat_axpy(launch, rng):
    x, y, _ = BFLOAT.operands(rng)
    ys, positives = bfloat_bits(y), blank(128, np.int32)
    launch(ys, positives, bfloat_bits(x), np.float32(-0.3), grid=2, block=64)
    wanted = BFLOAT.fma(BFLOAT.convert(np.float32([-0.3])), x, y)
    expect(bfloat_values(ys), wanted)
    expect(positives, (wanted > 0).reshape(-1, 2).sum(1))


def narrow_atomics(launch, rng):
    xs = rng.integers(-20, 21, (8, 8), np.int32)  # BF16 holds every partial sum.
    singles, pairs, bfloats = np.ones(8, "f2"), np.ones((8, 2), "f2"), bfloat_bits(np.ones(8))
    launch(singles, pairs, bfloats, xs, grid=2, block=32)
    expect(singles, 1 + xs.sum(0), "the halves")
    expect(pairs.T, [1 + xs.sum(0), [9] * 8], "the pairs")
    expect(bfloat_values(bfloats), 1 + xs.sum(0), "the bfloats")


def wmma_layer(launch, rng):
    at, b, c = rng.integers(-8, 9, (32, 64)), rng.integers(-8, 9, (32, 8)), blank((64, 8), "f4")
    launch(c, at.astype(np.float16), b.astype(np.float16), np.int32(32), grid=1, block=64)
    expect(c, Near(np.maximum(at.T @ b, 0), 0))


def tiled_groups(launch, rng):
    x = rng.integers(-999, 999, 64, np.int32)
    rows = [across(np.add, x, 8), across(np.add, (x > 0) << THREADS % 8, 8)]
    expect_table(launch, np.int32, [x], [*rows, THREADS // 8, x[3::8].repeat(8)])


def aggregated_append(launch, rng):
    xs, out, count = rng.integers(-99, 99, 128, np.int32), blank(128, np.int32), np.int32([0])
    launch(out, count, xs, grid=2, block=64)
    expect(count, [np.sum(xs > 0)])
    expect(np.sort(out[: count[0]]), np.sort(xs[xs > 0]))
