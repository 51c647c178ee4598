"""Conversions, packing and casts. There is no tf32, since PTX leaves its layout open."""

import math

from strategies.expressions.datatypes import (
    B16,
    B32,
    B64,
    BF16,
    BF16X2,
    F16,
    F16X2,
    F32,
    F64,
    FLOATS,
    INTEGERS,
    S8,
    S16,
    S32,
    TYPES,
    U8,
    U16,
    U32,
    Float,
    Integer,
    Pair,
    Type,
)
from strategies.expressions.exact import MODES, final_result, flushed, to_integer
from strategies.expressions.floating import FTZ
from strategies.expressions.operation import Rows, group, op

_INTEGERS = (*INTEGERS, U8, S8)
_FLOATS = (F32, F64, F16)


@group("integer conversion", _INTEGERS, _INTEGERS)
def _between_integers(to: Integer, of: Integer) -> Rows:
    if to.bits != of.bits:
        yield op(f"cvt.{to}.{of}", [of], to, int)
    if any(to.clamp(end) != end for end in (of.clamp(-math.inf), of.clamp(math.inf))):
        yield op(f"cvt.sat.{to}.{of}", [of], to, to.clamp)


@group("integer conversion", [U8, S8, U16, S16])
def _in_wider_registers(t: Integer) -> Rows:
    """Narrow types in 32-bit registers: a source is chopped, and a result is extended."""
    yield op(f"cvt.s32.{t} $d, $a", [B32], S32, t.decode)
    yield op(f"cvt.{t}.s32 $d, $a", [S32], B32, t.decode)
    yield op(f"cvt.sat.{t}.s32 $d, $a", [S32], B32, t.clamp)


@group("integer to float", _FLOATS, [S32, U8], ["rn"], [".sat"])
@group("integer to float", _FLOATS, _INTEGERS, MODES, [""])
def _from_integer(to: Float, of: Integer, mode: str, sat: str) -> Rows:
    yield op(f"cvt.{mode}{sat}.{to}.{of}", [of], to, lambda a: final_result(a, to, mode, sat))


def _source(a: float, of: Float, modifiers: str) -> float:
    """A conversion's source, which `.ftz` flushes only if it is an f32."""
    return flushed(a, of) if of == F32 and ".ftz" in modifiers else a


def _whole(a: float, mode: str) -> float:
    return math.copysign(to_integer(*a.as_integer_ratio(), mode), a) if math.isfinite(a) else a


@group("float to integer", [S32, U8], _FLOATS, ["rz"], [".sat"])
@group("float to integer", _INTEGERS, [F32], MODES, [".ftz"])
@group("float to integer", _INTEGERS, _FLOATS, MODES, [""])
def _to_integer(to: Integer, of: Float, mode: str, modifiers: str) -> Rows:
    def value(a: float) -> int:
        if math.isnan(a):
            return 1 << to.bits - 1 if 64 in (to.bits, of.bits) else 0
        return to.clamp(_whole(_source(a, of, modifiers), mode))

    yield op(f"cvt.{mode}i{modifiers}.{to}.{of}", [of], to, value)


@group("float conversion", [F32], [BF16], [""], [""])
@group("float conversion", _FLOATS, _FLOATS, FTZ, ["", ".sat"])
def _between_floats(to: Float, of: Float, ftz: str, sat: str) -> Rows:
    def convert(rounding: str) -> Rows:
        def value(a: float) -> float | None:
            if ftz and to == F16 and rounding in (".rm", ".rp") and 0 < abs(a) < of.least_normal:
                return None  # ptxas drops this .ftz, which the ISA's wording would have it keep.
            a, mode = _source(a, of, ftz), rounding[1:3]
            exact = _whole(a, mode) if rounding.endswith("i") else a
            return final_result(exact, to, mode or "rn", ftz + sat if to == F32 else sat)

        yield op(f"cvt{rounding}{ftz}{sat}.{to}.{of}", [of], to, value)

    if ftz and F32 not in (to, of):
        return
    if to.bits >= of.bits:
        yield from convert("")
    if to.bits <= of.bits:
        for mode in MODES:
            yield from convert(f".{mode}i" if to == of else f".{mode}")


@group("packing", [F16X2, BF16X2], ["rn", "rz"], ["", ".relu", ".satfinite", ".relu.satfinite"])
def _to_halves(to: Pair, mode: str, modifiers: str) -> Rows:
    def half(a: float) -> float | None:
        return final_result(a, to.lane, mode, modifiers)

    yield op(f"cvt.{mode}{modifiers}.{to}.f32", [F32, F32], to, lambda a, b: (half(b), half(a)))
    if modifiers or to.lane != F16:
        yield op(f"cvt.{mode}{modifiers}.{to.lane}.f32", [F32], to.lane, half)


@group("packing", "us", [16, 8, 4, 2])
def _to_small_integers(sign: str, bits: int) -> Rows:
    t = Integer(f"{sign}{bits}", bits, sign == "s")

    def pack(a: int, b: int, c: int = 0) -> int:
        return (c << bits | t.encode(t.clamp(a))) << bits | t.encode(t.clamp(b))

    if bits == 16:
        yield op(f"cvt.pack.sat.{t}.s32", [S32, S32], U32, pack)
    else:
        yield op(f"cvt.pack.sat.{t}.s32.b32", [S32, S32, B32], U32, pack)


@group("packing", [(B32, B16), (B64, B32), (F16X2, F16), (BF16X2, BF16)])
def _halves(types: tuple[Type, Type]) -> Rows:
    whole, half = types

    def join(a: object, b: object) -> object:
        return whole.decode(half.encode(a) | half.encode(b) << half.bits)

    def split(a: object, shift: int) -> object:
        return half.decode(whole.encode(a) >> shift & (1 << half.bits) - 1)

    move, other = f"mov.b{whole.bits}", f"%t{half.bits}"
    yield op(f"{move} $d, {{$a, $b}}", [half, half], whole, join)
    yield op(f"{move} {{$d, {other}}}, $a", [whole], half, lambda a: split(a, 0))
    yield op(f"{move} {{{other}, $d}}, $a", [whole], half, lambda a: split(a, half.bits))


@group("packing", FLOATS)
def _casts(t: Type) -> Rows:
    def bits_of(a: float | tuple[float, float]) -> int | None:
        """None for a NaN, whose bits PTX leaves open."""
        lanes = a if isinstance(a, tuple) else (a,)
        return None if any(map(math.isnan, lanes)) else t.encode(a)

    raw = TYPES[f"b{t.bits}"]
    yield op(f"mov.{raw}", [t], raw, bits_of)
    yield op(f"mov.{raw}", [raw], t, t.decode)
