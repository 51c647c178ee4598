"""The operand layouts that many forms share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, Availability
from encoder.bits import Field, bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, choice, flag
from encoder.operands import UR, Operand
from encoder.slots import (
    AnySlot,
    ConstantSlot,
    FloatSlot,
    IntegerSlot,
    Modifiers,
    NumberSlot,
    PredicateSlot,
    RegisterField,
    RegisterSlot,
    Selectors,
    Signs,
    Span,
)
from encoder.slots.base import NO_SELECTORS
from encoder.traits import ONLY_COMPUTES, Traits

RZ_AS_A = 0xFF << 24
RZ_AS_C = 0xFF << 64
PT_AS_U = 7 << 81
PT_AS_P = 7 << 87
NOT_PT_AS_P = 0xF << 87


def destination(span: Span = 1) -> RegisterSlot:
    return RegisterSlot("d", 16, span=span, written=True)


def uniform_width(arch: Arch) -> int:
    return 8 if arch.sm >= 100 else 6


def uniform_field(
    arch: Arch, at: int, name: str = "address", widest_alignment: int | None = None
) -> RegisterField:
    return RegisterField(name, at, at + uniform_width(arch) - 1, widest_alignment)


def uniform_source(arch: Arch, name: str, at: int, span: Span = 1) -> RegisterSlot:
    return RegisterSlot(name, at, file=UR, width=uniform_width(arch), span=span)


def uniform_destination(arch: Arch, span: Span = 1) -> RegisterSlot:
    return RegisterSlot("d", 16, file=UR, width=uniform_width(arch), span=span, written=True)


def predicate_out(name: str, *, optional: bool = False) -> PredicateSlot:
    return PredicateSlot(name, {"u": 81, "v": 84}[name], written=True, optional=optional)


D = destination()
P_IN = PredicateSlot("p", 87)
COMBINE = choice("combine", 74, 75, ["AND", "OR", "XOR"])
UNSIGNED = choice("type", 73, 73, ["U32", ""], implied="S32")
ROUNDING = choice("rounding", 78, 79, ["", "RM", "RP", "RZ"])
SATURATE = flag("SAT", 77)
FTZ = flag("FTZ", 80)
FLOAT_COMPARISONS = "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T".split()  # noqa: SIM905


def only(available: Availability, forms: Iterable[Form]) -> Iterator[Form]:
    """The forms, for just these architectures."""
    return (replace(form, available=form.available & available) for form in forms)


def selectors(at: int, *names: str) -> Selectors:
    return Selectors({name: value << at for value, name in enumerate(names)})


@dataclass(frozen=True)
class Source:
    """An arithmetic source, before the opcode's bits 9 to 11 say what it is and where it lies.

    `signs` holds any of `-`, `~` and `|`. `immediate` is `hex`, `signed`, `f16`, `f32` or `f64`.
    """

    name: str
    signs: str = ""
    span: int = 1
    immediate: str = "hex"
    reuse: bool = True
    selectors: Selectors = NO_SELECTORS

    SIGN_BITS: ClassVar = {24: (72, 73), 32: (63, 62), 64: (75, 74)}

    def _signs(self, at: int) -> Signs:
        negate, absolute = self.SIGN_BITS[at]
        spelled = self.signs.strip("|")
        return Signs(negate if spelled else None, absolute if "|" in self.signs else None, spelled)

    def slots(self, kind: str, at: int, arch: Arch) -> list[AnySlot]:
        return [self.slot(kind, at, arch)]

    def slot(self, kind: str, at: int, arch: Arch) -> AnySlot:
        name, span, signs, parts = self.name, self.span, self._signs(at), self.selectors
        match kind:
            case "R":
                reuse = 1 << "abc".index(name) if self.reuse else 0
                return RegisterSlot(name, at, span=span, signs=signs, reuse=reuse, selectors=parts)
            case "U":
                return RegisterSlot(
                    name,
                    at,
                    file=UR,
                    width=uniform_width(arch),
                    span=span,
                    signs=signs,
                    selectors=parts,
                )
            case "C":
                return ConstantSlot(name, span=span, signs=signs, selectors=parts)
            case _ if self.immediate.startswith("f"):
                width = int(self.immediate[1:])
                return FloatSlot(name, width, 32, 47 if width == 16 else 63)
            case _ if self.immediate == "signed" and span == 2:  # Extended by its sign.
                return NumberSlot(name, Field("immediate", 32, 63, signed=True))
            case _:
                signed = self.immediate == "signed"
                return IntegerSlot(name, 32, 63, prints_signed=signed, is_high_word=span == 2)


# What B and C are (Register, Immediate, Constant, Uniform), by the value of bits 9 to 11.
_LAYOUTS = {"RR": 1, "RI": 2, "RC": 3, "IR": 4, "CR": 5, "UR": 6, "RU": 7}
_CONSTANT_OPERANDS = Availability(last=99, portable=True)  # Blackwell has none.
ANY_B = "RR IR CR UR"
ANY_C = "RR RI RC RU"
ANY_B_OR_C = "RR IR CR UR RI RC RU"


def arithmetic(
    arch: Arch,
    mnemonic: str,
    opcode: int,
    unit: Unit,
    operands: Sequence[AnySlot | Source],
    modifiers: Sequence[Modifier] = (),
    *,
    layouts: str = ANY_B,
    fixed: int = 0,
    traits: Traits = ONLY_COMPUTES,
    available: Availability = EVERYWHERE,
    by_layout: Mapping[str, Availability] | None = None,
    alias: Callable[[Modifiers, Sequence[Operand]], str] | None = None,
    one_negation: bool = False,
) -> Iterator[Form]:
    """One form for each of an arithmetic opcode's operand layouts.

    `by_layout` has the layouts that fewer architectures have than the opcode.
    """
    for layout in layouts.split():
        limited = available & _CONSTANT_OPERANDS if "C" in layout else available
        if by_layout and layout in by_layout:
            limited &= by_layout[layout]
        b, c = layout[0], layout[1]
        # Bits 32 to 63 hold whichever source is not a register, and B moves out of its way.
        swapped = c != "R"
        places = {"a": ("R", 24), "b": (b, 64 if swapped else 32), "c": (c, 32 if swapped else 64)}
        slots = tuple(
            slot
            for item in operands
            for slot in (
                item.slots(*places[item.name], arch) if isinstance(item, Source) else [item]
            )
        )
        yield Form(
            mnemonic,
            _LAYOUTS[layout] << 9 | opcode,
            unit,
            slots,
            tuple(modifiers),
            fixed | bits(91) if "U" in layout else fixed,
            traits=traits,
            available=limited,
            alias=alias,
            one_negation=one_negation,
        )
