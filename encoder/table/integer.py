"""Moves, integer arithmetic, logic and comparisons."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, FROM_SM90, FROM_SM100, NATIVE
from encoder.bits import Field, bits
from encoder.form import Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.operands import RZ, UR, Named, Operand
from encoder.slots import AnySlot, IntegerSlot, Modifiers, NamedSlot, NumberSlot, PredicateSlot
from encoder.table.layout import (
    ANY_B_OR_C,
    COMBINE,
    NOT_PT_AS_P,
    P_IN,
    PT_AS_U,
    RZ_AS_C,
    UNSIGNED,
    D,
    Source,
    arithmetic,
    destination,
    only,
    predicate_out,
)
from encoder.traits import Traits

THREAD_COORDINATES = {
    "SR_LANEID": 0x00,
    **{f"SR_TID.{axis}": 0x21 + step for step, axis in enumerate("XYZ")},
    **{f"SR_CTAID.{axis}": 0x25 + step for step, axis in enumerate("XYZ")},
}
_CLOCKS = {"SR_CLOCKLO": 0x50, "SR_GLOBALTIMERLO": 0x52}
_HIGH_CLOCKS = {"SR_CLOCKHI": 0x51, "SR_GLOBALTIMERHI": 0x53}
_OTHER_SPECIALS = {
    "SR_VIRTID": 0x03,
    "SR_SMEMSZ": 0x32,
    "SR_VIRTUALSMID": 0x43,
    **_CLOCKS,
    **_HIGH_CLOCKS,
    "SR_LMEMHIOFF": 0x37,
    **{f"SR_{name}MASK": 0x38 + step for step, name in enumerate(("EQ", "LT", "LE", "GT", "GE"))},
}
_SPECIALS_OF_SM90 = {"SR_VIRTCFG": 0x02, "SR_SWINHI": 0x2F, "SR_CgaCtaId": 0x88}
SRZ = Named("SRZ")

_SPECIAL = Field("special register", 72, 79)
_MAYBE_U = predicate_out("u", optional=True)
MOVES = Traits(moves=True, loads_immediates=True)
LONG_IMMEDIATE = NumberSlot("b", Field("immediate", 24, 87))
_LOADS_IMMEDIATES = Traits(loads_immediates=True)
_COMPARE = choice("comparison", 76, 78, ["F", "LT", "EQ", "LE", "GT", "NE", "GE", "T"])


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


def special_register(arch: Arch) -> NamedSlot:
    names = THREAD_COORDINATES | (_OTHER_SPECIALS if arch in NATIVE else {})
    return NamedSlot("a", _SPECIAL, names | (_SPECIALS_OF_SM90 if arch in FROM_SM90 else {}))


def _counters(arch: Arch) -> Iterator[Form]:
    """The special registers that are read at a fixed latency."""
    pairs = {SRZ.name: 0xFF} | (_CLOCKS if arch in NATIVE else {})
    yield Form(
        "CS2R", 0x805, Unit.PAIR, (destination(2), NamedSlot("a", _SPECIAL, pairs)), fixed=bits(80)
    )
    words = pairs | _HIGH_CLOCKS | ({"SR_CgaSize": 0x8A} if arch in FROM_SM100 else {})
    slots = D, NamedSlot("a", _SPECIAL, words)
    yield Form("CS2R", 0x805, Unit.PAIR, slots, (always("32"),), available=NATIVE)


def _wide_multiplies(arch: Arch) -> Iterator[Form]:
    """IMAD with a 64-bit C. WIDE keeps the whole sum, and HI its high word."""
    factors = Source("a"), Source("b", immediate="signed")
    halves = [("WIDE", 0x025, Unit.WIDE, 2), ("HI", 0x027, Unit.HIGH, 1)]
    negation = "-" if arch in NATIVE else ""
    for (name, opcode, unit, words), carries in product(halves, (False, True)):
        operands: list[AnySlot | Source] = [destination(words), _MAYBE_U, *factors]
        modifiers = [always(name), UNSIGNED]
        imad = partial(
            arithmetic, arch, "IMAD", opcode, unit, layouts="RR IR CR UR RC RU",
            traits=_LOADS_IMMEDIATES,
        )  # fmt: skip
        if carries:
            operands += [Source("c", "~", span=2), P_IN]
            yield from imad(operands, [*modifiers, always("X")], fixed=bits(74), available=NATIVE)
        else:
            operands.append(Source("c", negation, span=2))
            available = EVERYWHERE if name == "WIDE" else NATIVE
            yield from imad(operands, modifiers, fixed=NOT_PT_AS_P, available=available)


def _shifted_additions(arch: Arch) -> Iterator[Form]:
    """LEA. HI shifts the pair C:A and keeps the high word. With SX32, C is the sign of A."""
    for name, available in (
        ("", EVERYWHERE), ("HI.X", EVERYWHERE),
        ("X", NATIVE), ("HI", NATIVE), ("HI.SX32", NATIVE), ("HI.X.SX32", NATIVE),
    ):  # fmt: skip
        high, carries, extends = (part in name.split(".") for part in ("HI", "X", "SX32"))
        has_c = high and not extends
        fixed = high << 80 | extends << 73 | (bits(74) if carries else NOT_PT_AS_P)
        fixed |= 0 if has_c else RZ_AS_C
        op = partial(
            arithmetic, arch, "LEA", 0x011, Unit.ALU,
            modifiers=[always(name, "variant")], fixed=fixed, one_negation=True,
        )  # fmt: skip
        sign = ("~" if carries else "-") if arch in NATIVE else ""
        first: list[AnySlot | Source] = [D, _MAYBE_U, Source("a", sign)]
        last: list[AnySlot | Source] = [Source("c")] if has_c else []
        last.append(IntegerSlot("shift", 75, 79))
        if carries:
            last.append(P_IN)
        yield from op([*first, Source("b", sign), *last], available=available)
        if has_c:  # B moves to where the shift leaves it no sign bit.
            yield from op([*first, Source("b"), *last], layouts="RI", available=NATIVE)


def _pairs(arch: Arch) -> Iterator[Form]:
    """Blackwell's operations on 64 bits, and its addition of two terms."""
    op, d, wide = partial(arithmetic, arch), destination(2), (always("64"),)
    a, b = Source("a", span=2), Source("b", span=2, immediate="signed")
    move = partial(op, "MOV", 0x002, Unit.ALU_64, modifiers=wide, traits=MOVES)
    yield from move([d, b], layouts="RR UR", fixed=0xF << 72 | bits(80))
    yield Form("MOV", 0x402, Unit.ALU_64, (d, LONG_IMMEDIATE), wide, traits=MOVES)
    # The opcodes are those in which C would be the constant or the immediate.
    for opcode, second, fixed in (
        (0x607, b.slot("R", 32, arch), 0),
        (0x407, NumberSlot("b", Field("immediate", 32, 64, signed=True)), 0),
        (0xE07, b.slot("U", 32, arch), bits(91)),
    ):
        slots = d, a.slot("R", 24, arch), second, P_IN
        yield Form("SEL", opcode, Unit.ALU_64, slots, wide, fixed)
    yield from op(
        "ISETP", 0x00C, Unit.ALU_64, [predicate_out("u"), predicate_out("v"), a, b, P_IN],
        [_COMPARE, choice("type", 73, 73, ["U64", "S64"]), COMBINE], fixed=7 << 68 | bits(80),
    )  # fmt: skip

    for words, carries in product((1, 2), (False, True)):
        terms = [Source(name, "~" if carries else "-", words, "signed") for name in "ab"]
        yield from op(
            "IADD", 0x035, Unit.ALU_64 if words == 2 else Unit.ALU,
            [destination(words), _MAYBE_U, *terms, *[P_IN][:carries]],
            [always("64" if words == 2 else "", "width"), always("X" if carries else "", "X")],
            fixed=(words - 1) << 73 | (bits(74) if carries else NOT_PT_AS_P), one_negation=True,
        )  # fmt: skip


