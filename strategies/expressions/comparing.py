"""Comparisons and selections."""

import operator
from itertools import cycle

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
    INTEGERS,
    PRED,
    S32,
    U16,
    U32,
    Float,
    Integer,
    Pair,
    Type,
)
from strategies.expressions.exact import flushed
from strategies.expressions.floating import FTZ, on_flushed_lanes
from strategies.expressions.operation import Operation, Rows, Value, group, op

_OF_INTEGERS: dict[str, Value] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_OF_FLOATS: dict[str, Value] = _OF_INTEGERS | {
    "ne": lambda a, b: a < b or a > b,
    "equ": lambda a, b: not (a < b or a > b),
    "neu": operator.ne,
    "ltu": lambda a, b: not a >= b,
    "leu": lambda a, b: not a > b,
    "gtu": lambda a, b: not a <= b,
    "geu": lambda a, b: not a < b,
    "num": lambda a, b: a == a and b == b,
    "nan": lambda a, b: a != a or b != b,
}
_JOINS: dict[str, Value] = {".and": operator.and_, ".or": operator.or_, ".xor": operator.xor}


def _comparison(name: str, t: Type, ftz: str, to: Type, join: str = "", c: str = "$c") -> Operation:
    """`setp` if `to` is a predicate, and otherwise `set`. `join` combines the answer with `c`."""
    test = (
        on_flushed_lanes(t, ftz, _OF_FLOATS[name])
        if isinstance(t, Float | Pair)
        else _OF_INTEGERS[name]
    )

    def joined(holds: bool, other: int) -> int:
        return int(_JOINS[join](holds, other ^ (c == "!$c")) if join else holds)

    def value(a: object, b: object, other: int = 0) -> object:
        if not isinstance(t, Pair):
            answer = joined(test(a, b), other)
            return -answer if isinstance(to, Integer) else answer
        low, high = (joined(holds, other) for holds in test(a, b))
        if to == PRED:
            return low > high
        return (low, high) if isinstance(to, Pair) else 0xFFFF * (low | high << 16)

    how, sources = f"{name}{join}{ftz}", f"$a, $b, {c}" if join else "$a, $b"
    if to != PRED:
        text = f"set.{how}.{to}.{t} $d, {sources}"
    elif isinstance(t, Pair):
        text = f"setp.{how}.{t} %p|%q, {sources}; not.pred %q, %q; and.pred $d, %p, %q"
    else:
        text = f"setp.{how}.{t} $d, {sources}"
    return op(text, [t, t, PRED] if join else [t, t], to, value)


@group("bf16 arithmetic", [BF16X2], [""], [(BF16X2, U32)], since=90)
@group("bf16 arithmetic", [BF16], [""], [(U16, S32)], since=90)
@group("half comparison", [F16X2], FTZ, [(F16X2, U32)])
@group("half comparison", [F16], FTZ, [(F16, U16, S32)])
@group("float comparison", [F64], [""], [(U32, F32, S32, F16)])
@group("float comparison", [F32], FTZ, [(F32, U32, S32, F16)])
@group("integer comparison", INTEGERS, [""], [(U32, F32, S32, F16)])
def _comparisons(t: Type, ftz: str, results: tuple[Type, ...]) -> Rows:
    """Each comparison, with the other choices taken in turn: all would be thousands of rows."""
    joins = cycle([(join, c) for c in ("$c", "!$c") for join in _JOINS])
    sets = cycle([(to, join) for join in ("", *_JOINS) for to in results])
    for name in _OF_INTEGERS if isinstance(t, Integer) else _OF_FLOATS:
        yield _comparison(name, t, ftz, PRED)
        yield _comparison(name, t, ftz, PRED, *next(joins))
        yield _comparison(name, t, ftz, *next(sets))


@group("selection", [S32, B64, F32, F64], _JOINS)
def _complements(t: Type, join: str) -> Rows:
    """The second result of `setp`."""
    text = f"setp.eq{join}.{t} %p|$d, $a, $b, $c"
    yield op(text, [t, t, PRED], PRED, lambda a, b, c: _JOINS[join](a != b, c))


@group("selection", [B32, B64, B16, F32, F64])
def _selections(t: Type) -> Rows:
    def by_sign(a: object, b: object, c: float) -> object:
        return a if c >= 0 else b

    yield op(f"selp.{t}", [t, t, PRED], t, lambda a, b, c: a if c else b)
    yield op(f"slct.{t}.s32", [t, t, S32], t, by_sign)
    yield op(f"slct.{t}.f32", [t, t, F32], t, by_sign)
    yield op(f"slct.ftz.{t}.f32", [t, t, F32], t, lambda a, b, c: by_sign(a, b, flushed(c, F32)))
