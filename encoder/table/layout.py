"""The operand layouts that many forms share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from encoder.arch import Arch
from encoder.form import Form, Modifier, Unit
from encoder.operands import UR, Operand
from encoder.slots import (
    AnySlot,
    ConstantSlot,
    FloatSlot,
    IntegerSlot,
    Modifiers,
    PredicateSlot,
    RegisterSlot,
    Signs,
    Span,
)

RZ_AS_A = 0xFF << 24
RZ_AS_C = 0xFF << 64
PT_AS_U = 7 << 81
PT_AS_V = 7 << 84
PT_AS_P = 7 << 87
NOT_PT_AS_P = 0xF << 87


def destination(span: Span = 1) -> RegisterSlot:
    return RegisterSlot("d", 16, span=span, written=True)


def uniform_width(arch: Arch) -> int:
    return 8 if arch.sm >= 100 else 6


def uniform_destination(arch: Arch, span: Span = 1) -> RegisterSlot:
    return RegisterSlot("d", 16, file=UR, width=uniform_width(arch), span=span, written=True)


def predicate_out(name: str, *, optional: bool = False) -> PredicateSlot:
    return PredicateSlot(name, {"u": 81, "v": 84}[name], written=True, optional=optional)


D = destination()
P_IN = PredicateSlot("p", 87)


@dataclass(frozen=True)
class Source:
    """An arithmetic source, before the opcode's bits 9 to 11 say what it is and where it lies.

    `signs` holds any of `-`, `~` and `|`. `immediate` is `hex`, `signed`, `f32` or `f64`.
    """

    name: str
    signs: str = ""
    span: int = 1
    immediate: str = "hex"
    reuse: bool = True

    def _signs(self, at: int) -> Signs:
        negate, absolute = {24: (72, 73), 32: (63, 62), 64: (75, 74)}[at]
        spelled = self.signs.strip("|")
        return Signs(negate if spelled else None, absolute if "|" in self.signs else None, spelled)

    def slot(self, kind: str, at: int, arch: Arch) -> AnySlot:
        name, span, signs = self.name, self.span, self._signs(at)
        match kind:
            case "R":
                flag = 1 << "abc".index(name) if self.reuse else 0
                return RegisterSlot(name, at, span=span, signs=signs, reuse=flag)
            case "U":
                return RegisterSlot(
                    name, at, file=UR, width=uniform_width(arch), span=span, signs=signs
                )
            case "C":
                return ConstantSlot(name, span=span, signs=signs)
            case _ if self.immediate.startswith("f"):
                return FloatSlot(name, int(self.immediate[1:]))
            case _:
                return IntegerSlot(name, 32, 63, prints_signed=self.immediate == "signed")


# What B and C are (Register, Immediate, Constant, Uniform), by the value of bits 9 to 11.
_LAYOUTS = {"RR": 1, "RI": 2, "RC": 3, "IR": 4, "CR": 5, "UR": 6, "RU": 7}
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
    alias: Callable[[Modifiers, Sequence[Operand]], str] | None = None,
) -> Iterator[Form]:
    """One form for each of an arithmetic opcode's operand layouts."""
    for layout in layouts.split():
        if "C" in layout and arch.sm >= 100:
            continue  # Blackwell has no constant operands.
        b, c = layout[0], layout[1]
        # Bits 32 to 63 hold whichever source is not a register, and B moves out of its way.
        swapped = c != "R"
        places = {"a": ("R", 24), "b": (b, 64 if swapped else 32), "c": (c, 32 if swapped else 64)}
        slots = tuple(
            item.slot(*places[item.name], arch) if isinstance(item, Source) else item
            for item in operands
        )
        uniform = ("U" in layout) << 91
        yield Form(
            mnemonic,
            _LAYOUTS[layout] << 9 | opcode,
            unit,
            slots,
            tuple(modifiers),
            fixed | uniform,
            alias=alias,
        )
