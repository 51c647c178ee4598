"""Comparisons, and logic on predicates."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from conformance.emulator.numerics.definedness import bitwise, of_equality, of_order
from conformance.emulator.operands import row_of
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import ALL, Array, Value, either, select, spread, within
from encoder.operands import PT, UP, P

Binary = Callable[[Array, Array], Array]
_COMPARISONS: dict[str, Binary] = {
    name.upper(): getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ne", "ge")
}
_COMBINATIONS: dict[str, Binary] = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def looked_up(table: int, *sources: Array) -> Array:
    """A three-input truth table, on words or on predicates."""
    result = np.zeros_like(sources[0])
    for row in (row for row in range(8) if table >> row & 1):
        a, b, c = (
            bits if row & weight else ~bits for bits, weight in zip(sources, (4, 2, 1), strict=True)
        )
        result = result | a & b & c
    return result


def combined(step: Step, holds: Array | Value) -> Value:
    """The outcome of a comparison, joined with the predicate P as the modifiers say."""
    outcome = holds if isinstance(holds, Value) else Value(holds, step.undefined_mask)
    return bitwise(_COMBINATIONS[step.modifier("combine")], outcome, step.peek("p"))


def set_predicates(step: Step, holds: Array | Value, second: Array | Value | None = None) -> None:
    """V gets the opposite outcome, unless there is a `second`."""
    u = combined(step, holds)
    if not step.is_dropped("v"):
        opposite = holds._replace(bits=~holds.bits) if isinstance(holds, Value) else ~holds
        step.write_value("v", combined(step, opposite if second is None else second))
    step.write_value("u", u)


def compare_floats(step: Step, a: Array, b: Array) -> Array:
    comparison = step.modifier("comparison")
    unordered = np.isnan(a) | np.isnan(b)
    if ordered := _COMPARISONS.get(comparison.removesuffix("U")):
        return np.where(unordered, comparison.endswith("U"), ordered(a, b))
    return np.where(unordered, comparison in ("NAN", "T"), comparison in ("NUM", "T"))


@executes("ISETP")
def isetp(step: Step) -> None:
    comparison = step.modifier("comparison")
    if comparison in ("F", "T"):
        set_predicates(step, spread(comparison == "T", bool))
        return
    # In a 64-bit comparison, the low words decide when the high ones are equal.
    holds, words = step.peek("q") if step.has("EX") else None, step.words_in("a")
    for word in words:
        is_signed = word == words[-1] and step.modifier("type").startswith("S")
        holds = _compared(step, word, holds, is_signed=is_signed)
    set_predicates(step, holds)


def _compared(step: Step, word: int, if_equal: Value | None, *, is_signed: bool) -> Value:
    a, b, comparison = step.peek("a", word), step.peek("b", word), step.modifier("comparison")
    compare, of_equal = _COMPARISONS[comparison], of_equality(a, b)
    holds = Value(
        compare(*(each.bits.view(np.int32 if is_signed else np.uint32) for each in (a, b))),
        of_equal if comparison in ("EQ", "NE") else of_order(compare, a, b, is_signed=is_signed),
    )
    if if_equal is None:
        return holds
    bits, undefined = select(a.bits == b.bits, if_equal, holds)
    return Value(bits, either(undefined, of_equal))


def _as_predicate(value: Value) -> Value:
    """A register stands for its sign."""
    if value.bits.dtype == np.bool_:
        return value
    return Value(value.bits >> 31 == 1, within(value.undefined_mask, 2**31))


@executes("PLOP3")
def plop3(step: Step) -> None:
    sources = [_as_predicate(step.peek(name)) for name in [*step.operands][2:5]]
    tables = (partial(looked_up, step.operands[f"{name}_table"]) for name in "vu")
    for name, result in zip("vu", [bitwise(table, *sources) for table in tables], strict=True):
        step.write_value(name, result)


def _masked(step: Step) -> list[P]:
    file = UP if step.operands["file"].name == "UPR" else P
    return [file(at) for at in range(PT.index) if step.operands["mask"] >> at & 1]


@executes("P2R")
def p2r(step: Step) -> None:
    """ptxas packs predicates into a register that it never wrote."""
    shift = 8 * int(step.modifier("byte").removeprefix("B"))
    kept = ALL ^ step.operands["mask"] << shift
    bits, undefined = step.peek("a")
    bits, undefined = bits & kept, within(undefined, kept)
    for predicate in _masked(step):
        value, bit = step.predicate(step.numbered_row(row_of(predicate))), shift + predicate.index
        bits = bits | value.bits.astype(np.uint32) << bit
        undefined = either(undefined, within(value.undefined_mask, 1 << bit))
    step.write_value("d", Value(bits, undefined))


@executes("R2P")
def r2p(step: Step) -> None:
    (bits, undefined), selector = step.peek("a"), step.operands["a"].selector
    for predicate in _masked(step):
        bit = 1 << (8 * int(selector[1]) if selector else 0) + predicate.index
        value = Value(bits & bit != 0, within(undefined, bit))
        step.assign(step.numbered_row(row_of(predicate)), value, is_uniform=type(predicate) is UP)