def entries(arch: Arch) -> Iterator[Form]:
    op = partial(arithmetic, arch)
    a, b, c = (Source(name) for name in "abc")
    signed_b = Source("b", immediate="signed")
    u, v = predicate_out("u"), predicate_out("v")

    yield from op("MOV", 0x002, Unit.ALU, [D, b], fixed=0xF << 72, traits=MOVES)
    yield Form("S2R", 0x919, Unit.SPECIAL, (D, special_register(arch)))
    yield from _counters(arch)

    # Blackwell always prints both carries out.
    carries = [predicate_out(name, optional=arch.sm < 100) for name in "uv"]
    terms = [Source(name, "-", immediate="signed") for name in "abc"]
    add = partial(op, "IADD3", 0x010, Unit.ALU, one_negation=True)
    yield from add([D, *carries, *terms], fixed=NOT_PT_AS_P | 0xF << 77)
    terms = [Source(name, "~", immediate="signed") for name in "abc"]
    operands: list[AnySlot | Source] = [D, *carries, *terms, P_IN, PredicateSlot("q", 77)]
    yield from add(operands, [always("X")], fixed=bits(74))

    yield from op(
        "IMAD", 0x024, Unit.FMA, [D, a, signed_b, Source("c", "-", immediate="signed")],
        [UNSIGNED], layouts=ANY_B_OR_C, fixed=PT_AS_U | NOT_PT_AS_P, alias=_imad_alias,
        traits=_LOADS_IMMEDIATES,
    )  # fmt: skip
    yield from op(
        "IMAD", 0x024, Unit.FMA, [D, a, signed_b, Source("c", "~", immediate="signed"), P_IN],
        [UNSIGNED, always("X")], layouts=ANY_B_OR_C, fixed=PT_AS_U | bits(74),
        traits=_LOADS_IMMEDIATES,
    )  # fmt: skip
    yield from _wide_multiplies(arch)
    yield from _shifted_additions(arch)
    yield from only(FROM_SM100, _pairs(arch))

    yield from op(
        "SHF", 0x019, Unit.ALU, [D, a, b, c],
        [
            choice("direction", 76, 76, ["L", "R"]),
            flag("W", 75),
            choice("type", 73, 74, ["S64", "U64", "S32", "U32"]),
            flag("HI", 80),
        ],
        layouts=ANY_B_OR_C,
    )  # fmt: skip
    table = IntegerSlot("table", 72, 79)
    yield from op("LOP3", 0x012, Unit.ALU, [_MAYBE_U, D, a, b, c, table, P_IN], [always("LUT")])
    mode = choice("mode", 72, 74, ["", "F4E", "B4E", "RC8", "ECL", "ECR", "RC16"]).only(NATIVE)
    yield from op("PRMT", 0x016, Unit.ALU, [D, a, b, c], [mode], layouts=ANY_B_OR_C)
    yield from op("SEL", 0x007, Unit.ALU, [D, a, b, P_IN])

    compared: list[AnySlot | Source] = [u, v, a, signed_b, P_IN]
    yield from op("ISETP", 0x00C, Unit.ALU, compared, [_COMPARE, UNSIGNED, COMBINE], fixed=7 << 68)
    yield from op(
        "ISETP", 0x00C, Unit.ALU, [*compared, PredicateSlot("q", 68)],
        [_COMPARE, UNSIGNED, COMBINE, always("EX")], fixed=bits(72),
    )  # fmt: skip
