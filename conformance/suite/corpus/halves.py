"""The answers to halves.cu."""

import numpy as np

from conformance.suite.corpus import ieee
from conformance.suite.corpus.checking import Near, blank, cast, expect, expect_table, random_bits
from conformance.suite.corpus.ieee import BFLOAT, HALF, MODES, NEAREST, SINGLE, TO_ZERO, UP


def halves(rng):
    return HALF.operands(rng).astype(np.float16)


def _half_arithmetic(launch, rng, per_thread):
    a, b, c = halves(rng)
    fused = HALF.fma(a, b, c)
    rows = [a + b, a - c, a * b, fused, -a, abs(b), ieee.minimum(a, b)]
    rows += [np.where(np.isnan(a) | np.isnan(b), np.nan, ieee.maximum(a, b)), ieee.saturate(b + c)]
    rows += [Near(np.maximum(fused, 0), 0)]  # PTX does not say what relu makes of -0.
    expect_table(launch, np.float16, [a, b, c], rows, per_thread=per_thread)


def half_arithmetic(launch, rng):
    _half_arithmetic(launch, rng, per_thread=1)


def half2_arithmetic(launch, rng):
    _half_arithmetic(launch, rng, per_thread=2)


def half_comparisons(launch, rng):
    a, b, _ = halves(rng)
    x, y = a[::2], b[1::2]
    rows = [x < y, x == y, ~(x < y), np.isnan(x) | np.isnan(y)]
    rows += [(a > b).astype(np.float16).view(np.uint32), ((a != b) * np.uint16(0xFFFF)).view("u4")]
    expect_table(launch, np.uint32, [a, b], rows)


def _bfloat_arithmetic(launch, rng, per_thread):
    a, b, c = operands = BFLOAT.operands(rng)
    rows = [BFLOAT.fma(a, b, c), BFLOAT.add(a, b), BFLOAT.multiply(a, b), -a, abs(b)]
    rows += [ieee.minimum(a, b), ieee.maximum(a, b)]
    bits = ieee.bfloat_bits(operands)
    expect_table(launch, np.uint16, bits, rows, per_thread=per_thread, decode=ieee.bfloat_values)


def bfloat_arithmetic(launch, rng):
    _bfloat_arithmetic(launch, rng, per_thread=1)


def bfloat2_arithmetic(launch, rng):
    _bfloat_arithmetic(launch, rng, per_thread=2)


def to_half(launch, rng):
    edges = [0, -0.0, 65504, 65519, 65520, -1e9, 2**-25, 3 * 2**-25, 1e-40, np.inf, -np.inf, np.nan]
    scaled = rng.normal(size=84) * np.exp2(rng.integers(-26, 17, 84))
    x = np.array([*edges, *HALF.ties(rng, 32), *scaled], np.float32)
    y = x.astype(float) * (
        1 + 2**-40
    )  # Off the ties by less than a detour through FP32 would keep.
    n = random_bits(rng, np.int32, 128) >> rng.integers(12, 32, 128, np.int32)
    n[:4] = 2049, 2051, 65520, -(2**31)
    rows = [HALF.convert(x, mode) for mode in MODES] + [HALF.convert(v) for v in (x, -x, y, n)]
    rows += [HALF.convert(cast(n, np.uint32), TO_ZERO), HALF.convert(cast(n, np.int16))]
    expect_table(launch, np.float16, [x, y, n], rows)


def from_half(launch, rng):
    h = halves(rng)[1]
    h[:16] = np.arange(-4, 4, 0.5)
    rows = [h, h, np.rint(h), np.floor(h), ieee.to_integer(h, np.int32, NEAREST)]
    rows += [ieee.to_integer(h, np.uint32, UP), ieee.to_integer(h, np.int16, TO_ZERO)]
    expect_table(launch, np.float64, [h], rows)


def to_bfloat(launch, rng):
    x = SINGLE.operands(rng)[1].astype(np.float32)
    x[:32] = BFLOAT.ties(rng, 32)
    rows = [BFLOAT.convert(x), BFLOAT.convert(x, TO_ZERO), BFLOAT.convert(x), BFLOAT.convert(-x)]
    expect_table(launch, np.uint16, [x], rows, decode=ieee.bfloat_values)


def dequantise_int4(launch, rng):
    packed, scales = random_bits(rng, np.uint32, 64), rng.normal(size=16).astype(np.float16)
    levels = (packed[:, None] >> 4 * np.array([0, 4, 1, 5, 2, 6, 3, 7]) & 15) - 8
    out = blank((64, 8), np.float16)
    launch(out, packed, scales, grid=2, block=32)
    expect(out, levels.astype(np.float16) * scales.repeat(4)[:, None])


def half_matrix_vector(launch, rng):
    matrix, vector = rng.integers(-99, 100, (6, 150)), rng.integers(-20, 21, 150)
    out = blank(6, np.float16)
    launch(out, matrix.astype("f2"), vector.astype("f2"), np.int32(75), grid=2, block=96)
    expect(out, HALF.convert(matrix @ vector))
