"""Comparisons, and logic on predicates."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from conformance.emulator.operands import row_of
from conformance.emulator.origins import beyond_registers
from conformance.emulator.semantics.integer import as_typed
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either, only_where, spread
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


def _logic(function: Callable[..., Array], sources: Sequence[Value]) -> Value:
    """Undefined only where an undefined source could change the result."""
    result = function(*(each.bits for each in sources))
    undefined = either(*(each.undefined_mask for each in sources))
    if undefined is None:
        return Value(result)
    options = [
        [bits] if undefined is None else [bits, bits ^ (undefined != 0)]
        for bits, undefined in sources
    ]
    changes = np.zeros_like(result)
    for inputs in product(*options):
        changes = changes | (function(*inputs) != result)
    return Value(result, only_where(changes, undefined))


def combined(step: Step, holds: Array) -> Value:
    """The outcome of a comparison, joined with the predicate P as the modifiers say."""
    combine = _COMBINATIONS[step.modifier("combine")]
    return _logic(combine, [Value(holds, step.undefined_mask), step.peek("p")])


def set_predicates(step: Step, holds: Array, second: Array | None = None) -> None:
    """V gets the opposite outcome, unless there is a `second`."""
    u = combined(step, holds)
    if not step.is_dropped("v"):
        step.write_value("v", combined(step, ~holds if second is None else second))
    step.write_value("u", u)


def compare_floats(step: Step, a: Array, b: Array) -> Array:
    comparison = step.modifier("comparison")
    unordered = np.isnan(a) | np.isnan(b)
    if ordered := _COMPARISONS.get(comparison.removesuffix("U")):
        return np.where(unordered, comparison.endswith("U"), ordered(a, b))
    return np.where(unordered, comparison in ("NAN", "T"), comparison in ("NUM", "T"))


@executes("ISETP", "UISETP")
def isetp(step: Step) -> None:
    comparison = step.modifier("comparison")
    if comparison in ("F", "T"):
        set_predicates(step, spread(comparison == "T", bool))
        return
    a, b = as_typed(step, "a"), as_typed(step, "b")
    holds = _COMPARISONS[comparison](a, b)
    # In a 64-bit comparison, the low words decide when the high ones are equal.
    set_predicates(step, np.where(a == b, step.read("q"), holds) if step.has("EX") else holds)


@executes("PLOP3", "UPLOP3")
def plop3(step: Step) -> None:
    names = [*step.operands][2:5]
    values = [step.peek(name) for name in names]
    sources = [
        each if each.bits.dtype == np.bool_ else Value(each.bits >> 31 == 1, each.undefined_mask)
        for each in values
    ]
    results = [_logic(partial(looked_up, step.operands[f"{name}_table"]), sources) for name in "vu"]
    for name, result in zip("vu", results, strict=True):
        step.write_value(name, result)


def _masked(step: Step) -> list[P]:
    file = UP if step.operands["file"].name == "UPR" else P
    return [file(at) for at in range(PT.index) if step.operands["mask"] >> at & 1]


@executes("P2R", "UP2UR")
def p2r(step: Step) -> None:
    """It saves and merges whatever is there, so a register never written does not spoil it."""
    shift = 8 * int(step.modifier("byte").removeprefix("B"))
    bits, undefined = step.peek("a")
    bits = bits & ~np.uint32(step.operands["mask"] << shift)
    for predicate in _masked(step):
        value = step.predicate(step.numbered_row(row_of(predicate)))
        bits, undefined = (
            bits | value.bits.astype(np.uint32) << shift + predicate.index,
            either(undefined, value.undefined_mask),
        )
    step.write_value("d", Value(bits, beyond_registers(undefined)))


@executes("R2P", "UR2UP")
def r2p(step: Step) -> None:
    byte = step.read_part("a", 8)
    for predicate in _masked(step):
        value = Value(byte >> predicate.index & 1 == 1, step.undefined_mask)
        step.assign(step.numbered_row(row_of(predicate)), value, is_uniform=type(predicate) is UP)
