"""Moves, integer arithmetic, logic and comparisons."""

import operator
from collections.abc import Callable

import numpy as np

from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either, joined, only_where, select

Binary = Callable[[Array, Array], Array]
COMPARISONS: dict[str, Binary] = {
    name.upper(): getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ne", "ge")
}
_COMBINATIONS: dict[str, Binary] = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


@executes("NOP")
def nop(step: Step) -> None:
    pass


@executes("MOV")
def mov(step: Step) -> None:
    step.write("d", step.read("b"))


@executes("S2R")
def s2r(step: Step) -> None:
    step.write("d", step.batch.special(step.operands["a"].name))


@executes("CS2R")
def cs2r(step: Step) -> None:
    step.write_pair("d", np.zeros(1, np.uint64))


def _term(step: Step, name: str) -> Array:
    """A source widened for addition. `-x` is `~x + 1`, so that subtraction carries rightly."""
    bits, sign = step.read(name), step.sign(name)
    return (~bits if sign else bits).astype(np.uint64) + (sign == "-")


def _carry_in(step: Step) -> Array | int:
    return sum(step.read(name).astype(np.uint64) for name in "pq" if name in step.operands)


def _as_typed(step: Step, name: str) -> Array:
    return step.read(name).view(np.uint32 if "U32" in step.modifiers else np.int32)


@executes("IADD3")
def iadd3(step: Step) -> None:
    total = _term(step, "a") + _term(step, "b") + _term(step, "c") + _carry_in(step)
    step.write("d", total)
    step.write("u", total >= 1 << 32)
    step.write("v", total >= 2 << 32)


@executes("IMAD")
def imad(step: Step) -> None:
    if "WIDE" in step.modifiers:
        product = (_as_typed(step, "a").astype(np.int64) * _as_typed(step, "b")).view(np.uint64)
        total = product + step.read_pair("c")
        step.write_pair("d", total)
        step.write("u", total < product)
    else:
        addend = _term(step, "c") if step.sign("c") else step.read("c")
        step.write("d", step.read("a") * step.read("b") + addend + _carry_in(step))


@executes("LEA")
def lea(step: Step) -> None:
    shift = step.operands["shift"]
    if "HI" in step.modifiers:
        shifted = joined(step.read("a"), step.read("c")) << shift >> 32
    else:
        shifted = step.read("a") << shift
    total = shifted + _term(step, "b") + _carry_in(step)
    step.write("d", total)
    step.write("u", total >= 1 << 32)


@executes("SHF")
def shf(step: Step) -> None:
    """Shifts the 64 bits C:A, and keeps one half."""
    right, high = "R" in step.modifiers, "HI" in step.modifiers
    width = 64 if {"S64", "U64"} & {*step.modifiers} else 32
    amount = step.read("b")
    amount = amount & width - 1 if "W" in step.modifiers else np.minimum(amount, width)
    # A half that is shifted away from the result cannot make it undefined.
    low_half = step.peek("a").bits if right and high else step.read("a")
    high_half = step.peek("c").bits if not (right or high) else step.read("c")
    funnel = joined(low_half, high_half)
    if right and {"S64", "S32"} & {*step.modifiers}:
        funnel = funnel.view(np.int64)
    funnel = funnel >> amount if right else funnel << amount
    step.write("d", funnel >> 32 if high else funnel)


@executes("LOP3")
def lop3(step: Step) -> None:
    table: int = step.operands["table"]
    sources = []
    for name, weight in zip("abc", (4, 2, 1), strict=True):
        matters = any((table >> row ^ table >> (row ^ weight)) & 1 for row in range(8))
        sources.append((step.read(name) if matters else step.peek(name).bits, weight))
    result: Array = np.zeros(1, np.uint32)
    for row in (row for row in range(8) if table >> row & 1):
        a, b, c = (bits if row & weight else ~bits for bits, weight in sources)
        result = result | a & b & c
    either_way = step.peek("p")
    step.write("d", result)
    step.write_value(
        "u", Value((result != 0) | either_way.bits, either(step.doubt, either_way.doubt))
    )


@executes("PRMT")
def prmt(step: Step) -> None:
    selector, low, high = step.read("b"), step.peek("a"), step.peek("c")
    eight_bytes = joined(low.bits, high.bits)
    result: Array = np.zeros(1, np.uint64)
    for position in range(4):
        nibble = selector >> 4 * position
        byte = eight_bytes >> 8 * (nibble & 7) & 0xFF
        result = result | np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * position
    step.doubt = either(step.doubt, only_where(~selector & 0x4444 != 0, low.doubt))
    step.doubt = either(step.doubt, only_where(selector & 0x4444 != 0, high.doubt))
    step.write("d", result)


@executes("SEL", "FSEL")
def sel(step: Step) -> None:
    a, b = (step.peek(name) for name in "ab")
    a, b = a._replace(bits=step.signed("a", a.bits)), b._replace(bits=step.signed("b", b.bits))
    bits, doubt = select(step.read("p"), a, b)
    step.write_value("d", Value(bits, either(doubt, step.doubt)))


def set_predicates(step: Step, holds: Array) -> None:
    combine = next(_COMBINATIONS[name] for name in step.modifiers if name in _COMBINATIONS)
    other = step.read("p")
    step.write("v", combine(~holds, other))
    step.write("u", combine(holds, other))


@executes("ISETP")
def isetp(step: Step) -> None:
    comparison = step.modifiers[0]
    if comparison in ("F", "T"):
        set_predicates(step, np.array([comparison == "T"]))
        return
    a, b = _as_typed(step, "a"), _as_typed(step, "b")
    holds = COMPARISONS[comparison](a, b)
    # In a 64-bit comparison, the low words decide when the high ones are equal.
    set_predicates(
        step, np.where(a == b, step.read("q"), holds) if "EX" in step.modifiers else holds
    )
