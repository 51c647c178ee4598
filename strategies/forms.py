"""Instructions of every form, generated from the encoder's table."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, singledispatch
from typing import TypeVar, cast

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
    CachePolicy,
    Constant,
    FloatBits,
    MatrixDescriptors,
    Named,
    Operand,
    P,
    R,
    Relative,
    WideAddress,
)
from encoder.table import forms

T = TypeVar("T")

# Zeros, infinities, NaNs with and without a payload, subnormals, and nvdisasm's change of notation.
_FLOAT_EDGES = [
    0, 1, 0x3F800000, 0x007FFFFF, 0x4E6E6B28, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000,
    0x7FF00000, 0x7FF80000, 0x7FFFFFFF,
]  # fmt: skip
_HALF_EDGES = [0, 1, 0x3FF, 0x3C00, 0x3F80, 0x7BFF, 0x7C00, 0x7C01, 0x7E00, 0x7F80, 0x7FC0, 0x7FFF]


# Hypothesis takes longer to build a strategy than to draw from it, so the leaves are cached, and
# each slot is a function that draws from them.


@cache
def _counts(low: int, high: int) -> st.SearchStrategy[int]:
    edges = [0, low, high, *(1 << bit for bit in range(high.bit_length()))]
    return st.sampled_from(edges) | st.integers(low, high)


@cache
def _up_to(last: int, *favoured: int) -> st.SearchStrategy[int]:
    return st.integers(0, last) | st.sampled_from(favoured) if favoured else st.integers(0, last)


def _one_of(draw: st.DrawFn, choices: Collection[T]) -> T:
    return [*choices][draw(_up_to(len(choices) - 1)) if len(choices) > 1 else 0]


def _value(draw: st.DrawFn, field: Field, step: int = 1) -> int:
    """Any value that fits, with weight on both ends and on the powers of two."""
    step = max(step, field.scale)
    return draw(_counts(field.lowest // step, field.highest // step)) * step


def _index(draw: st.DrawFn, field: slots.RegisterField, span: int, *, zero: bool = True) -> int:
    starts = field.starts(span)
    last = len(starts) - 1
    count = draw(_up_to(last, -1, last) if zero else _up_to(last, last))
    return ZERO if count < 0 else starts[count]


def _signs(draw: st.DrawFn, signs: slots.Signs) -> tuple[str, bool]:
    return (
        signs.spelled if signs.negate and draw(st.booleans()) else "",
        bool(signs.absolute) and draw(st.booleans()),
    )


@singledispatch
def _operand(slot: slots.AnySlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    raise NotImplementedError(f"no strategy for {type(slot).__name__}")


@_operand.register
def _(slot: slots.RegisterSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    index, file = _index(draw, slot.field, slot.span(modifiers)), R if slot.file is R else UR
    return file(index, *_signs(draw, slot.signs), _one_of(draw, slot.selectors.choices))


@_operand.register
def _(slot: slots.LiteralSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    return cast(Operand, slot.value)


@_operand.register
def _predicate(slot: slots.PredicateSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> P:
    index = PT.index - draw(_up_to(PT.index, 0)) if slot.takes_true else draw(_up_to(6))
    return slot.file(index, not slot.written and draw(st.booleans()))


@_operand.register
def _(slot: slots.IntegerSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    return _value(draw, slot.field)


@_operand.register
def _(slot: slots.PositiveSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    return _value(draw, slot.field) or 1


@_operand.register
def _(slot: slots.FloatSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    sign_at = slot.fields[0].width - 1
    magnitude = draw(_up_to(2**sign_at - 1, *(_FLOAT_EDGES if sign_at == 31 else _HALF_EDGES)))
    return FloatBits((draw(st.booleans()) << sign_at | magnitude) << slot.dropped, slot.width)


@_operand.register
def _(slot: slots.ConstantSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    base: R | UR = RZ
    if slot.base and slot.file:
        base = slot.file(_index(draw, slot.base, 1, zero=slot.file is R))
    place = _one_of(draw, slot.BANKS), _value(draw, slot.offset, slot.size(modifiers))
    return Constant(*place, *_signs(draw, slot.signs), base, _one_of(draw, slot.selectors.choices))


@_operand.register
def _(slot: slots.AddressSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    base = R(_index(draw, slot.base, slot.span(modifiers), zero=not slot.needs_base))
    uniform = UR(_index(draw, slot.uniform, slot.span(modifiers))) if slot.uniform else None
    is_narrow = bool(slot.wide) and draw(st.booleans())
    if base == RZ:
        steps = draw(_up_to(slot.offset.highest // slot.offset.scale))
        return Address(RZ, steps * slot.offset.scale, 1, uniform, slot.narrow_without_base)
    scale = _one_of(draw, slot.SCALES if slot.scale else [1])
    return Address(base, _value(draw, slot.offset), scale, uniform, is_narrow)


@_operand.register
def _(slot: slots.UniformAddressSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    uniform = UR(_index(draw, slot.uniform, slot.span(modifiers), zero=not slot.needs_base))
    return Address(RZ, _value(draw, slot.offset) if slot.offset else 0, 1, uniform)


@_operand.register
def _(slot: slots.WideAddressSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    place = R(_index(draw, slot.base, 2, zero=not slot.needs_base)), _value(draw, slot.offset)
    if (slot.implied or not slot.required) and not draw(st.booleans()):
        return WideAddress(*place)
    descriptor = UR(_index(draw, slot.descriptor, 2))
    return WideAddress(*place, descriptor, bool(slot.shown) and draw(st.booleans()))


@_operand.register
def _(slot: slots.PairedDescriptorSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    place = R(_index(draw, slot.base, 2)), _value(draw, slot.offset)
    if not (slot.only_descriptor and draw(st.booleans())):
        return WideAddress(*place)
    return WideAddress(*place, slot.only_descriptor, bool(slot.shown) and draw(st.booleans()))


@_operand.register
def _(slot: slots.AddressPairSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    return WideAddress(R(_index(draw, slot.base, 2, zero=False)))


@_operand.register
def _(slot: slots.CachePolicySlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    return CachePolicy(UR(_index(draw, slot.field, 2)))


@_operand.register
def _(slot: slots.MatrixDescriptorsSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    options = (option for option in slot.options if draw(st.booleans()))
    return MatrixDescriptors(UR(_index(draw, slot.field, 4)), (*options,))


@_operand.register
def _(slot: slots.NamedSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    return Named(_one_of(draw, slot.choices))


@_operand.register
def _(slot: slots.ScoreboardsSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    return slot.decode(slot.fields[0].put(_value(draw, slot.fields[0])))


@_operand.register
def _(slot: slots.TargetSlot, modifiers: slots.Modifiers, draw: st.DrawFn) -> Operand:
    far = min(2**40, slot.field.highest // 16)
    return Relative(16 * draw(st.integers(-64, 64) | st.integers(-far, far)))


@cache
def _controls(scoreboards: str, reuse_mask: int) -> st.SearchStrategy[Control]:
    def boards(kind: str) -> st.SearchStrategy[int | None]:
        return st.sampled_from([None, *(SCOREBOARDS if kind in scoreboards else ())])

    reuse = st.sampled_from([flags for flags in range(16) if not flags & ~reuse_mask])
    scoreboarding = boards("W"), boards("R"), st.integers(0, 63)
    no = st.just(False)
    yielding = st.builds(
        Control, st.integers(0, MAX_STALL), st.just(True), *scoreboarding, st.just(0), no
    )
    return yielding | st.builds(Control, st.integers(1, 11), no, *scoreboarding, reuse, no)


def _instruction(draw: st.DrawFn, form: Form) -> Instruction:
    modifiers = _one_of(draw, form.spellings)
    named: dict[str, Operand] = {}
    for slot in sorted(form.slots, key=lambda slot: bool(slot.depends_on)):
        named[slot.name] = _operand(slot.given(named.get(slot.depends_on)), modifiers, draw)
    operands = tuple(named[slot.name] for slot in form.slots)
    guard = _predicate(form.guard, (), draw) if form.guard else PT
    # Having no guard is spelled PT in both files.
    guard = PT if guard.index == PT.index and not guard.negated else guard
    control = draw(_controls(form.scoreboards, form.reuse_mask))
    if not form.can_wait:
        control = control._replace(wait=0)
    if not form.reuse_mask and control.stall and (control.yields or not form.hint_needs_yield):
        control = control._replace(hint=draw(st.booleans()))
    drawn = Instruction(form, modifiers, operands, guard, control)
    if form.one_negation and drawn.negates_a_and_b:
        plain = _one_of(draw, "ab")
        return drawn.with_operand(plain, replace(drawn.operand(plain), sign=""))
    return drawn


@st.composite
def instructions_of(draw: st.DrawFn, form: Form) -> Instruction:
    """Legal instructions of one form, with any modifiers, guard and control."""
    return _instruction(draw, form)


@st.composite
def instructions(draw: st.DrawFn, arch: str = "sm_86") -> Instruction:
    """Legal instructions of any form. Each encodes; a sequence of them need not make sense."""
    return _instruction(draw, _one_of(draw, forms(get_arch(arch))))
