"""Moves and integer arithmetic."""

import numpy as np

from conformance.emulator.barriers import COUNT, VERDICT
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either, joined, leaders, select


@executes("NOP", "ERRBAR", "CCTL")
def nop(step: Step) -> None:
    """The emulator has no caches to fill or flush."""


@executes("MOV", "UMOV")
def mov(step: Step) -> None:
    step.write("d", step.read("b"))


@executes("S2R")
def s2r(step: Step) -> None:
    step.write("d", step.batch.special(step.operands["a"].name))


@executes("S2UR")
def s2ur(step: Step) -> None:
    values = step.spread(step.batch.special(step.operands["a"].name))
    step.write("d", values[leaders(step.running)])


@executes("CS2R")
def cs2r(step: Step) -> None:
    step.write_pair("d", np.zeros(1, np.uint64))


@executes("B2R")
def b2r(step: Step) -> None:
    verdict = step.batch.register(VERDICT)
    step.write_value("d", step.batch.register(COUNT))
    step.write_value("u", Value(verdict.bits != 0, verdict.undefined_mask))


@executes("SEL", "USEL", "FSEL")
def sel(step: Step) -> None:
    a, b = (step.peek(name) for name in "ab")
    a, b = a._replace(bits=step.signed("a", a.bits)), b._replace(bits=step.signed("b", b.bits))
    bits, undefined = select(step.read("p"), a, b)
    step.write_value("d", Value(bits, either(undefined, step.undefined_mask)))


def as_typed(step: Step, name: str) -> Array:
    return step.read(name).view(np.uint32 if step.has("U32") else np.int32)


def _negated(bits: Array, sign: str) -> Array:
    """Widened for addition. `-x` is `~x + 1`, so that subtraction carries rightly."""
    widened = (~bits if sign else bits).astype(np.uint64)
    return widened + 1 if sign == "-" else widened


def _term(step: Step, name: str) -> Array:
    return _negated(step.read(name), step.sign(name))


def _carry_in(step: Step) -> Array | int:
    return sum(step.read(name).astype(np.uint64) for name in "pq" if name in step.operands)


@executes("IADD3", "UIADD3")
def iadd3(step: Step) -> None:
    total = _term(step, "a") + _term(step, "b") + _term(step, "c") + _carry_in(step)
    step.write("d", total)
    step.write("u", total >= 1 << 32)
    step.write("v", total >= 2 << 32)


@executes("IMAD", "UIMAD")
def imad(step: Step) -> None:
    if "u" not in step.operands:
        addend = _term(step, "c") if step.sign("c") else step.read("c")
        total = step.read("a") * step.read("b") + addend
        step.write("d", total + _carry_in(step) if step.has("X") else total)
        return
    product = (as_typed(step, "a").astype(np.int64) * as_typed(step, "b")).view(np.uint64)
    addend, sign = step.read_pair("c"), step.sign("c")
    total = product + (~addend if sign else addend)
    carry = total < product
    if sign == "-" or step.has("X"):
        carried = total + (_carry_in(step) + (sign == "-"))
        total, carry = carried, carry | (carried < total)
    if step.has("HI"):
        step.write("d", total >> 32)
    else:
        step.write_pair("d", total)
    step.write("u", carry)


@executes("LEA", "ULEA")
def lea(step: Step) -> None:
    shift, a = step.operands["shift"], step.read("a")
    if step.has("HI"):
        high = (a.view(np.int32) >> 31).view(np.uint32) if step.has("SX32") else step.read("c")
        shifted = (joined(a, high) << shift >> 32).astype(np.uint32)
    else:
        shifted = a << shift
    total = _negated(shifted, step.sign("a")) + _term(step, "b") + _carry_in(step)
    step.write("d", total)
    step.write("u", total >= 1 << 32)


@executes("IABS")
def iabs(step: Step) -> None:
    step.write("d", np.abs(step.read("b").view(np.int32)))


@executes("IMNMX")
def imnmx(step: Step) -> None:
    a, b = as_typed(step, "a"), as_typed(step, "b")
    step.write("d", np.where(step.read("p"), np.minimum(a, b), np.maximum(a, b)))


def _parts(step: Step, name: str, kind: str) -> Array:
    """A source as a row of narrow integers for each thread, such as four of `S8`."""
    dtype = np.dtype(f"{'i' if kind[0] == 'S' else 'u'}{int(kind[1:]) // 8}")
    return step.spread(step.read(name)).view(dtype).reshape(step.batch.size, -1).astype(np.int64)


def _differences(step: Step) -> Array:
    kind = step.modifier("type")
    return np.asarray(np.abs(_parts(step, "a", kind) - _parts(step, "b", kind)))


@executes("VABSDIFF")
def vabsdiff(step: Step) -> None:
    step.write("d", _differences(step).sum(axis=1) + step.read("c"))
    step.write_value("u", step.unmodelled("u"))


@executes("VABSDIFF4")
def vabsdiff4(step: Step) -> None:
    """Packs the four differences, or with ACC adds them to C."""
    if step.has("ACC"):
        vabsdiff(step)
        return
    step.write("d", _differences(step).astype(np.uint8).view(np.uint32).reshape(-1))
    step.write_value("u", step.unmodelled("u"))


@executes("IDP")
def idp(step: Step) -> None:
    a, b = _parts(step, "a", step.modifier("a_type")), _parts(step, "b", step.modifier("b_type"))
    b = b[:, 2:] if step.has("HI") else b[:, : a.shape[1]]
    step.write("d", (a * b).sum(axis=1) + step.read("c"))
