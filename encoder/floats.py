"""Floating-point literals, converted exactly or not at all."""

import math
import struct
from decimal import Context, Decimal

from encoder.errors import EncodingError
from encoder.operands import FloatBits

_FORMATS = {16: ("<e", "<H"), 32: ("<f", "<I"), 64: ("<d", "<Q")}
# nvdisasm prints every quiet NaN as QNAN. These are the patterns that the bare word stands for.
_QUIET_NAN = {16: 0x7E00, 32: 0x7FC00000, 64: 0x7FF8000000000000}


def to_float(pattern: FloatBits) -> float:
    as_float, as_integer = _FORMATS[pattern.width]
    return float(struct.unpack(as_float, struct.pack(as_integer, pattern.value))[0])


def to_bits(literal: Decimal | float, width: int) -> FloatBits:
    """The float that `literal` names.

    A decimal names the float that prints as it does, to as many digits as were written. So `0.1`
    and nvdisasm's `0.10000000149011611938` name one binary32, while `16777217` and `1e-50` name
    none.
    """
    number = Decimal(repr(literal)) if isinstance(literal, float) else literal
    if number.is_nan():
        return FloatBits(_QUIET_NAN[width] | number.is_signed() << width - 1, width)
    as_float, as_integer = _FORMATS[width]
    try:
        pattern = FloatBits(
            struct.unpack(as_integer, struct.pack(as_float, float(number)))[0], width
        )
        overflows = math.isinf(to_float(pattern)) and number.is_finite()
    except OverflowError:
        overflows = True
    if overflows:
        raise EncodingError(f"{literal} is beyond the range of binary{width}; write +INF or -INF")
    nearest = Decimal(to_float(pattern))
    digits = len("".join(map(str, number.as_tuple().digits)).rstrip("0")) or 1
    if not number.is_finite() or to_float(pattern) == literal:
        return pattern
    # An integer is exact to its last digit, zero or not.
    if number.as_tuple().exponent == 0 or Context(prec=digits).plus(nearest) != number:
        raise EncodingError(
            f"{literal} is not a binary{width} value; the nearest is {show_float(pattern)}"
        )
    return pattern


def show_float(pattern: FloatBits) -> str:
    """A float as nvdisasm prints it, except that a NaN with a payload is given by its bits."""
    value = to_float(pattern)
    sign = "-" if pattern.value >> pattern.width - 1 else "+"
    if math.isnan(value):
        bare = pattern.value & ~(1 << pattern.width - 1) == _QUIET_NAN[pattern.width]
        return f"{sign}QNAN" if bare else str(pattern)
    if math.isinf(value):
        return f"{sign}INF"
    if value == 0:
        return "-0.0" if sign == "-" else "0"
    return f"{value:.20e}" if abs(value) >= 1e9 else f"{value:.20g}"
