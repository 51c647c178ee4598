"""Instructions of every form, generated from the encoder's table."""

from functools import cache, singledispatch

from hypothesis import strategies as st

from encoder import slots
from encoder.arch import get_arch
from encoder.bits import Field
from encoder.control import MAX_STALL, SCOREBOARDS, Control
from encoder.form import Form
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
_HALF_EDGES = [0, 1, 0x3FF, 0x3C00, 0x3F80, 0x7BFF, 0x7C00, 0x7C01, 0x7E00, 0x7F80, 0x7FC0, 0x7FFF]


def _values(field: Field, step: int = 1) -> st.SearchStrategy[int]:
    """Any value that fits, with weight on both ends and on the powers of two."""
    step = max(step, field.scale)
    low, high = field.lowest // step, field.highest // step
    edges = [0, low, high, *(1 << bit for bit in range(high.bit_length()))]
    return (st.sampled_from(edges) | st.integers(low, high)).map(lambda count: count * step)


def _indices(field: Field, span: int, *, zero: bool = True) -> st.SearchStrategy[int]:
    last = field.highest // span - 1
    return st.integers(0, last).map(lambda count: count * span) | st.sampled_from(
        [*[ZERO] * zero, last * span]
    )


def _signs(signs: slots.Signs) -> tuple[st.SearchStrategy[str], st.SearchStrategy[bool]]:
    return (
        st.sampled_from(["", signs.spelled] if signs.negate else [""]),
        st.booleans() if signs.absolute else st.just(False),
    )


@singledispatch
def _operands(slot: slots.AnySlot, modifiers: slots.Modifiers) -> Operands:
    raise NotImplementedError(f"no strategy for {type(slot).__name__}")


@_operands.register
def _(slot: slots.RegisterSlot, modifiers: slots.Modifiers) -> Operands:
    selectors = st.sampled_from([*slot.selectors.choices])
    file = R if slot.file is R else UR
    return st.builds(
        file, _indices(slot.field, slot.span(modifiers)), *_signs(slot.signs), selectors
    )


@_operands.register
def _(slot: slots.LiteralSlot, modifiers: slots.Modifiers) -> Operands:
    return st.just(R(slot.value.index, slot.value.sign))


@_operands.register
def _(slot: slots.PredicateSlot, modifiers: slots.Modifiers) -> Operands:
    return _predicates(slot)


def _predicates(slot: slots.PredicateSlot) -> st.SearchStrategy[P]:
    negated = st.just(False) if slot.written else st.booleans()
    return st.builds(slot.file, st.just(7) | st.integers(0, 7), negated)


@_operands.register
def _(slot: slots.IntegerSlot, modifiers: slots.Modifiers) -> Operands:
    return _values(slot.field)


@_operands.register
def _(slot: slots.FloatSlot, modifiers: slots.Modifiers) -> Operands:
    sign_at = slot.fields[0].width - 1

    def pattern(negative: bool, magnitude: int) -> FloatBits:
        return FloatBits((negative << sign_at | magnitude) << slot.dropped, slot.width)

    edges = st.sampled_from(_FLOAT_EDGES if sign_at == 31 else _HALF_EDGES)
    return st.builds(pattern, st.booleans(), edges | st.integers(0, 2**sign_at - 1))


@_operands.register
def _(slot: slots.ConstantSlot, modifiers: slots.Modifiers) -> Operands:
    base: st.SearchStrategy[R | UR] = st.just(RZ)
    if slot.base:
        base = _indices(slot.base, 1, zero=slot.file is R).map(R if slot.file is R else UR)
    place = st.sampled_from(slot.BANKS), _values(slot.offset, slot.size(modifiers))
    selectors = st.sampled_from([*slot.selectors.choices])
    return st.builds(Constant, *place, *_signs(slot.signs), base, selectors)


@_operands.register
def _(slot: slots.AddressSlot, modifiers: slots.Modifiers) -> Operands:
    span = slot.span(modifiers)
    uniform = _indices(slot.uniform, 1).map(UR) if slot.uniform else st.none()
    scales = st.sampled_from(slot.SCALES if slot.scale else [1])
    bases = st.integers(0, slot.base.highest // span - 1).map(lambda count: R(count * span))
    absolute = st.builds(
        Address, st.just(RZ), st.integers(0, slot.offset.highest), st.just(1), uniform
    )
    return st.builds(Address, bases, _values(slot.offset), scales, uniform) | absolute


@_operands.register
def _(slot: slots.WideAddressSlot, modifiers: slots.Modifiers) -> Operands:
    place = _indices(slot.base, 2, zero=not slot.needs_base).map(R), _values(slot.offset)
    hidden = st.booleans() if slot.shown else st.just(False)
    described = st.builds(WideAddress, *place, _indices(slot.descriptor, 2).map(UR), hidden)
    if slot.required and not slot.implied:
        return described
    return st.builds(WideAddress, *place) | described


@_operands.register
def _(slot: slots.NamedSlot, modifiers: slots.Modifiers) -> Operands:
    return st.sampled_from([*slot.choices]).map(Named)


@_operands.register
def _(slot: slots.TargetSlot, modifiers: slots.Modifiers) -> Operands:
    far = min(2**40, slot.high.highest // 16)
    return (st.integers(-64, 64) | st.integers(-far, far)).map(lambda n: Relative(16 * n))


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


def _as_guard(predicate: P) -> P:
    """Having no guard is spelled PT in both files."""
    return PT if predicate.index == PT.index and not predicate.negated else predicate


@cache
def instructions_of(form: Form) -> st.SearchStrategy[Instruction]:
    """Legal instructions of one form, with any modifiers, guard and control."""

    @cache
    def spelled(modifiers: tuple[str, ...]) -> st.SearchStrategy[Instruction]:
        operands = st.tuples(*(_operands(slot, modifiers) for slot in form.slots))
        control = _controls(form.scoreboards, form.reuse_mask)
        guard = _predicates(form.guard).map(_as_guard) if form.guard else st.just(PT)
        return st.tuples(operands, guard, control).map(
            lambda parts: Instruction(form, modifiers, *parts)
        )

    return st.sampled_from([*form.spellings]).flatmap(spelled)


def instructions(arch: str = "sm_86") -> st.SearchStrategy[Instruction]:
    """Legal instructions of any form. Each encodes; a sequence of them need not make sense."""
    return st.sampled_from(forms(get_arch(arch))).flatmap(instructions_of)
