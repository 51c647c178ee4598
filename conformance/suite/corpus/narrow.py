"""The answers to narrow.cu. ml_dtypes rounds to the types of fewer than 16 bits."""

import math

import numpy as np

from conformance.suite.corpus.checking import (
    blank,
    each,
    expect,
    expect_table,
    integer_operands,
    random_bits,
    since,
    unbounded,
)
from conformance.suite.corpus.ieee import (
    BFLOAT,
    DOUBLE,
    DOWN,
    HALF,
    NEAREST,
    SINGLE,
    TO_ZERO,
    UP,
    IeeeFormat,
    bfloat_bits,
    bfloat_values,
    to_integer,
)
from conformance.suite.corpus.products import Product, Saturating, expect_products, float_type

_THREADS = 1024
_WIDTHS = {"e4m3": 8, "e5m2": 8, "e2m3": 6, "e3m2": 6, "e2m1": 4}


def mma_nibbles(launch, rng):
    expect_products(
        launch,
        Product(rng, 8, 32, "s4", "u4", np.int32),
        Saturating(rng, 16, 32, "u4", "s4"),
        Product(rng, 16, 64, "s4", "s4", np.int32),
    )


class _Differences(Product):
    def wanted(self):
        return self.c + (self.a[:, None] != self.bt).sum(axis=2)


def mma_bits(launch, rng):
    shapes = (Product, 8, 128), (_Differences, 16, 128), (Product, 16, 256)
    expect_products(launch, *(kind(rng, m, k, "b1", c_type=np.int32) for kind, m, k in shapes))


def _values(codes, kind):
    return (codes % 2 ** _WIDTHS[kind]).astype(np.uint8).view(float_type(kind)).astype(float)


def _finite(kind):
    values = _values(np.arange(2 ** _WIDTHS[kind]), kind)
    return np.unique(values[np.isfinite(values)])


def _near(rng, *kinds):
    """Two rows, each with every tie of these types and its neighbours, and what is out of range."""
    ties = np.concatenate([(_finite(kind)[1:] + _finite(kind)[:-1]) / 2 for kind in kinds])
    beside = ties * rng.choice([1 - 2**-23, 1 + 2**-23], len(ties))
    edges = [0, -0.0, 1e-40, -1e-9, 464, 480, -61440, 1e9, math.inf, -math.inf, math.nan, -math.nan]
    chosen = np.concatenate([ties, beside, edges])
    others = rng.normal(0, 4, _THREADS - len(chosen))
    return [rng.permutation(np.concatenate([chosen, others])).astype(np.float32) for _ in "ab"]


def _rectified(x):
    return np.where(x <= 0, 0, x)


def _codes(x, kind):
    """It saturates, and a NaN sets every bit but the sign."""
    largest = _finite(kind)[-1]
    codes = x.astype(np.float32).clip(-largest, largest).astype(float_type(kind)).view(np.uint8)
    return np.where(np.isnan(x), 2 ** (_WIDTHS[kind] - 1) - 1, codes).astype(np.uint32)


def _pair(a, b, kind):
    return _codes(a, kind) << (4 if kind == "e2m1" else 8) | _codes(b, kind)


@since(89)
def to_fp8(launch, rng):
    a, b = _near(rng, "e4m3", "e5m2")
    halves = np.stack([b, a], axis=1).astype(np.float16)
    low, high = halves.T
    rows = [
        _pair(a, b, "e4m3") | _pair(a, b, "e5m2") << 16,
        _pair(_rectified(a), _rectified(b), "e4m3"),
        _pair(high, low, "e4m3") | _pair(_rectified(high), _rectified(low), "e5m2") << 16,
    ]
    expect_table(launch, np.uint32, [a, b, halves], rows)


def _every_byte(rng):
    """Words in which each of the four bytes takes every value."""
    return np.stack([rng.permutation(256) for _ in range(4)], axis=1).astype(np.uint8)


def _expect_halves(launch, codes, rows):
    expect_table(launch, np.float16, [codes], [row.ravel() for row in rows], per_thread=2)


@since(89)
def from_fp8(launch, rng):
    codes = _every_byte(rng)
    low, high = codes[:, :2].astype(int), codes[:, 2:].astype(int)
    rows = _values(low, "e4m3"), _values(high, "e5m2"), _rectified(_values(high, "e4m3"))
    _expect_halves(launch, codes, rows)


@since(89)
def mma_fp8(launch, rng):
    expect_products(
        launch,
        Product(rng, 16, 32, "e4m3", "e5m2"),
        Product(rng, 16, 32, "e5m2", "e5m2", np.float16),
        Product(rng, 16, 16, "e5m2", "e4m3"),
        Product(rng, 16, 16, "e4m3", "e4m3", np.float16),
    )


