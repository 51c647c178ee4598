"""Moves and integer arithmetic."""

import operator

import numpy as np

from conformance.emulator.native import lowest_bit
from conformance.emulator.operands import BARRIER_COUNT, BARRIER_VERDICT
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import LANES, Array, Value, ballot, either, select, spread
from encoder.arch.limits import WARP


@executes("NOP", "ERRBAR")
def nop(step: Step) -> None:
    pass


@executes("MOV", "UMOV")
def mov(step: Step) -> None:
    step.write("d", step.read("b"))


def _special(step: Step) -> Array:
    machine, (name, _, axis) = step.machine, step.operands["a"].name.partition(".")
    match name:
        case "SR_LANEID":
            return spread(LANES)
        case "SR_LMEMHIOFF":  # The lowest address of the stack.
            return spread(machine.block.local.first)
        case "SR_TID":
            first = WARP * machine.warps * "XYZ".index(axis) + machine.warp.first_thread
            return machine.thread_ids.lanes(first, WARP)
        case "SR_CTAID":
            return spread(machine.block.coordinates["XYZ".index(axis)])
    compare = getattr(operator, name.removeprefix("SR_").removesuffix("MASK").lower())
    return spread([ballot(compare(LANES, lane)) for lane in LANES])


@executes("S2R")
def s2r(step: Step) -> None:
    step.write("d", _special(step))


@executes("S2UR")
def s2ur(step: Step) -> None:
    step.write("d", spread(_special(step)[lowest_bit(step.lanes)]))


@executes("CS2R")
def cs2r(step: Step) -> None:
    step.write_pair("d", spread(0, np.uint64))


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
    bits, undefined = select(step.read("p"), a, b)
    step.write_value("d", Value(bits, either(undefined, step.undefined_mask)))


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


def _terms(step: Step, name: str, bits: Array) -> list[Array]:
    """`-x` is `~x + 1`, so that subtraction carries rightly."""
    return [~bits if step.sign(name) else bits, *_ones(step, name)]


def _sources(step: Step, names: str) -> list[Array]:
    return [term for name in names for term in _terms(step, name, step.read(name))]


def _carries(step: Step) -> list[Array]:
    return [step.read(name).astype(np.uint32) for name in "pq" if name in step.operands]


@executes("IADD3", "UIADD3")
def iadd3(step: Step) -> None:
    total, carries = _added(*_sources(step, "abc"), *_carries(step))
    step.write("d", total)
    step.write("u", carries >= 1)
    step.write("v", carries >= 2)


@executes("IMAD", "UIMAD")
def imad(step: Step) -> None:
    if "u" not in step.operands:
        step.write(
            "d", sum([*_sources(step, "c"), *_carries(step)], step.read("a") * step.read("b"))
        )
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
    shift, a = step.read("shift") & 31, step.read("a")
    if step.has("HI"):
        high = (a.view(np.int32) >> 31).view(np.uint32) if step.has("SX32") else step.read("c")
        shifted = high << shift | a >> 32 - shift
    else:
        shifted = a << shift
    total, carries = _added(*_terms(step, "a", shifted), *_sources(step, "b"), *_carries(step))
    step.write("d", total)
    step.write("u", carries != 0)


@executes("IABS")
def iabs(step: Step) -> None:
    step.write("d", np.abs(step.read("b").view(np.int32)))


@executes("IMNMX")
def imnmx(step: Step) -> None:
    a, b = as_typed(step, "a"), as_typed(step, "b")
    step.write("d", np.where(step.read("p"), np.minimum(a, b), np.maximum(a, b)))


def _parts(step: Step, name: str, kind: str) -> list[Array]:
    """The narrow integers in a source, such as four of `S8`, from the lowest up."""
    width, bits = int(kind[1:]), step.read(name).view(np.int32 if kind[0] == "S" else np.uint32)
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
    a, b = _parts(step, "a", step.modifier("a_type")), _parts(step, "b", step.modifier("b_type"))
    pairs = zip(a, b[2:] if step.has("HI") else b[: len(a)], strict=True)
    step.write("d", sum((x.view(np.uint32) * y.view(np.uint32) for x, y in pairs), step.read("c")))
