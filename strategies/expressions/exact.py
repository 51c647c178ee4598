"""IEEE 754 arithmetic from rational numbers, rounded once."""

import math
from fractions import Fraction

from strategies.expressions.datatypes import Float

MODES = ("rn", "rz", "rm", "rp")
Exact = Fraction | float
"""A result before rounding. Zeros, infinities and NaN are floats, which have them."""


def to_integer(numerator: int, denominator: int, mode: str) -> int:
    below, rest = divmod(numerator, denominator)
    if mode == "rn":
        return below + (2 * rest + (below & 1) > denominator)
    return below + (rest > 0 and (mode == "rp" or (mode == "rz" and below < 0)))


def rounded(value: Exact, to: Float, mode: str) -> float:
    if isinstance(value, float) and not math.isfinite(value):
        return value
    top, bottom = value.as_integer_ratio()
    if not top:
        return float(value)
    exponent = top.bit_length() - bottom.bit_length()
    exponent -= abs(top) << max(-exponent, 0) < bottom << max(exponent, 0)
    last_place = max(exponent, 1 - to.max_exponent) - to.precision + 1
    units = to_integer(top << max(-last_place, 0), bottom << max(last_place, 0), mode)
    sign, outward = (-1, "rm") if top < 0 else (1, "rp")
    if units.bit_length() + last_place > to.max_exponent + 1:
        return sign * (math.inf if mode in ("rn", outward) else to.largest)
    return math.copysign(math.ldexp(units, last_place), sign)


def sign_of(value: float) -> float:
    return math.copysign(1, value)


def _is_ordinary(value: float) -> bool:
    return value != 0 and math.isfinite(value)


def _unit_or_special(value: float) -> float:
    """An ordinary number as 1 or -1. Beside a zero, an infinity or a NaN only its sign matters."""
    return sign_of(value) if _is_ordinary(value) else value


def product(a: float, b: float) -> Exact:
    if _is_ordinary(a) and _is_ordinary(b):
        return Fraction(a) * Fraction(b)
    return a * b


def total(a: Exact, b: float, mode: str) -> Exact:
    if isinstance(a, float) and not math.isfinite(a):
        return a + b
    if not math.isfinite(b):
        return b
    if a == 0 == b and sign_of(float(a)) == sign_of(b):
        return b
    return Fraction(a) + Fraction(b) or (-0.0 if mode == "rm" else 0.0)


def quotient(a: float, b: float) -> Exact:
    if _is_ordinary(a) and _is_ordinary(b):
        return Fraction(a) / Fraction(b)
    return _unit_or_special(a) * (1 / _unit_or_special(b) if b else math.copysign(math.inf, b))


def root(a: float) -> Exact:
    """The square root or, if that is irrational, a number so near that it rounds the same way."""
    if a < 0:
        return math.nan
    if not _is_ordinary(a):
        return a
    top, bottom = a.as_integer_ratio()
    square = top * bottom << 128
    below = math.isqrt(square)
    return Fraction(2 * below + (below * below != square), bottom << 65)


def flushed(value: float, of: Float) -> float:
    return math.copysign(0, value) if abs(value) < of.least_normal else value


def final_result(value: Exact, to: Float, mode: str, modifiers: str) -> float | None:
    """Rounded, and then flushed or clamped as the modifiers ask."""
    result, asked = rounded(value, to, mode), modifiers.split(".")
    if "ftz" in asked:
        if abs(result) == to.least_normal and -to.least_normal < value < to.least_normal:
            return None  # PTX does not say whether a result is judged before it is rounded.
        result = flushed(result, to)
    if "sat" in asked:
        result = min(result, 1.0) if result > 0 else 0.0
    if "relu" in asked and result <= 0:
        result = 0.0
    if "satfinite" in asked and math.isinf(result):
        result = math.copysign(to.largest, result)
    return result
