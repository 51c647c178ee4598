"""Reading one operand from its text."""

import re
from decimal import Decimal
from functools import lru_cache
from itertools import compress

from encoder.errors import EncodingError
from encoder.operands import (
    PT,
    RZ,
    UP,
    UR,
    ZERO,
    Address,
    CachePolicy,
    Constant,
    FloatBits,
    Label,
    MatrixDescriptors,
    Named,
    Operand,
    P,
    R,
    Scoreboards,
    WideAddress,
)

LABEL = r"[A-Za-z_.$][\w.$]*"

_NUMBER = r"(?:0X[0-9A-F]+|\d{1,30})"
_INDEX = r"(Z|\d{1,9})"
_OFFSET = rf"((?:\+-|\+|-){_NUMBER})?"
_HEX = re.compile(r"[-+]?0X[0-9A-F]+")
_DECIMAL = re.compile(r"[-+]?(?:(?:\d{1,400}(?:\.\d*)?|\.\d+)(?:E[-+]?\d{1,4})?|INF|QNAN)")
_FLOAT_BITS = re.compile(r"0H[0-9A-F]{4}|0F[0-9A-F]{8}|0D[0-9A-F]{16}")
_PREDICATE = re.compile(r"(!?)(U?)P(T|\d{1,9})")
_NAMED = re.compile(r"SR_[\w.]+|SRZ|SB\d+")
_SELECTOR = r"(?:\.(\w{1,12}))?"
_REGISTER = re.compile(rf"([-~]?)(\|?)(U?R){_INDEX}{_SELECTOR}\2{_SELECTOR}")
_CONSTANT = re.compile(
    rf"([-~]?)(\|?)C\[({_NUMBER})\]\[(?:(U?)R{_INDEX}{_OFFSET}|(-?{_NUMBER}))\]{_SELECTOR}\2"
)
_ADDRESS = re.compile(
    rf"\[(?:(?:R{_INDEX}(?:\.X(\d\d?)|\.(?:64|U32)(?=\+UR))?(?:\+UR{_INDEX})?|UR{_INDEX}){_OFFSET}"
    rf"|(-?{_NUMBER}))\]"
)
_WIDE = re.compile(rf"(?:DESC(?:\[UR{_INDEX}\]|\(UR{_INDEX}\)))?\[R{_INDEX}\.64{_OFFSET}\]")
_POLICY = re.compile(rf"DESC\[UR{_INDEX}\]")
_DESCRIPTORS = re.compile(rf"GDESC\[UR{_INDEX}\](\.NEGA)?(\.NEGB)?(\.TNSPA)?(\.TNSPB)?")
_SCOREBOARDS = re.compile(r"\{\d(?:,\d)*\}")
_LABEL = re.compile(rf"`\(\s*({LABEL})\s*\)|({LABEL})")


def _integer(text: str | None) -> int:
    if not text:
        return 0
    return int(text.removeprefix("+"), 16 if "X" in text else 10)


def _index(text: str, file: str = "R") -> int:
    if text == "Z":
        return ZERO
    if int(text) >= ZERO:
        last = f"{file}{254 if file == 'R' else 62}"
        raise EncodingError(f"register {file}{text} is outside {file}0..{last} and {file}Z")
    return int(text)


@lru_cache(maxsize=1 << 13)
def parse_operand(written: str) -> Operand:
    """The operand that some text spells.

    Hexadecimal becomes an int and decimal a Decimal, since only a slot knows what it means.
    """
    text = "".join(written.upper().split())
    if _HEX.fullmatch(text):
        return int(text, 16)
    if ".64" in text and (match := _WIDE.fullmatch(text)):
        shown, hidden, base, offset = match.groups()
        descriptor = UR(_index(shown or hidden, "UR")) if shown or hidden else None
        return WideAddress(R(_index(base)), _integer(offset), descriptor, bool(hidden))
    if match := _ADDRESS.fullmatch(text):
        base, scale, added, alone, offset, absolute = match.groups()
        uniform = UR(_index(added or alone, "UR")) if added or alone else None
        start = R(_index(base or "Z")), _integer(offset or absolute)
        return Address(*start, int(scale or 1), uniform, is_narrow=".U32" in text)
    if match := _REGISTER.fullmatch(text):
        sign, bars, file, index, inner, outer = match.groups()
        if not (inner and outer):
            selector = inner or outer or ""
            return (R if file == "R" else UR)(_index(index, file), sign, bool(bars), selector)
    if match := _CONSTANT.fullmatch(text):
        sign, bars, bank, prefix, base, offset, absolute, selector = match.groups()
        indexed = (
            RZ if base in (None, "Z") else UR(_index(base, "UR")) if prefix else R(_index(base))
        )
        place = _integer(bank), _integer(offset or absolute)
        return Constant(*place, sign, bool(bars), indexed, selector or "")
    if match := _PREDICATE.fullmatch(text):
        negated, prefix, index = match.groups()
        if index != "T" and int(index) > 6:
            raise EncodingError(f"predicate P{index} is outside P0..P6 and PT")
        return (UP if prefix else P)(PT.index if index == "T" else int(index), bool(negated))
    number = written.strip().upper().removesuffix(".H0").rstrip()  # F2FP's scales are printed so.
    if _DECIMAL.fullmatch(number):
        return Decimal(number.replace("QNAN", "NAN"))
    if _FLOAT_BITS.fullmatch(number):
        return FloatBits(int(number[2:], 16), 4 * len(number[2:]))
    if match := _POLICY.fullmatch(text):
        return CachePolicy(UR(_index(match[1], "UR")))
    if match := _DESCRIPTORS.fullmatch(text):
        options = compress(MatrixDescriptors.OPTIONS, match.groups()[1:])
        return MatrixDescriptors(UR(_index(match[1], "UR")), (*options,))
    if _NAMED.fullmatch(text):
        return Named(text)
    if _SCOREBOARDS.fullmatch(text):
        return Scoreboards(tuple(sorted({*map(int, text[1:-1].split(","))}, reverse=True)))
    if match := _LABEL.fullmatch(written.strip()):
        return Label(match[1] or match[2])
    if text.startswith(("32@LO(", "32@HI(")):
        raise EncodingError(
            f"{written.strip()!r} is an address that the driver fills in, which text cannot hold; "
            "give the cubin itself"
        )
    raise EncodingError(f"cannot read the operand {written.strip()!r}")
