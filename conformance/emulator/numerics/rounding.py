"""Rounding to each floating-point format in each mode, and sums of products that round once.

A mode is spelled as a modifier: empty for nearest-even, or RM, RP or RZ.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from conformance.emulator.native import intrinsic, with_rounding
from conformance.emulator.values import Array

TO_INTEGER = {"": np.rint, "RM": np.floor, "RP": np.ceil, "RZ": np.trunc}
_DIRECTIONS = {"RZ": 0, "RP": 2, "RM": 3}

fused = partial(intrinsic, "fma")
"""`a * b + c`, rounded once."""


class FloatFormat(NamedTuple):
    precision: int
    lowest_exponent: int
    largest: float


F16 = FloatFormat(11, -14, 65504.0)
BF16 = FloatFormat(8, -126, 2.0**128 - 2.0**120)
TF32 = FloatFormat(11, -126, 2.0**128 - 2.0**117)
F32 = FloatFormat(24, -126, 2.0**128 - 2.0**104)


def in_mode(mode: str, operation: Callable[..., Array], *sources: Array) -> Array:
    """One IEEE operation, which the CPU itself rounds."""
    return with_rounding(_DIRECTIONS[mode], operation, *sources) if mode else operation(*sources)


def power_of_two(exponent: Array) -> Array:
    return (exponent.astype(np.int64) + 1023 << 52).view(np.float64)


def rounded(values: Array, to: FloatFormat, mode: str = "") -> Array:
    """Binary64 values as binary32 ones that the narrower format can hold."""
    if to is F32:
        return in_mode(mode, lambda exact: exact.astype(np.float32), values)
    values = values.astype(np.float64)
    exponent = (values.view(np.uint64) >> 52).astype(np.int32) & 0x7FF
    ulp = np.clip(exponent - 1023, to.lowest_exponent, 128) - (to.precision - 1)
    result = TO_INTEGER[mode](values * power_of_two(-ulp)) * power_of_two(ulp)
    stops = np.isfinite(values) & {"": False, "RM": values > 0, "RP": values < 0, "RZ": True}[mode]
    beyond = np.copysign(np.where(stops, to.largest, np.inf), values)
    return np.where(np.abs(result) > to.largest, beyond, result).astype(np.float32)


def half_bits(values: Array, of: FloatFormat) -> Array:
    """The 16 bits of values that FP16 or BF16 holds exactly. Every NaN is 0x7fff."""
    exact = values.astype(np.float32)
    bits = exact.view(np.uint32) >> 16
    if of is F16:
        size = np.abs(exact)
        normal = np.minimum((size.view(np.uint32) >> 13) - (112 << 10), 0x7C00)
        # Adding a half puts a subnormal's units in the lowest bits.
        subnormal = (size + 0.5).view(np.uint32) & 0x3FF
        bits = bits & 0x8000 | np.where(size < 2.0**F16.lowest_exponent, subnormal, normal)
    return np.where(np.isnan(values), 0x7FFF, bits)


def half_values(bits: Array, of: FloatFormat) -> Array:
    """The low half of each word, as a binary32."""
    bits = bits.astype(np.uint32)
    if of is BF16:
        return (bits << 16).view(np.float32)
    size = bits & 0x7FFF
    normal = (size << 13) + np.where(size >= 0x7C00, np.uint32(224 << 23), np.uint32(112 << 23))
    subnormal = (size.view(np.int32).astype(np.float32) * 2.0**-24).view(np.uint32)
    return (bits >> 15 << 31 | np.where(size < 0x400, subnormal, normal)).view(np.float32)


def sum_to_odd(a: Array, b: Array) -> Array:
    """A binary64 sum, rounded to odd, so that a second rounding is harmless.

    What the sum lost is Knuth's two-sum, and the use of it is Boldo and Melquiond's (2008).
    """
    total = a + b
    absorbed = total - a
    lost = (a - (total - absorbed)) + (b - absorbed)
    bits = total.view(np.int64)
    nudged = np.isfinite(total) & (lost != 0) & (bits & 1 == 0)
    outward = (lost > 0) == (total > 0)
    return np.where(nudged, np.where(outward, bits + 1, bits - 1), bits).view(np.float64)
