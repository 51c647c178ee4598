"""Floating-point arithmetic. A rounding is always named, or ptxas may fuse two operations."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from strategies.expressions.datatypes import (
    BF16,
    BF16X2,
    F16,
    F16X2,
    F32,
    F64,
    FLOATS,
    PRED,
    Float,
    Pair,
    lane_of,
)
from strategies.expressions.exact import (
    MODES,
    Exact,
    final_result,
    flushed,
    product,
    quotient,
    root,
    sign_of,
    total,
)
from strategies.expressions.operation import Operation, Rows, Value, by_lane, group, op

FTZ = ("", ".ftz")


def on_flushed_lanes(t: Float | Pair, modifiers: str, value: Value) -> Value:
    """`value` on each lane of the sources, which `.ftz` flushes first."""

    def on_flushed(*sources: float) -> object:
        return value(*(flushed(each, lane_of(t)) for each in sources))

    return by_lane(t, on_flushed if ".ftz" in modifiers else value)


def _rounding(
    name: str, count: int, exact: Callable[..., Exact], t: Float | Pair, mode: str, modifiers: str
) -> Operation:
    def value(*sources: float) -> float | None:
        return final_result(exact(*sources), lane_of(t), mode, modifiers)

    return op(
        f"{name}.{mode}{modifiers}.{t}", [t] * count, t, on_flushed_lanes(t, modifiers, value)
    )


@group("bf16 arithmetic", [BF16, BF16X2], ["rn"], [""], since=90)
@group("half", [F16, F16X2], ["rn"], ["", ".ftz", ".sat", ".ftz.sat"])
@group("float", [F64], MODES, [""])
@group("float", [F32], MODES, ["", ".ftz", ".sat", ".ftz.sat"])
def _arithmetic(t: Float | Pair, mode: str, modifiers: str) -> Rows:
    how = t, mode, modifiers
    yield _rounding("add", 2, lambda a, b: total(a, b, mode), *how)
    yield _rounding("sub", 2, lambda a, b: total(a, -b, mode), *how)
    yield _rounding("mul", 2, product, *how)


@group("mixed precision", [F16, BF16], MODES, ["", ".sat"], since=100)
def _mixed(t: Float, mode: str, sat: str) -> Rows:
    def row(name: str, sources: list[Float], exact: Callable[..., Exact]) -> Operation:
        text = f"{name}.{mode}{sat}.f32.{t}"
        return op(text, sources, F32, lambda *each: final_result(exact(*each), F32, mode, sat))

    yield row("add", [t, F32], lambda a, c: total(a, c, mode))
    yield row("sub", [t, F32], lambda a, c: total(a, -c, mode))
    yield row("fma", [t, t, F32], lambda a, b, c: total(product(a, b), c, mode))


@group("half", [BF16, BF16X2], ["rn"], ["", ".relu"])
@group("half", [F16, F16X2], ["rn"], ["", ".ftz", ".sat", ".ftz.sat", ".relu", ".ftz.relu"])
@group("float", [F64], MODES, [""])
@group("float", [F32], MODES, ["", ".ftz", ".sat", ".ftz.sat"])
def _fused(t: Float | Pair, mode: str, modifiers: str) -> Rows:
    yield _rounding("fma", 3, lambda a, b, c: total(product(a, b), c, mode), t, mode, modifiers)


@group("double division", [F64], MODES, [""])
@group("float division", [F32], MODES, FTZ)
def _division(t: Float, mode: str, ftz: str) -> Rows:
    yield _rounding("div", 2, quotient, t, mode, ftz)
    yield _rounding("rcp", 1, lambda a: quotient(1.0, a), t, mode, ftz)
    yield _rounding("sqrt", 1, root, t, mode, ftz)


@group("float order", [F32, F16, F16X2], [".ftz"])
@group("float order", FLOATS, [""])
def _signs(t: Float | Pair, ftz: str) -> Rows:
    yield op(f"abs{ftz}.{t}", [t], t, on_flushed_lanes(t, ftz, abs))
    yield op(f"neg{ftz}.{t}", [t], t, on_flushed_lanes(t, ftz, operator.neg))


_EXTREMES = ("", ".NaN", ".xorsign.abs", ".NaN.xorsign.abs")


@group("float order", [min, max], [BF16, BF16X2], [""], _EXTREMES)
@group("float order", [min, max], [F64], [""], [""])
@group("float order", [min, max], [F32, F16, F16X2], FTZ, _EXTREMES)
def _extremes(pick: Value, t: Float | Pair, ftz: str, how: str) -> Rows:
    def value(a: float, b: float) -> float | None:
        numbers = [each for each in (a, b) if not math.isnan(each)]
        if len(numbers) < (2 if ".NaN" in how else 1):
            return math.nan
        if ".xorsign" not in how:
            return float(pick(numbers, key=lambda each: (each, sign_of(each))))
        if len(numbers) == 1:
            return None  # The sign of the NaN would show.
        return math.copysign(pick(abs(a), abs(b)), sign_of(a) * sign_of(b))

    row = op(f"{pick.__name__}{ftz}{how}.{t}", [t, t], t, on_flushed_lanes(t, ftz, value))
    yield replace(row, first_sm=86) if ".xorsign" in how else row
    if isinstance(t, Pair) and ".xorsign" not in how:  # SM90 makes one instruction of the two.
        text = f"{row.text} %t32, $a, $b; {row.text} $d, %t32, $c"
        yield op(text, [t] * 3, t, on_flushed_lanes(t, ftz, lambda *each: reduce(value, each)))


@group("float order", [F32, F64])
def _classes(t: Float) -> Rows:
    def is_subnormal(a: float) -> bool:
        return 0 < abs(a) < t.least_normal

    yield op(f"copysign.{t}", [t, t], t, lambda a, b: None if a != a else math.copysign(b, a))
    yield op(f"testp.finite.{t}", [t], PRED, math.isfinite)
    yield op(f"testp.infinite.{t}", [t], PRED, math.isinf)
    yield op(f"testp.number.{t}", [t], PRED, lambda a: not math.isnan(a))
    yield op(f"testp.notanumber.{t}", [t], PRED, math.isnan)
    yield op(f"testp.subnormal.{t}", [t], PRED, is_subnormal)
    # PTX counts the zeros as normal.
    yield op(f"testp.normal.{t}", [t], PRED, lambda a: math.isfinite(a) and not is_subnormal(a))
