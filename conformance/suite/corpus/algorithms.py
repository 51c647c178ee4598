"""The answers to algorithms.cu.

Inputs are small integers or eighths wherever that makes a sum exact in any order. Other bounds
count roundings, and a library function that is within 2 ulp of the rounded result counts as five.
"""

import math

import numpy as np

from conformance.suite.corpus.checking import (
    UNIT,
    Near,
    blank,
    each,
    expect,
    expect_table,
    random_bits,
)


def eighths(rng, shape, limit, dtype=np.float32):
    return (rng.integers(-8 * limit, 8 * limit + 1, shape) / 8).astype(dtype)


def tree_sum(launch, rng):
    xs, sums = eighths(rng, 1000, 10**9, np.float64), blank(3, np.float64)
    launch(sums, xs, np.int32(1000), grid=3, block=128)
    expect(sums, np.bincount(np.arange(1000) // 128 % 3, xs))


def prefix_sum(launch, rng):
    xs, out = random_bits(rng, np.uint32, 211), blank(211, np.uint32)
    launch(out, xs, np.int32(211), grid=1, block=224)
    expect(out, np.cumsum(xs))


def transpose(launch, rng):
    matrix, out = rng.random((21, 35), np.float32), blank((35, 21), np.float32)
    launch(out, matrix, np.int32(21), np.int32(35), grid=(3, 2), block=(16, 4))
    expect(out, matrix.T)


def sobel(launch, rng):
    image, out = rng.integers(100, 200, (11, 19), np.uint8), blank((11, 19), np.uint8)
    launch(out, image, np.int32(11), np.int32(19), grid=(2, 2), block=(16, 8))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
    taps = np.outer([1, 2, 1], [-1, 0, 1])
    expect(out, sum(abs((windows * t).sum((2, 3))) for t in (taps, taps.T)).clip(0, 255))


def convolution(launch, rng):
    xs, out = eighths(rng, 150, 100), blank(150, np.float32)
    launch(out, xs, np.int32(150), grid=3, block=64)
    expect(out, np.correlate(xs, [0.5, -1, 2, 4, -3, 0.25, 1.5], "same"))


def bitonic_sort(launch, rng):
    data = random_bits(rng, np.int32, (2, 128))
    data[1] >>= 27  # Many equal keys.
    wanted = np.sort(data)
    launch(data, grid=2, block=128)
    expect(data, wanted)


def insertion_sort(launch, rng):
    rows = eighths(rng, (40, 11), 3)
    rows[3, 4], rows[5, 9] = np.inf, -np.inf
    wanted = np.sort(rows)
    launch(rows, np.int32(11), grid=1, block=40)
    expect(rows, wanted)


def binary_search(launch, rng):
    ordered = np.sort(rng.integers(-200, 200, 333) << 29)
    keys = np.array([-(2**63), 2**63 - 1, *rng.integers(-210, 210, 62) << 29])
    expect_table(launch, np.int32, [ordered, keys, np.int32(333)], [ordered.searchsorted(keys)])


def sparse_product(launch, rng):
    dense = eighths(rng, (50, 40), 9, np.float64) * (
        rng.random((50, 40)) < rng.random((50, 1)) ** 2
    )
    dense[7] = 0
    rows, columns = dense.nonzero()
    starts, x, y = rows.searchsorted(range(51)), eighths(rng, 40, 9, np.float64), blank(50, float)
    matrix = starts.astype(np.int32), columns.astype(np.int32), dense[rows, columns]
    launch(y, *matrix, x, np.int32(50), grid=2, block=32)
    expect(y, dense @ x + 0)  # The kernel's sum starts from +0.


def tiled_product(launch, rng):
    a, b, c = eighths(rng, (13, 27), 9), eighths(rng, (27, 10), 9), blank((13, 10), np.float32)
    launch(c, a, b, *np.int32([13, 10, 27]), grid=(2, 2), block=(8, 8))
    expect(c, a @ b + 0)


def mandelbrot(launch, rng):
    points = rng.uniform((-2, -1.2), (0.6, 1.2), (128, 2)).astype(np.float32)
    x, y = np.zeros((2, 128), np.float32)
    inside, counts = np.ones(128, bool), np.zeros(128, int)
    for _ in range(50):
        inside &= x * x + y * y <= 4
        counts += inside
        x, y = x * x - y * y + points[:, 0], 2 * x * y + points[:, 1]
    expect_table(launch, np.int32, [points, np.int32(50)], [counts])


def n_body(launch, rng):
    bodies = abs(eighths(rng, (32, 4), 4))
    offsets = (bodies[None, :, :3] - bodies[:, None, :3]).astype(float)
    pulls = offsets * (bodies[:, 3] * ((offsets**2).sum(2) + 0.25) ** -1.5)[..., None]
    roundings = 3 * 5 + 4 + 32  # The root three times over, the products, and the sum.
    rows = [Near(axis.sum(0), roundings * UNIT * abs(axis).sum(0)) for axis in pulls.T]
    expect_table(launch, np.float32, [bodies, np.int32(32)], rows, block=32)


def layer_norm(launch, rng):
    xs, (gain, bias) = eighths(rng, (4, 100), 9) + 3, eighths(rng, (2, 100), 2)
    out = blank((4, 100), np.float32)
    launch(out, xs, gain, bias, np.int32(100), grid=2, block=64)
    x = xs.astype(float)
    mean, scale = x.mean(1, keepdims=True), (x.var(1, keepdims=True) + 1e-5) ** -0.5
    roundings = 14 / 2 + 5 + 4  # The variance under its root, the root, and the last line.
    sizes = (abs(x - mean) + abs(mean)) * scale * abs(gain) + abs(bias)
    expect(out, Near((x - mean) * scale * gain + bias, roundings * UNIT * sizes))


def online_softmax(launch, rng):
    xs, out = eighths(rng, (4, 90), 10), blank((4, 90), np.float32)
    xs[1] += 500
    xs[2, ::3] = -np.inf
    launch(out, xs, np.int32(90), grid=2, block=64)
    weights = np.exp(xs.astype(float))
    wanted = weights / weights.sum(1, keepdims=True)
    roundings = 3 * 7 + 11 + 6  # Three steps of the loop, the total, and the last line.
    expect(out, Near(wanted, roundings * UNIT * wanted))


def attention(launch, rng):
    q, k, v = eighths(rng, (4, 16), 2), eighths(rng, (32, 16), 2), eighths(rng, (32, 32), 9)
    out = blank((4, 32), np.float32)
    launch(out, q, k, v, np.int32(20), grid=2, block=64)
    weights = np.tril(np.exp2(q.astype(float) @ k.T / 4), 20)
    weights /= weights.sum(1, keepdims=True)
    roundings = 5 + 10 + 1 + 32  # A weight, their total, the division, and the sum.
    expect(out, Near(weights @ v, roundings * UNIT * (weights @ abs(v))))


def quantise(launch, rng):
    xs = rng.standard_normal((4, 128), np.float32)
    xs[1], xs[2], xs[3] = 0, np.arange(127, -1, -1) - 0.5 * (np.arange(128) % 3), xs[3] * 1e-38
    out, scales = blank((4, 128), np.int8), blank(4, np.float32)
    launch(out, scales, xs, grid=2, block=64)
    peaks = abs(xs).max(1)
    wanted = np.where(peaks > 0, peaks / 127, 1)
    expect(scales, wanted)
    expect(out, np.rint(xs / wanted[:, None]).clip(-127, 127).astype(int))


def argmax(launch, rng):
    xs, out = eighths(rng, (6, 77), 2), blank(6, np.int32)
    xs[1], xs[2, -1] = -np.inf, np.inf
    launch(out, xs, np.int32(77), grid=2, block=96)
    expect(out, xs.argmax(1))


def gelu(launch, rng):
    xs, out = 3 * rng.standard_normal(300, np.float32), blank(300, np.float32)
    launch(out, xs, np.int32(300), grid=2, block=64)
    x = xs.astype(float)
    wanted = x / 2 * (1 + each(math.erf, x / math.sqrt(2)))
    # An ulp of erf is at most UNIT. Its argument costs 1, itself 2.5, the sum 1 and the product 2.
    expect(out, Near(wanted, 6.5 * UNIT * abs(x) / 2))
