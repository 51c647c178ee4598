"""The answers to floats.cu. Bounds in ulps are those of the CUDA programming guide."""

import math

import numpy as np

from conformance.suite.corpus import ieee
from conformance.suite.corpus.checking import Near, cast, each, expect_table, integer_operands, ulps
from conformance.suite.corpus.ieee import DOUBLE, DOWN, MODES, SINGLE, TO_ZERO, UP

INTEGER_TYPES = (np.int32, np.uint32, np.int64, np.uint64)
SPECIALS = [0, -0.0, 1, -1, 1e-40, 3e38, math.inf, -math.inf, math.nan]


def singles(rng):
    return SINGLE.operands(rng).astype(np.float32)


def with_specials(values, dtype=np.float32):
    return np.array([*SPECIALS, *values[len(SPECIALS) :]], dtype)


def near_integers(rng, dtype):
    """Ties, and the neighbours of the limits of each integer type."""
    limits = np.outer([1, -1], np.exp2([23, 31, 32, 52, 63, 64])).astype(dtype).ravel()
    chosen = [*SPECIALS, *np.arange(-3.5, 4, 0.5), np.nextafter(dtype(0.5), 0), 2**31 - 0.5]
    chosen += [*limits, *np.nextafter(limits, 0), *np.nextafter(limits, 2 * limits)]
    rest = 128 - len(chosen)
    return np.array([*chosen, *rng.normal(size=rest) * np.exp2(rng.integers(-2, 64, rest))], dtype)


def _arithmetic(form, a, b, c):
    rows = [form.add(a, b, mode) for mode in MODES] + [form.multiply(a, b, mode) for mode in MODES]
    rows += [form.fma(a, b, c, mode) for mode in MODES]
    return [*rows, abs(a) - abs(c), b * 0.1, form.fma(-a, 3.0, -c)]


def float_arithmetic(launch, rng):
    a, b, c = singles(rng)
    rows = [*_arithmetic(SINGLE, a, b, c), ieee.saturate(b + c), abs(a)]
    expect_table(launch, np.float32, [a, b, c], rows)


def double_arithmetic(launch, rng):
    operands = DOUBLE.operands(rng)
    expect_table(launch, np.float64, operands, _arithmetic(DOUBLE, *operands))


def _compare(launch, a, b):
    rows = [a < b, a <= b, a == b, a != b, ~(a > b), ~(a >= b), (a < b) | (a > b)]
    rows += [np.isnan(a), np.isinf(a), np.isfinite(b), np.where((a > 1) & (abs(b) < 2), a, b)]
    expect_table(launch, a.dtype, [a, b], [*rows, ieee.minimum(a, b), ieee.maximum(a, b)])


def float_comparisons(launch, rng):
    _compare(launch, *singles(rng)[:2])


def double_comparisons(launch, rng):
    _compare(launch, *DOUBLE.operands(rng)[:2])


def _divide(launch, form, a, b):
    directed = [form.divide(a, b, TO_ZERO), form.divide(a, b, UP), form.divide(1.0, b, DOWN)]
    expect_table(launch, a.dtype, [a, b], [a / b, 1 / b, np.sqrt(a), *directed])


def float_division(launch, rng):
    _divide(launch, SINGLE, *singles(rng)[:2])


def double_division(launch, rng):
    _divide(launch, DOUBLE, *DOUBLE.operands(rng)[:2])


def round_to_integral(launch, rng):
    def away_on_ties(x):
        whole = np.trunc(x)
        return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)

    operands = near_integers(rng, np.float32), near_integers(rng, np.float64)
    rows = [f(x) for x in operands for f in (np.rint, np.trunc, np.ceil, np.floor, away_on_ties)]
    expect_table(launch, np.float64, operands, rows)


def double_to_float(launch, rng):
    scaled = rng.normal(size=128) * np.exp2(rng.integers(-155, 135, 128))
    xs = np.concatenate([with_specials(scaled, float), SINGLE.ties(rng, 62), [1e300, -1e-320]])
    expect_table(launch, np.float32, [xs], [SINGLE.convert(xs, mode) for mode in MODES])


def _to_integer(launch, xs):
    rows = [ieee.to_integer(xs, dtype, mode) for dtype in INTEGER_TYPES for mode in MODES]
    expect_table(launch, np.uint64, [xs], rows)


def float_to_integer(launch, rng):
    _to_integer(launch, near_integers(rng, np.float32))


