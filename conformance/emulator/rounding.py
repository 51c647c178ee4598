"""Rounding to each floating-point format in each mode, and sums of products that round once.

A mode is spelled as a modifier: empty for nearest-even, or RM, RP or RZ.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from conformance.emulator.values import Array, Mask

TO_INTEGER = {"": np.rint, "RM": np.floor, "RP": np.ceil, "RZ": np.trunc}


class FloatFormat(NamedTuple):
    precision: int
    lowest_exponent: int
    largest: float


F16 = FloatFormat(11, -14, 65504.0)
BF16 = FloatFormat(8, -126, 2.0**128 - 2.0**120)
F32 = FloatFormat(24, -126, 2.0**128 - 2.0**104)


def rounded(values: Array, to: FloatFormat, mode: str = "") -> Array:
    """Binary64 values as binary32 ones that the narrower format can hold."""
    if to is F32 and not mode:
        return values.astype(np.float32)
    values = values.astype(np.float64)
    ulp = np.maximum(np.frexp(values)[1] - 1, to.lowest_exponent) - (to.precision - 1)
    result = np.ldexp(TO_INTEGER[mode](np.ldexp(values, -ulp)), ulp)
    stops = np.isfinite(values) & {"": False, "RM": values > 0, "RP": values < 0, "RZ": True}[mode]
    beyond = np.copysign(np.where(stops, to.largest, np.inf), values)
    return np.where(np.abs(result) > to.largest, beyond, result).astype(np.float32)


def half_bits(values: Array, of: FloatFormat) -> Array:
    """The 16 bits of values that FP16 or BF16 holds exactly. Every NaN is 0x7fff."""
    exact = values.astype(np.float32)
    bits = exact.view(np.uint32) >> 16 if of is BF16 else exact.astype(np.float16).view(np.uint16)
    return np.where(np.isnan(values), np.uint32(0x7FFF), bits)


def half_values(bits: Array, of: FloatFormat) -> Array:
    """The low half of each word, as a binary32."""
    if of is BF16:
        return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)
    return bits.astype(np.uint16).view(np.float16).astype(np.float32)


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest sum, and exactly what it lost (Knuth)."""
    total = a + b
    absorbed = total - a
    return total, (a - (total - absorbed)) + (b - absorbed)


def to_odd(total: Array, lost: Array) -> Array:
    """Rounding to odd makes a second rounding harmless (Boldo and Melquiond, 2008)."""
    nudged = np.isfinite(total) & (lost != 0) & (total.view(np.int64) & 1 == 0)
    if not nudged.any():
        return total
    outward = (lost > 0) == (total > 0)
    return np.asarray(total.view(np.int64) + nudged * np.where(outward, 1, -1)).view(np.float64)


def directed(nearest: Array, lost: Array, mode: str) -> Array:
    """A binary64 in a directed mode, from the nearest one and the sign of what that lost."""
    if not mode:
        return nearest
    goal = {"RM": -np.inf, "RP": np.inf, "RZ": 0.0}[mode]
    moves = np.where(nearest > goal, lost < 0, lost > 0)
    return np.where(moves, np.nextafter(nearest, goal), nearest)


def _with_sign_of_zero(total: Array, product: Array, addend: Array, mode: str) -> Array:
    """Toward minus infinity, a sum that cancels is -0."""
    return np.where(total == 0, -(-product - addend), total) if mode == "RM" else total


def _may_round_twice(values: Array) -> bool:
    """Only a binary64 halfway between two binary32s can, and subnormal ones lie further apart."""
    halfway = values.view(np.int64) & 2**29 - 1 == 2**28
    return bool((halfway | ((np.abs(values) < 2.0**F32.lowest_exponent) & (values != 0))).any())


def multiply_add(a: Array, b: Array, c: Array, to: FloatFormat = F32, mode: str = "") -> Array:
    """For sources of up to 32 bits, whose product is exact in binary64."""
    product, addend = a.astype(np.float64) * b, c.astype(np.float64)
    if to is F32 and not mode and not _may_round_twice(total := product + addend):
        return np.asarray(total.astype(np.float32))
    total, lost = two_sum(product, addend)
    return rounded(to_odd(_with_sign_of_zero(total, product, addend, mode), lost), to, mode)


def multiply_add_doubles(a: Array, b: Array, c: Array, mode: str, where: Mask) -> Array:
    """Right in the lanes of `where`. Extreme exponents and directed modes take rational numbers."""
    a, b, c, where = np.broadcast_arrays(a, b, c, where)
    product, dropped = _two_product(a, b)
    total, lost = two_sum(c, product)
    fused = total + to_odd(*two_sum(lost, dropped))

    finite_factors = np.isfinite(a) & np.isfinite(b)
    trivial = ~finite_factors | ~np.isfinite(c) | (a == 0) | (b == 0)
    plain = _with_sign_of_zero(product + c, product, c, mode)
    result = np.where(trivial, np.where(finite_factors & np.isinf(c), c, plain), fused)
    tame = (np.abs(product) > 2.0**-900) & np.isfinite(fused) & np.isfinite(dropped)
    for lane in np.flatnonzero(where & ~trivial & ~(tame & (not mode))):
        result[lane] = _exactly(Fraction(a[lane]) * Fraction(b[lane]) + Fraction(c[lane]), mode)
    return result


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest product, and exactly what it lost (Dekker)."""

    def halves(values: Array) -> tuple[Array, Array]:
        spread = values * (2.0**27 + 1)
        high = spread - (spread - values)
        return high, values - high

    (a_high, a_low), (b_high, b_low), product = halves(a), halves(b), a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _exactly(value: Fraction, mode: str) -> float:
    if not value:
        return -0.0 if mode == "RM" else 0.0
    try:
        nearest = float(value)
    except OverflowError:
        nearest = math.inf if value > 0 else -math.inf
    lost = (value > nearest) - (value < nearest)
    return float(directed(np.array(nearest), np.array(lost), mode))
