"""Logic, shifts and bit fields."""

import operator
from collections.abc import Callable

from strategies.expressions.datatypes import (
    AMOUNT,
    B16,
    B32,
    B64,
    INTEGERS,
    PRED,
    S32,
    S64,
    U32,
    U64,
    Integer,
    Type,
    extended,
)
from strategies.expressions.operation import Rows, group, op


@group("logic", [B32, B64, B16, PRED])
def _logic(t: Type) -> Rows:
    yield op(f"and.{t}", [t, t], t, operator.and_)
    yield op(f"or.{t}", [t, t], t, operator.or_)
    yield op(f"xor.{t}", [t, t], t, operator.xor)
    yield op(f"not.{t}", [t], t, operator.invert)
    if t != PRED:
        yield op(f"cnot.{t}", [t], t, operator.not_)


# Not 0xC0: ptxas 13.0 can crash when it compares such a mask by an immediate with zero.
@group("logic", [0x96, 0xE8, 0xCA, 0x80, 0xFE, 0x01, 0x1B, 0x2D, 0x47, 0x78, 0xB4, 0xD2, 0, 0xFF])
def _lop3(table: int) -> Rows:
    def look_up(a: int, b: int, c: int) -> int:
        rows = (row for row in range(8) if table >> row & 1)
        return sum((a if r & 4 else ~a) & (b if r & 2 else ~b) & (c if r & 1 else ~c) for r in rows)

    yield op(f"lop3.b32 $d, $a, $b, $c, {table:#x}", [B32] * 3, B32, look_up)


@group("bits", INTEGERS)
def _shifts(t: Integer) -> Rows:
    yield op(f"shr.{t}", [t, AMOUNT], t, operator.rshift)
    if not t.signed:
        yield op(f"shl.{t.kind}", [t, AMOUNT], t, lambda a, n: a << min(n, t.bits))


@group("bits", ["clamp", "wrap"])
def _with_a_limit(mode: str) -> Rows:
    def limit(amount: int) -> int:
        return min(amount, 32) if mode == "clamp" else amount & 31

    funnel = [B32, B32, AMOUNT]
    yield op(f"shf.l.{mode}.b32", funnel, B32, lambda a, b, n: (b << 32 | a) << limit(n) >> 32)
    yield op(f"shf.r.{mode}.b32", funnel, B32, lambda a, b, n: (b << 32 | a) >> limit(n))
    yield op(f"bmsk.{mode}.b32", [AMOUNT] * 2, B32, lambda at, n: (1 << limit(n)) - 1 << limit(at))
    yield op(f"szext.{mode}.u32", [U32, AMOUNT], U32, lambda a, n: extended(a, limit(n), False))
    yield op(f"szext.{mode}.s32", [S32, AMOUNT], S32, lambda a, n: extended(a, limit(n), True))


@group("bits", [U32, S32, U64, S64])
def _fields(t: Integer) -> Rows:
    def find(a: int) -> int:
        return (~a if a < 0 else a).bit_length() - 1

    # PTX restricts a field's place and length to 0..255.
    def extract(a: int, at: int, length: int) -> int | None:
        return None if max(at, length) > 255 else extended(a >> at, length, t.signed)

    def insert(a: int, b: int, at: int, length: int) -> int | None:
        return None if max(at, length) > 255 else b ^ (b ^ a << at) & (1 << length) - 1 << at

    yield op(f"bfind.{t}", [t], U32, find)
    yield op(f"bfind.shiftamt.{t}", [t], U32, lambda a: -1 if find(a) < 0 else t.bits - 1 - find(a))
    yield op(f"bfe.{t}", [t, AMOUNT, AMOUNT], t, extract)
    if not t.signed:
        yield op(f"bfi.{t.kind}", [t, t, AMOUNT, AMOUNT], t, insert)
        yield op(f"popc.{t.kind}", [t], U32, int.bit_count)
        yield op(f"clz.{t.kind}", [t], U32, lambda a: t.bits - a.bit_length())
        yield op(f"brev.{t.kind}", [t], t, lambda a: int(f"{a:0{t.bits}b}"[::-1], 2))


# From the selector and a byte's place in the result, to its place among the sources.
_PERMUTATIONS: dict[str, Callable[[int, int], int]] = {
    "": lambda c, at: c >> 4 * at & 15,
    ".f4e": lambda c, at: (c & 3) + at,
    ".b4e": lambda c, at: (c & 3) - at & 7,
    ".rc8": lambda c, at: c & 3,
    ".ecl": lambda c, at: max(c & 3, at),
    ".ecr": lambda c, at: min(c & 3, at),
    ".rc16": lambda c, at: 2 * (c & 1) + (at & 1),
}


@group("bits", _PERMUTATIONS)
def _permutations(mode: str) -> Rows:
    def permute(a: int, b: int, c: int) -> int:
        plain = (b << 32 | a).to_bytes(8, "little")
        and_signs = plain + bytes(255 * (byte >> 7) for byte in plain)
        return sum(and_signs[_PERMUTATIONS[mode](c, at)] << 8 * at for at in range(4))

    yield op(f"prmt.b32{mode}", [B32] * 3, B32, permute)
