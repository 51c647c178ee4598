"""Instructions of every form, generated from the encoder's table."""

from functools import cache, singledispatch

from hypothesis import strategies as st

from encoder import slots
from encoder.arch import get_arch
from encoder.bits import Field
from encoder.control import MAX_STALL, SCOREBOARDS, Control
from encoder.form import GUARD, Form
from encoder.instruction import Instruction
from encoder.operands import (
    PT,
    RZ,
    UR,
    ZERO,
    Address,
    Constant,
    FloatBits,
    Named,
    Operand,
    P,
    R,
    Relative,
    WideAddress,
)
from encoder.table import forms

Operands = st.SearchStrategy[Operand]

# Zeros, infinities, NaNs with and without a payload, subnormals, and nvdisasm's change of notation.
_FLOAT_EDGES = [
    0, 1, 0x3F800000, 0x007FFFFF, 0x4E6E6B28, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000,
    0x7FF00000, 0x7FF80000, 0x7FFFFFFF,
]  # fmt: skip


def _values(field: Field, step: int = 1) -> st.SearchStrategy[int]:
    """Any value that fits, with weight on both ends and on the powers of two."""
    step = max(step, field.scale)
    low, high = field.lowest // step, field.highest // step
    edges = [0, low, high, *(1 << bit for bit in range(high.bit_length()))]
    return (st.sampled_from(edges) | st.integers(low, high)).map(lambda count: count * step)


def _indices(field: Field, span: int) -> st.SearchStrategy[int]:
    last = field.highest // span - 1
    return st.integers(0, last).map(lambda count: count * span) | st.sampled_from(
        [ZERO, last * span]
    )


def _signs(signs: slots.Signs) -> tuple[st.SearchStrategy[str], st.SearchStrategy[bool]]:
    return (
        st.sampled_from(["", signs.spelled] if signs.negate else [""]),
        st.booleans() if signs.absolute else st.just(False),
    )


@singledispatch
def _operands(slot: slots.AnySlot, span: int) -> Operands:
    raise NotImplementedError(f"no strategy for {type(slot).__name__}")


@_operands.register
def _(slot: slots.RegisterSlot, span: int) -> Operands:
    halves = st.sampled_from([*slot.HALVES] if slot.half else [""])
    file = R if slot.file is R else UR
    return st.builds(file, _indices(slot.field, span), *_signs(slot.signs), halves)


@_operands.register
def _(slot: slots.LiteralSlot, span: int) -> Operands:
    return st.just(R(slot.value.index, slot.value.sign))


@_operands.register
def _(slot: slots.PredicateSlot, span: int) -> Operands:
    return _predicates(slot)


def _predicates(slot: slots.PredicateSlot) -> st.SearchStrategy[P]:
    negated = st.just(False) if slot.written else st.booleans()
    return st.builds(P, st.just(7) | st.integers(0, 7), negated)


@_operands.register
def _(slot: slots.IntegerSlot, span: int) -> Operands:
    return _values(slot.field)


@_operands.register
def _(slot: slots.FloatSlot, span: int) -> Operands:
    def pattern(negative: bool, magnitude: int) -> FloatBits:
        return FloatBits((negative << 31 | magnitude) << slot.width - 32, slot.width)

    return st.builds(
        pattern, st.booleans(), st.sampled_from(_FLOAT_EDGES) | st.integers(0, 2**31 - 1)
    )


@_operands.register
def _(slot: slots.ConstantSlot, span: int) -> Operands:
    base = _indices(slot.base, 1).map(R) if slot.base else st.just(RZ)
    offsets = _values(slot.offset, 4 * span)
    return st.builds(Constant, st.sampled_from(slot.BANKS), offsets, *_signs(slot.signs), base)


@_operands.register
def _(slot: slots.AddressSlot, span: int) -> Operands:
    scales = st.sampled_from(slot.SCALES if slot.scale else [1])
    bases = st.integers(0, slot.base.highest // span - 1).map(lambda count: R(count * span))
    absolute = st.builds(Address, st.just(RZ), st.integers(0, slot.offset.highest), st.just(1))
    return st.builds(Address, bases, _values(slot.offset), scales) | absolute


@_operands.register
def _(slot: slots.WideAddressSlot, span: int) -> Operands:
    place = _indices(slot.base, 2).map(R), _values(slot.offset)
    hidden = st.booleans() if slot.shown else st.just(False)
    described = st.builds(WideAddress, *place, _indices(slot.descriptor, 2).map(UR), hidden)
    if slot.required and not slot.implied:
        return described
    return st.builds(WideAddress, *place) | described


@_operands.register
def _(slot: slots.NamedSlot, span: int) -> Operands:
    return st.sampled_from([*slot.choices]).map(Named)


@_operands.register
def _(slot: slots.TargetSlot, span: int) -> Operands:
    return (st.integers(-64, 64) | st.integers(-(2**40), 2**40)).map(lambda n: Relative(16 * n))


@cache
def _controls(scoreboards: str, reuse_mask: int) -> st.SearchStrategy[Control]:
    def boards(kind: str) -> st.SearchStrategy[int | None]:
        return st.sampled_from([None, *(SCOREBOARDS if kind in scoreboards else ())])

    reuse = st.sampled_from([flags for flags in range(16) if not flags & ~reuse_mask])
    scoreboarding = boards("W"), boards("R"), st.integers(0, 63)
    yielding = st.builds(
        Control, st.integers(0, MAX_STALL), st.just(True), *scoreboarding, st.just(0)
    )
    return yielding | st.builds(Control, st.integers(1, 11), st.just(False), *scoreboarding, reuse)


@cache
def instructions_of(form: Form) -> st.SearchStrategy[Instruction]:
    """Legal instructions of one form, with any modifiers, guard and control."""

    @cache
    def spelled(modifiers: tuple[str, ...]) -> st.SearchStrategy[Instruction]:
        operands = st.tuples(*(_operands(slot, slot.span(modifiers)) for slot in form.slots))
        control = _controls(form.scoreboards, form.reuse_mask)
        guard = _predicates(GUARD) if form.guarded else st.just(PT)
        return st.tuples(operands, guard, control).map(
            lambda parts: Instruction(form, modifiers, *parts)
        )

    return st.sampled_from([*form.spellings]).flatmap(spelled)


def instructions(arch: str = "sm_86") -> st.SearchStrategy[Instruction]:
    """Legal instructions of any form. Each encodes; a sequence of them need not make sense."""
    return st.sampled_from(forms(get_arch(arch))).flatmap(instructions_of)
