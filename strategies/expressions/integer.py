"""Integer arithmetic."""

import operator

from strategies.expressions.datatypes import (
    B32,
    INTEGERS,
    S16,
    S32,
    S64,
    TYPES,
    U16,
    U32,
    U64,
    Integer,
    extended,
)
from strategies.expressions.operation import Operation, Rows, Value, group, op


@group("integer", INTEGERS)
def _arithmetic(t: Integer) -> Rows:
    yield op(f"add.{t}", [t, t], t, operator.add)
    yield op(f"sub.{t}", [t, t], t, operator.sub)
    yield op(f"mul.lo.{t}", [t, t], t, operator.mul)
    yield op(f"mul.hi.{t}", [t, t], t, lambda a, b: a * b >> t.bits)
    yield op(f"mad.lo.{t}", [t, t, t], t, lambda a, b, c: a * b + c)
    yield op(f"mad.hi.{t}", [t, t, t], t, lambda a, b, c: (a * b >> t.bits) + c)
    yield op(f"sad.{t}", [t, t, t], t, lambda a, b, c: abs(a - b) + c)
    yield op(f"min.{t}", [t, t], t, min)
    yield op(f"max.{t}", [t, t], t, max)
    if t.signed:
        # The least s16 overflows, and ptxas may go on with the 32-bit result.
        yield op(f"abs.{t}", [t], t, lambda a: None if (t.bits, a) == (16, -(2**15)) else abs(a))
        yield op(f"neg.{t}", [t], t, operator.neg)
    if t.bits < 64:
        wide = TYPES[f"{t.name[0]}{2 * t.bits}"]
        yield op(f"mul.wide.{t}", [t, t], wide, operator.mul)
        yield op(f"mad.wide.{t}", [t, t, wide], wide, lambda a, b, c: a * b + c)


@group("integer", [U32, S32])
def _of_24_bits(t: Integer) -> Rows:
    def times(a: int, b: int) -> int:
        return extended(a, 24, t.signed) * extended(b, 24, t.signed)

    yield op(f"mul24.lo.{t}", [t, t], t, times)
    yield op(f"mul24.hi.{t}", [t, t], t, lambda a, b: times(a, b) >> 16)
    yield op(f"mad24.lo.{t}", [t] * 3, t, lambda a, b, c: times(a, b) + c)
    yield op(f"mad24.hi.{t}", [t] * 3, t, lambda a, b, c: (times(a, b) >> 16) + c)
    if t.signed:
        yield op("mad24.hi.sat.s32", [t] * 3, t, lambda a, b, c: t.clamp((times(a, b) >> 16) + c))


@group("integer", [S32])
def _saturating(t: Integer) -> Rows:
    yield op("add.sat.s32", [t, t], t, lambda a, b: t.clamp(a + b))
    yield op("sub.sat.s32", [t, t], t, lambda a, b: t.clamp(a - b))
    yield op("mad.hi.sat.s32", [t, t, t], t, lambda a, b, c: t.clamp((a * b >> 32) + c))


@group("integer", [U32, S32], [U32, S32])
def _dot_products(s: Integer, t: Integer) -> Rows:
    def dot(a: int, b: int, bits: int) -> int:
        return sum(
            extended(a >> bits * at, bits, s.signed) * extended(b >> 8 * at, 8, t.signed)
            for at in range(32 // bits)
        )

    yield op(f"dp4a.{s}.{t}", [s, t, U32], U32, lambda a, b, c: dot(a, b, 8) + c)
    yield op(f"dp2a.lo.{s}.{t}", [s, t, U32], U32, lambda a, b, c: dot(a, b, 16) + c)
    yield op(f"dp2a.hi.{s}.{t}", [s, t, U32], U32, lambda a, b, c: dot(a, b >> 16, 16) + c)


@group("carry", [U32, S32, U64, S64])
def _carry_chains(t: Integer) -> Rows:
    """Only the top word of a chain is kept, and all the others reach it through their carries."""

    def carry(*terms: int) -> int:
        return sum(term % (1 << t.bits) for term in terms) >> t.bits

    def borrow(a: int, b: int, owed: int = 0) -> bool:
        return a % (1 << t.bits) < b % (1 << t.bits) + owed

    def high(a: int, b: int) -> int:
        return a * b >> t.bits

    low = f"%t{t.bits}"
    add, sub = f"add.cc.{t} {low}, $a, $b", f"sub.cc.{t} {low}, $a, $b"
    mad = f"mad.lo.cc.{t} {low}, $a, $b, $c"
    for text, value in {
        f"{add}; addc.{t} $d, $c, $e": lambda a, b, c, e: c + e + carry(a, b),
        f"{sub}; subc.{t} $d, $c, $e": lambda a, b, c, e: c - e - borrow(a, b),
        f"{add}; addc.cc.{t} {low}, $c, $e; addc.{t} $d, {low}, $a": (
            lambda a, b, c, e: c + e + carry(a, b) + a + carry(c, e, carry(a, b))
        ),
        f"{sub}; subc.cc.{t} {low}, $c, $e; subc.{t} $d, {low}, $a": (
            lambda a, b, c, e: c - e - borrow(a, b) - a - borrow(c, e, borrow(a, b))
        ),
        f"{mad}; madc.hi.{t} $d, $a, $b, $e": lambda a, b, c, e: high(a, b) + e + carry(a * b, c),
        f"mad.hi.cc.{t} {low}, $a, $b, $c; madc.lo.{t} $d, $a, $b, $e": (
            lambda a, b, c, e: a * b + e + carry(high(a, b), c)
        ),
        f"{mad}; madc.hi.cc.{t} {low}, $a, $b, $e; addc.{t} $d, $c, 0": (
            lambda a, b, c, e: c + carry(high(a, b), e, carry(a * b, c))
        ),
    }.items():
        yield op(text, [t] * 4, t, value)


@group("integer division", INTEGERS)
def _division(t: Integer) -> Rows:
    def divide(a: int, b: int) -> int | None:
        """None for a zero divisor, and for the one quotient that does not fit."""
        if b == 0 or (b == -1 and t.clamp(-a) != -a):
            return None
        return abs(a) // abs(b) * (-1 if a * b < 0 else 1)

    def remainder(a: int, b: int) -> int | None:
        return None if (times := divide(a, b)) is None else a - times * b

    yield op(f"div.{t}", [t, t], t, divide)
    yield op(f"rem.{t}", [t, t], t, remainder)


@group("packed integer", [U16, S16], [min, max], since=90)
def _packed(t: Integer, pick: Value) -> Rows:
    """ptxas fuses the longer ones into one instruction."""

    def row(text: str, count: int, value: Value) -> Operation:
        def on_halves(*words: int) -> int:
            low, high = (t.encode(value(*(t.decode(w >> at) for w in words))) for at in (0, 16))
            return high << 16 | low

        return op(text, [B32] * count, B32, on_halves)

    extreme = f"{pick.__name__}.{t}x2"
    added = f"add.{t}x2 %t32, $a, $b; {extreme} $d, %t32, $c"
    yield row(extreme, 2, pick)
    yield row(f"{extreme} %t32, $a, $b; {extreme} $d, %t32, $c", 3, pick)
    yield row(added, 3, lambda a, b, c: pick(t.decode(a + b), c))
    if pick is min:
        yield row(f"add.{t}x2", 2, operator.add)
    if t.signed:
        yield row(f"{pick.__name__}.relu.s16x2", 2, lambda a, b: max(pick(a, b), 0))
        yield op(f"{pick.__name__}.relu.s32", [S32, S32], S32, lambda a, b: max(pick(a, b), 0))