def double_to_integer(launch, rng):
    _to_integer(launch, near_integers(rng, np.float64))


def _integers_with_ties(rng):
    ties = [2**24 + 1, 2**24 + 3, 2**53 + 1, 2**53 + 3, 2**60 + 2**36, 2**60 + 2**36 + 1]
    xs = integer_operands(rng, np.uint64)[1, -144:-16]
    xs[-12:] = ties + [2**64 - tie for tie in ties]
    return xs


def integer_to_float(launch, rng):
    xs = _integers_with_ties(rng)
    rows = [SINGLE.convert(cast(xs, dtype), mode) for dtype in INTEGER_TYPES for mode in MODES]
    rows += [cast(xs, "i1"), cast(xs >> 8, "u1"), cast(xs >> 16, "i2"), cast(xs, "u2")]
    expect_table(launch, np.float32, [xs], rows)


def integer_to_double(launch, rng):
    xs = _integers_with_ties(rng)
    rows = [DOUBLE.convert(cast(xs, dtype), mode) for dtype in ("i8", "u8") for mode in MODES]
    rows += [cast(xs, dtype) for dtype in ("i4", "u4", "i2", "u1")]
    expect_table(launch, np.float64, [xs], rows)


def float_decomposition(launch, rng):
    a, b, _ = singles(rng)
    shifts = rng.integers(-100, 100, len(a), np.int32)
    fraction, exponent = np.frexp(a)
    rows = [fraction, np.where(np.isfinite(a), exponent, 0), np.ldexp(a, shifts), np.fmod(a, b)]
    expect_table(launch, np.float32, [a, b, shifts], rows)


def float_exponentials(launch, rng):
    operands = [
        with_specials([*rng.uniform(-110, 95, 64), *rng.normal(size=64)]),
        with_specials([*np.exp2(rng.uniform(-140, 127, 64)), *rng.uniform(-0.5, 3, 64)])[
            ::-1
        ].copy(),
    ]
    a, b = np.array(operands, float)
    rows = [ulps(2, np.exp(a)), ulps(2, np.exp2(a)), ulps(1, np.expm1(a))]
    rows += [ulps(1, np.log(b)), ulps(1, np.log2(b)), ulps(1, np.log1p(b)), ulps(4, b**a)]
    expect_table(launch, np.float32, operands, rows)


def float_trigonometry(launch, rng):
    huge = rng.normal(size=48) * np.exp2(
        rng.integers(15, 125, 48)
    )  # These take the slow reduction.
    xs = with_specials([*rng.uniform(-10, 10, 64), *np.arange(16) * np.pi / 2, *huge])
    x = xs.astype(float)
    expect_table(launch, np.float32, [xs], [ulps(2, f(x)) for f in (np.sin, np.cos, np.arctan)])


def float_special_functions(launch, rng):
    xs = with_specials(rng.normal(size=128) * np.exp2(rng.integers(-6, 5, 128)))
    x = xs.astype(float)
    rows = [ulps(2, np.tanh(x)), ulps(2, each(math.erf, x)), ulps(2, 1 / np.sqrt(x))]
    expect_table(launch, np.float32, [xs], [*rows, ulps(1, np.cbrt(x))])


def fast_intrinsics(launch, rng):
    operands = np.array([rng.uniform(-3.14, 3.14, 64), rng.uniform(0.5, 2, 64)], np.float32)
    a, b = operands.astype(float)
    rows = [Near(np.sin(a), 2**-21.41), Near(np.cos(a), 2**-21.19)]
    rows += [
        ulps(2 + np.floor(abs(1.173 * a)), np.exp(a)),
        Near(np.log2(b), 2**-22),
        ulps(2, a / b),
    ]
    expect_table(launch, np.float32, operands, rows)


def double_library(launch, rng):
    large = [1e10, -1e22, 1e300, *rng.uniform(-750, 715, 29)]
    sizes = [5e-324, 1e-310, *np.exp2(rng.uniform(-1000, 1000, 30))]
    operands = [with_specials([*rng.uniform(0, 4, 32), *rest], float) for rest in (large, sizes)]
    a, b = np.array(operands, np.longdouble)
    bounded = [(1, np.exp(a)), (1, np.log(b)), (2, np.sin(a)), (1, 1 / np.sqrt(b))]
    expect_table(launch, np.float64, operands, [ulps(*pair, np.float64) for pair in bounded])
