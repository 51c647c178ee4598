"""The bits of the floats that are narrower than FP32, by the names that modifiers give them.

The special cases are published, in the PTX ISA and in the host code of CUDA's headers.
"""

from typing import NamedTuple

import numpy as np

from conformance.emulator.numerics.rounding import (
    BF16,
    F16,
    TF32,
    FloatFormat,
    half_bits,
    half_values,
)
from conformance.emulator.values import Array


class NarrowType(NamedTuple):
    width: int
    room: int
    """The bits that it takes when it is packed."""
    format: FloatFormat


TYPES = {
    "TF32": NarrowType(32, 32, TF32),
    "F16": NarrowType(16, 16, F16),
    "BF16": NarrowType(16, 16, BF16),
    "E5M2": NarrowType(8, 8, FloatFormat(3, -14, 57344.0)),
    "E4M3": NarrowType(8, 8, FloatFormat(4, -6, 448.0)),
    "E3M2": NarrowType(6, 8, FloatFormat(3, -2, 28.0)),
    "E2M3": NarrowType(6, 8, FloatFormat(4, 0, 7.5)),
    "E2M1": NarrowType(4, 4, FloatFormat(2, 0, 6.0)),
    "E8": NarrowType(8, 8, FloatFormat(1, -127, 2.0**127)),
}
_TF32_BITS = 0xFFFFE000
_SMALLEST_SCALE = 0x00400000
"""2^-127, which is subnormal as a binary32."""


def values_of(bits: Array, kind: str) -> Array:
    """The number in the low bits of each word, as a binary32."""
    width, _, of = TYPES[kind]
    if kind == "TF32":
        return (bits & _TF32_BITS).view(np.float32)
    if width == 16:
        return half_values(bits, of)
    if kind == "E5M2":  # It is the high byte of an FP16.
        return half_values(bits << 8, F16)
    if kind == "E8":
        powers = np.maximum((bits & 0xFF) << 23, _SMALLEST_SCALE).view(np.float32)
        return np.where(np.isinf(powers), np.nan, powers)
    code, fraction_bits = bits & (1 << width - 1) - 1, of.precision - 1
    normal = ((code << 23 - fraction_bits) + (126 + of.lowest_exponent << 23)).view(np.float32)
    subnormal = code.view(np.int32).astype(np.float32) * 2.0 ** (of.lowest_exponent - fraction_bits)
    size = np.where(code >> fraction_bits == 0, subnormal, normal)
    size = np.where(size > of.largest, np.nan, size)
    return (bits >> width - 1 << 31 | size.view(np.uint32)).view(np.float32)


def bits_of(values: Array, kind: str) -> Array:
    """Of binary32s that the type holds exactly, and that are finite if it has 8 bits or fewer.

    A NaN sets every bit but the sign, which in FP6 and FP4 is the largest number. For TF32 that
    pattern is assumed.
    """
    width, _, to = TYPES[kind]
    words = values.view(np.uint32)
    if kind == "TF32":
        return np.where(np.isnan(values), _TF32_BITS & 0x7FFFFFFF, words)
    if width == 16:
        return half_bits(values, to)
    size, fraction_bits = np.abs(values), to.precision - 1
    normal = size.view(np.uint32) - (126 + to.lowest_exponent << 23) >> 23 - fraction_bits
    subnormal = (size * 2.0 ** (fraction_bits - to.lowest_exponent)).astype(np.uint32)
    code = np.where(size < 2.0**to.lowest_exponent, subnormal, normal)
    return np.where(np.isnan(values), (1 << width - 1) - 1, words >> 31 << width - 1 | code)


def scale_bits(values: Array, mode: str, *, saturates: bool) -> Array:
    """Magnitudes as E8, rounded toward zero or up. It has no zero, and what is too large is NaN."""
    size = np.abs(values).view(np.uint32)
    if mode == "RP":
        size = np.where(size > _SMALLEST_SCALE, size + 0x7FFFFF, size)
    return np.where(np.isnan(values), 0xFF, np.minimum(size >> 23, 0xFE if saturates else 0xFF))
