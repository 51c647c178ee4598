"""Moves and integer arithmetic."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from conformance.emulator.numerics import definedness
from conformance.emulator.operands import BARRIER_COUNT, BARRIER_VERDICT
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import ALL, Array, Value, either, select, spread


@executes("ERRBAR", "PMTRIG")
def nop(step: Step) -> None:
    pass


@executes("MOV", "UMOV")
def mov(step: Step) -> None:
    step.write_value("d", step.peek("b"))


@executes("B2R")
def b2r(step: Step) -> None:
    count = step.register(step.numbered_row(BARRIER_COUNT))
    verdict = step.predicate(step.numbered_row(BARRIER_VERDICT))
    step.write_value("d", count)
    step.write_value("u", verdict)


@executes("SEL", "USEL", "FSEL")
def sel(step: Step) -> None:
    a, b = (step.peek(name) for name in "ab")
    a, b = a._replace(bits=step.signed("a", a.bits)), b._replace(bits=step.signed("b", b.bits))
    step.write_exactly("d", select(step.read("p"), a, b))


def as_typed(step: Step, name: str) -> Array:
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


def _terms(step: Step, name: str, value: Value) -> list[Value]:
    """`-x` is `~x + 1`, so that subtraction carries rightly."""
    signed = value._replace(bits=~value.bits) if step.sign(name) else value
    return [signed, *map(Value, _ones(step, name))]


def _sources(step: Step, names: str) -> list[Value]:
    return [term for name in names for term in _terms(step, name, step.peek(name))]


def _carries(step: Step) -> list[Array]:
    return [step.read(name).astype(np.uint32) for name in "pq" if name in step.operands]


def _write_sum(step: Step, terms: Sequence[Value]) -> None:
    """With the carries in, and those out that the form has."""
    terms = [*terms, *map(Value, _carries(step))]
    _, carries = _added(*(each.bits for each in terms))
    undefined = either(step.undefined_mask, *(each.undefined_mask for each in terms))
    step.write_exactly("d", reduce(definedness.added, terms))
    for least, name in enumerate("uv", 1):
        if name in step.operands:
            step.write_value(name, Value(carries >= least, undefined))


@executes("IADD3", "UIADD3")
def iadd3(step: Step) -> None:
    _write_sum(step, _sources(step, "abc"))


@executes("IMAD", "UIMAD")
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


@executes("LEA", "ULEA")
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


@executes("IMNMX")
def imnmx(step: Step) -> None:
    a, b = as_typed(step, "a"), as_typed(step, "b")
    step.write("d", np.where(step.read("p"), np.minimum(a, b), np.maximum(a, b)))


def _parts(step: Step, name: str, kind: str, only: int = ALL) -> list[Array]:
    """The narrow integers in a source, such as four of `S8`, from the lowest up."""
    width = int(kind[1:])
    bits = step.read(name, only=only).view(np.int32 if kind[0] == "S" else np.uint32)
    return [bits << 32 - width - low >> 32 - width for low in range(0, 32, width)]


def _differences(step: Step) -> list[Array]:
    pairs = zip(*(_parts(step, name, step.modifier("type")) for name in "ab"), strict=True)
    return [(np.maximum(a, b) - np.minimum(a, b)).view(np.uint32) for a, b in pairs]


@executes("VABSDIFF")
def vabsdiff(step: Step) -> None:
    step.write("d", sum(_differences(step), step.read("c")))
    step.write_unmodelled("u")


@executes("VABSDIFF4")
def vabsdiff4(step: Step) -> None:
    """Packs the four differences, or with ACC adds them to C."""
    if step.has("ACC"):
        vabsdiff(step)
        return
    step.write("d", sum(each << 8 * at for at, each in enumerate(_differences(step))))
    step.write_unmodelled("u")


@executes("IDP")
def idp(step: Step) -> None:
    a = _parts(step, "a", step.modifier("a_type"))
    used = ALL if len(a) == 4 else 0xFFFF0000 if step.has("HI") else 0xFFFF
    b = _parts(step, "b", step.modifier("b_type"), used)
    pairs = zip(a, b[2:] if step.has("HI") else b[: len(a)], strict=True)
    step.write("d", sum((x.view(np.uint32) * y.view(np.uint32) for x, y in pairs), step.read("c")))
