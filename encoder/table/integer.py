"""Moves, integer arithmetic, logic and comparisons."""

from collections.abc import Iterator, Sequence
from functools import partial

from encoder.arch import Arch
from encoder.bits import Field, bits
from encoder.form import Form, Unit, always, choice, flag
from encoder.operands import RZ, UR, Named, Operand
from encoder.slots import AnySlot, IntegerSlot, Modifiers, NamedSlot, PredicateSlot
from encoder.table.layout import (
    ANY_B_OR_C,
    NOT_PT_AS_P,
    P_IN,
    PT_AS_U,
    RZ_AS_C,
    D,
    Source,
    arithmetic,
    destination,
    predicate_out,
)

SPECIAL_REGISTERS = {
    "SR_LANEID": 0x00,
    **{f"SR_TID.{axis}": 0x21 + step for step, axis in enumerate("XYZ")},
    **{f"SR_CTAID.{axis}": 0x25 + step for step, axis in enumerate("XYZ")},
}
SRZ = Named("SRZ")
COMBINE = choice(74, 75, ["AND", "OR", "XOR"])

_SPECIAL = Field("special register", 72, 79)
_UNSIGNED = choice(73, 73, ["U32", ""])
_COMPARE = choice(76, 78, ["F", "LT", "EQ", "LE", "GT", "NE", "GE", "T"])


def _imad_alias(modifiers: Modifiers, operands: Sequence[Operand]) -> str:
    _, a, b, c = operands
    if isinstance(b, UR) or isinstance(c, UR):
        return ""
    no_addend = c in (RZ, -RZ)
    if a == RZ or b in (RZ, 0) or (b == 1 and no_addend):
        return "MOV"
    if b == 1:
        return "IADD"
    if isinstance(b, int) and b.bit_count() == 1 and b not in (1 << 16, 1 << 31) and no_addend:
        return "SHL"
    return ""


def forms(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch)
    a, b, c = (Source(name) for name in "abc")
    signed_b = Source("b", immediate="signed")
    u, v = predicate_out("u"), predicate_out("v")
    maybe_u = predicate_out("u", optional=True)

    yield from op("MOV", 0x002, Unit.ALU, [D, b], fixed=0xF << 72)
    yield Form("S2R", 0x919, Unit.SPECIAL, (D, NamedSlot("a", _SPECIAL, SPECIAL_REGISTERS)))
    zero = NamedSlot("a", _SPECIAL, {SRZ.name: 0xFF})
    yield Form("CS2R", 0x805, Unit.PAIR, (destination(2), zero), fixed=bits(80))

    # Blackwell always prints both carries out.
    carries = [predicate_out(name, optional=arch.sm < 100) for name in "uv"]
    terms = [Source(name, "-", immediate="signed") for name in "abc"]
    yield from op("IADD3", 0x010, Unit.ALU, [D, *carries, *terms], fixed=NOT_PT_AS_P | 0xF << 77)
    terms = [Source(name, "~", immediate="signed") for name in "abc"]
    operands: list[AnySlot | Source] = [D, *carries, *terms, P_IN, PredicateSlot("q", 77)]
    yield from op("IADD3", 0x010, Unit.ALU, operands, [always("X")], fixed=bits(74))

    yield from op(
        "IMAD", 0x024, Unit.FMA, [D, a, signed_b, Source("c", "-", immediate="signed")],
        [_UNSIGNED], layouts=ANY_B_OR_C, fixed=PT_AS_U | NOT_PT_AS_P, alias=_imad_alias,
    )  # fmt: skip
    yield from op(
        "IMAD", 0x024, Unit.FMA, [D, a, signed_b, Source("c", "~", immediate="signed"), P_IN],
        [_UNSIGNED, always("X")], layouts=ANY_B_OR_C, fixed=PT_AS_U | bits(74),
    )  # fmt: skip
    yield from op(
        "IMAD", 0x025, Unit.WIDE, [destination(2), maybe_u, a, signed_b, Source("c", span=2)],
        [always("WIDE"), _UNSIGNED], layouts="RR IR CR UR RC RU", fixed=NOT_PT_AS_P,
    )  # fmt: skip

    shift = IntegerSlot("shift", 75, 79)
    yield from op("LEA", 0x011, Unit.ALU, [D, maybe_u, a, b, shift], fixed=RZ_AS_C | NOT_PT_AS_P)
    yield from op(
        "LEA", 0x011, Unit.ALU, [D, maybe_u, a, b, c, shift, P_IN], [always("HI.X")],
        fixed=bits(74, 80),
    )  # fmt: skip
    yield from op(
        "SHF", 0x019, Unit.ALU, [D, a, b, c],
        [
            choice(76, 76, ["L", "R"]),
            flag("W", 75),
            choice(73, 74, ["S64", "U64", "S32", "U32"]),
            flag("HI", 80),
        ],
        layouts=ANY_B_OR_C,
    )  # fmt: skip
    table = IntegerSlot("table", 72, 79)
    yield from op("LOP3", 0x012, Unit.ALU, [maybe_u, D, a, b, c, table, P_IN], [always("LUT")])
    yield from op("PRMT", 0x016, Unit.ALU, [D, a, b, c], layouts=ANY_B_OR_C)
    yield from op("SEL", 0x007, Unit.ALU, [D, a, b, P_IN])

    compared: list[AnySlot | Source] = [u, v, a, signed_b, P_IN]
    yield from op("ISETP", 0x00C, Unit.ALU, compared, [_COMPARE, _UNSIGNED, COMBINE], fixed=7 << 68)
    yield from op(
        "ISETP", 0x00C, Unit.ALU, [*compared, PredicateSlot("q", 68)],
        [_COMPARE, _UNSIGNED, COMBINE, always("EX")], fixed=bits(72),
    )  # fmt: skip
