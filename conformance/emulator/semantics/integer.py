"""Moves and integer arithmetic."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from conformance.emulator.numerics import definedness
from conformance.emulator.operands import BARRIER_COUNT, BARRIER_VERDICT
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either, select, spoiling, spread


@executes("ERRBAR", "CGAERRBAR", "PMTRIG", "ACQBULK", "PREEXIT", "USETSHMSZ")
def nop(step: Step) -> None:
    pass


@executes("MOV")
def mov(step: Step) -> None:
    for word, value in enumerate([step.peek("b", word) for word in step.words_in("d")]):
        step.write_value("d", value, word)


@executes("B2R")
def b2r(step: Step) -> None:
    count = step.register(step.numbered_row(BARRIER_COUNT))
    verdict = step.predicate(step.numbered_row(BARRIER_VERDICT))
    step.write_value("d", count)
    step.write_value("u", verdict)


@executes("SEL", "FSEL")
def sel(step: Step) -> None:
    def source(name: str, word: int) -> Value:
        bits, undefined = step.peek(name, word)
        return Value(step.signed(name, bits), undefined)

    takes_a = step.read("p")
    results = [select(takes_a, source("a", word), source("b", word)) for word in step.words_in("d")]
    for word, value in enumerate(results):
        step.write_exactly("d", value, word)


def as_typed(step: Step, name: str) -> Array:
    if step.has("U64") or step.has("S64"):
        return step.read_pair(name).view(np.uint64 if step.has("U64") else np.int64)
    return step.read(name).view(np.uint32 if step.has("U32") else np.int32)


def _added(first: Array, *others: Array) -> tuple[Array, Array]:
    """A sum, and how often it carried."""
    total, carries = first, spread(0)
    for each in others:
        total = total + each
        carries = carries + (total < each)
    return total, carries


def _ones(step: Step, name: str) -> list[Array]:
    return [spread(1)] if step.sign(name) == "-" else []


def _terms(step: Step, name: str, value: Value, word: int = 0) -> list[Value]:
    """`-x` is `~x + 1`, so that subtraction carries rightly."""
    signed = value._replace(bits=~value.bits) if step.sign(name) else value
    return [signed, *map(Value, [] if word else _ones(step, name))]


def _sources(step: Step, names: Iterable[str], word: int = 0) -> list[Value]:
    return [term for name in names for term in _terms(step, name, step.peek(name, word), word)]


def _carries(step: Step) -> list[Array]:
    return [step.read(name).astype(np.uint32) for name in "pq" if name in step.operands]


def _write_sum(step: Step, *words: Sequence[Value]) -> None:
    """Given the terms of each word. With the carries in, and those out that the form has."""
    carried = [*map(Value, _carries(step))]
    for word, own in enumerate(words):
        terms = [*own, *carried]
        _, carries = _added(*(each.bits for each in terms))
        undefined = either(step.undefined_mask, *(each.undefined_mask for each in terms))
        step.write_exactly("d", reduce(definedness.added, terms), word)
        carried = [Value(carries, spoiling(undefined))]
    for least, name in enumerate("uv", 1):
        if name in step.operands:
            step.write_value(name, Value(carries >= least, undefined))


@executes("IADD3", "IADD")
def iadd3(step: Step) -> None:
    names = [name for name in "abc" if name in step.operands]
    _write_sum(step, *[_sources(step, names, word) for word in step.words_in("d")])


@executes("IMAD")
def imad(step: Step) -> None:
    if "u" not in step.operands:
        _write_sum(step, [definedness.multiplied(*map(step.peek, "ab")), *_sources(step, "c")])
        return
    product = as_typed(step, "a").astype(np.int64) * as_typed(step, "b")
    low, high = (
        ~step.read("c", word) if step.sign("c") else step.read("c", word) for word in (0, 1)
    )
    low, carry = _added(step.read("a") * step.read("b"), low, *_ones(step, "c"), *_carries(step))
    high, carry = _added((product.view(np.uint64) >> 32).astype(np.uint32), high, carry)
    for word, bits in enumerate([high] if step.has("HI") else [low, high]):
        step.write("d", bits, word)
    step.write("u", carry != 0)


@executes("LEA")
def lea(step: Step) -> None:
    shift, has_c = step.read("shift") & 31, step.has("HI") and not step.has("SX32")

    def shifted(a: Array, c: Array | None = None) -> Array:
        if not step.has("HI"):
            return a << shift
        high = (a.view(np.int32) >> 31).view(np.uint32) if c is None else c
        return high << shift | a >> 32 - shift

    scaled = definedness.routed(shifted, *map(step.peek, "ac" if has_c else "a"))
    _write_sum(step, [*_terms(step, "a", scaled), *_sources(step, "b")])


@executes("IABS")
def iabs(step: Step) -> None:
    step.write("d", np.abs(step.read("b").view(np.int32)))