@since(90)
def to_tf32(launch, rng):
    tf32 = IeeeFormat(11, 127)
    x = np.concatenate([SINGLE.operands(rng)[0], tf32.ties(rng, 64)])
    rows = [tf32.convert(x), tf32.convert(x, TO_ZERO), _rectified(tf32.convert(x))]
    expect_table(launch, np.float32, [x.astype(np.float32)], rows)


@since(90)
def directly_to_bfloat(launch, rng):
    n, halves = integer_operands(rng, np.int64)[0], random_bits(rng, np.uint16, 256)
    # Rounding these to FP32 first would make them ties.
    doubles = np.concatenate([DOUBLE.operands(rng)[0, ::2], BFLOAT.ties(rng, 128) * (1 + 2**-40)])
    rows = [
        BFLOAT.convert(unbounded(n.astype(np.int16))),
        BFLOAT.convert(unbounded(n.astype(np.uint32)), TO_ZERO),
        BFLOAT.convert(unbounded(n), DOWN),
        BFLOAT.convert(doubles),
        BFLOAT.convert(halves.view(np.float16).astype(float), UP),
        np.rint(bfloat_values(halves)),
    ]
    expect_table(launch, np.uint16, [n, doubles, halves], rows, decode=bfloat_values)


@since(90)
def directly_from_bfloat(launch, rng):
    x = np.concatenate([BFLOAT.operands(rng)[0], BFLOAT.convert(rng.normal(0, 300, 64))])
    x, out = x.astype(np.float32), blank((5, len(x)), np.uint64)
    launch(out, bfloat_bits(x), grid=len(x) // 64, block=64)
    integers = (np.int16, NEAREST), (np.uint32, TO_ZERO), (np.int64, DOWN)
    for row, (dtype, mode) in zip(out, integers, strict=False):
        expect(row.astype(dtype), to_integer(x, dtype, mode), dtype.__name__, [x])
    expect(out[3].astype(np.uint16).view(np.float16), HALF.convert(x.astype(float)), "FP16", [x])
    expect(out[4].view(np.float64), x, "FP64", [x])


@since(120)
def to_fp6_and_fp4(launch, rng):
    a, b = _near(rng, "e2m3", "e3m2", "e2m1")
    x, y = _pair(a, b, "e2m1"), _pair(_rectified(b), _rectified(a), "e2m1")
    rows = [_pair(a, b, "e2m3") | _pair(a, b, "e3m2") << 16, x | y << 8 | y << 16 | x << 24]
    expect_table(launch, np.uint32, [a, b], rows)


@since(120)
def from_fp6_and_fp4(launch, rng):
    codes = _every_byte(rng)
    nibbles = (_values(byte[:, None] >> [0, 4], "e2m1") for byte in codes.T)
    rows = _values(codes[:, :2], "e2m3"), _values(codes[:, 2:], "e3m2"), *nibbles
    _expect_halves(launch, codes, rows)


def _scales(x, mode, largest):
    """As the host code of cuda_fp8.h has it: the sign is ignored, and 255 is NaN."""

    def one(size):
        if not math.isfinite(size):
            return largest if math.isinf(size) else 255
        return min(mode(math.log2(max(size, 2.0**-127))) + 127, largest)

    return each(one, abs(x).astype(float)).astype(np.uint32)


@since(120)
def to_and_from_scales(launch, rng):
    a, b = SINGLE.operands(rng)[:2].astype(np.float32)
    a[-4:] = np.ldexp([0.5, 1, 1.5, 2], -127)
    bfloats = bfloat_bits(np.stack([b, a], axis=1))
    low, high = bfloat_values(bfloats).T

    def pair(a, b, mode, largest):
        return _scales(a, mode, largest) << 8 | _scales(b, mode, largest)

    codes = (np.arange(256) * 0x301).astype(np.uint16).view(np.uint8)
    powers = codes.view(float_type("ue8m0")).astype(np.float32)
    rows = [
        pair(a, b, DOWN, 255) | pair(a, b, UP, 254) << 16,
        pair(high, low, UP, 255) | pair(high, low, DOWN, 254) << 16,
        np.where(np.isnan(powers), 0x7FFF, bfloat_bits(powers)).view(np.uint32),
    ]
    expect_table(launch, np.uint32, [a, b, bfloats], rows)


@since(120)
def mma_fp6_and_fp4(launch, rng):
    types = ("e3m2", "e2m3"), ("e2m3", "e2m1")
    expect_products(launch, *(Product(rng, 16, 32, *pair) for pair in types))


@since(120)
def mma_scaled(launch, rng):
    expect_products(
        launch,
        Product(rng, 16, 32, "e2m1", "e4m3").scaled("ue8m0", 1, 3, 1, 1, 2),
        Product(rng, 16, 64, "e2m1x2").scaled("ue8m0", 2, 0, 1, 2, 3),
        Product(rng, 16, 64, "e2m1x2").scaled("ue4m3", 4),
    )
