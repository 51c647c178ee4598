"""C's `printf`, as a kernel has it."""

import math
import re
import struct
from collections.abc import Callable
from fractions import Fraction

_CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d+)?(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?(.?)", re.DOTALL)
_BITS = {b"hh": 8, b"h": 16, None: 32}
MAX_WIDTH = 2**16


class TooWide(ValueError):
    """A field that would take more than MAX_WIDTH characters."""


def formatted(
    template: bytes, take: Callable[[int], int], string_at: Callable[[int, int | None], bytes]
) -> bytes:
    """`take` gives the next argument of so many bytes, and `string_at` one of at most so many."""

    def number(text: bytes | None) -> int | None:
        value = (
            _signed(take(4), 32) if text == b"*" else None if text is None else int(text[:9] or 0)
        )
        if value and abs(value) > MAX_WIDTH:
            raise TooWide(f"printf is given a field of over {MAX_WIDTH} characters")
        return value

    def converted(match: re.Match[bytes]) -> bytes:
        flags, length, kind = match[1].decode(), match[4], match[5].decode("latin-1")
        if not kind or kind not in "diuoxXcspfFeEgGaA":
            return b"%" if kind == "%" else match[0]
        width, precision = number(match[2]) or 0, number(match[3])
        precision = None if precision is None or precision < 0 else precision
        prefix, pads_with_zeros = "", False
        if kind == "s":
            body = string_at(address, precision) if (address := take(8)) else b"(null)"
        elif kind == "c":
            body = bytes([take(4) % 256])
        elif kind == "p":
            body = (hex(address) if (address := take(8)) else "(nil)").encode()
        elif kind in "diuoxX":
            bits = _BITS.get(length, 64)
            prefix, digits = _integer(take(max(bits // 8, 4)), bits, kind, flags, precision)
            body, pads_with_zeros = digits.encode(), precision is None
        else:
            (value,) = struct.unpack("<d", take(8).to_bytes(8, "little"))
            prefix, digits = _float(value, kind, flags, precision)
            body, pads_with_zeros = digits.encode(), math.isfinite(value)
        if "-" in flags or width < 0:
            return (prefix.encode() + body).ljust(abs(width))
        if "0" in flags and pads_with_zeros:
            body = body.rjust(width - len(prefix), b"0")
        return (prefix.encode() + body).rjust(width)

    return _CONVERSION.sub(converted, template)


def _signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _sign(is_negative: bool, flags: str) -> str:
    return "-" if is_negative else "+" if "+" in flags else " " if " " in flags else ""


def _integer(raw: int, bits: int, kind: str, flags: str, precision: int | None) -> tuple[str, str]:
    """What comes before any padding with zeros, and the digits."""
    value = _signed(raw, bits) if kind in "di" else raw % (1 << bits)
    digits = format(abs(value), kind if kind in "oxX" else "d") if value or precision != 0 else ""
    digits = digits.zfill(precision or 0)
    if kind in "di":
        return _sign(value < 0, flags), digits
    if "#" in flags and kind == "o" and not digits.startswith("0"):
        digits = f"0{digits}"
    return f"0{kind}" if "#" in flags and kind in "xX" and value else "", digits


def _float(value: float, kind: str, flags: str, precision: int | None) -> tuple[str, str]:
    prefix, size = _sign(math.copysign(1, value) < 0, flags), abs(value)
    if kind in "aA" and math.isfinite(size):
        prefix, digits = f"{prefix}0x", _hexadecimal(size, precision, "#" in flags)
        return (prefix.upper(), digits.upper()) if kind == "A" else (prefix, digits)
    style = {"a": "f", "A": "F"}.get(kind, kind)
    return (
        prefix,
        f"%{'#' if '#' in flags else ''}.{6 if precision is None else precision}{style}" % size,
    )


def _hexadecimal(size: float, precision: int | None, keeps_point: bool) -> str:
    mantissa, exponent = size.hex().removeprefix("0x").split("p")
    whole, fraction = mantissa.split(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    else:
        exact = Fraction(int(whole + fraction, 16), 16 ** len(fraction))
        rounded = f"{round(exact * 16**precision):0{precision + 1}x}"
        whole, fraction = rounded[0], rounded[1:]
    return f"{whole}{'.' if fraction or keeps_point else ''}{fraction}p{exponent}"
