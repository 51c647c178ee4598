"""Bit fields, packed integers and predicate logic."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import BEFORE_SM100, NATIVE
from encoder.bits import SplitField, bits
from encoder.form import Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.operands import UP
from encoder.slots import (
    AnySlot,
    IntegerSlot,
    NamedSlot,
    NumberSlot,
    PredicateMaskSlot,
    PredicateSlot,
    RegisterSlot,
    Selectors,
)
from encoder.table.layout import (
    ANY_B_OR_C,
    P_IN,
    UNSIGNED,
    D,
    Source,
    arithmetic,
    only,
    predicate_out,
    selectors,
)
from encoder.traits import Traits


def _fields(arch: Arch) -> Iterator[Form]:
    op, a, b = partial(arithmetic, arch), Source("a"), Source("b")
    wraps, maybe_u = flag("W", 75), predicate_out("u", optional=True)
    yield from op("BMSK", 0x01B, Unit.ALU, [D, a, b], [wraps])
    yield from op("SGXT", 0x01A, Unit.ALU, [D, a, b], [wraps, UNSIGNED])
    counted = Source("b", "~", reuse=False)
    yield from op("FLO", 0x100, Unit.MUFU, [D, maybe_u, counted], [UNSIGNED, flag("SH", 74)])
    yield from op("POPC", 0x109, Unit.MUFU, [D, counted])
    yield from op("BREV", 0x101, Unit.MUFU, [D, Source("b", reuse=False)])


def _packed(arch: Arch) -> Iterator[Form]:
    op, (a, b, c) = partial(arithmetic, arch), map(Source, "abc")
    signed_b, maybe_u = Source("b", immediate="signed"), predicate_out("u", optional=True)
    yield from op("IABS", 0x013, Unit.ALU, [D, signed_b])

    terms: list[AnySlot | Source] = [D, maybe_u, a, b, c]
    difference = partial(op, layouts=ANY_B_OR_C, available=BEFORE_SM100)
    yield from difference("VABSDIFF", 0x014, Unit.ALU, terms, [UNSIGNED])
    bytewise = choice("type", 73, 73, ["U8", ""], implied="S8"), flag("ACC", 75)
    yield from difference("VABSDIFF4", 0x015, Unit.ALU, terms, bytewise)

    dot = partial(op, "IDP", 0x026, Unit.FMA, [D, a, b, c])
    of_b = choice("b_type", 74, 74, ["U8", "S8"])
    yield from dot([always("4A"), choice("a_type", 73, 73, ["U8", "S8"]), of_b], layouts="RR CR UR")
    half = choice("half", 77, 77, ["LO", "HI"])
    pairs = always("2A"), half, choice("a_type", 73, 73, ["U16", "S16"]), of_b
    yield from dot(pairs, layouts="RR CR UR", fixed=bits(76))


def _predicates(arch: Arch) -> Iterator[Form]:
    """Each of PLOP3's three sources is a predicate, or the sign of a register."""
    results, q = (predicate_out("u"), predicate_out("v")), PredicateSlot("q", 77)
    second_table, lut = IntegerSlot("v_table", 16, 23), (always("LUT"),)
    tables = NumberSlot("u_table", SplitField("table", (64, 66), (72, 76))), second_table
    for r, fixed in (
        (PredicateSlot("r", 68), 0),
        (PredicateSlot("r", 68, file=UP), bits(67)),
    ):
        slots, traits = (*results, P_IN, q, r, *tables), Traits(combines_predicates=True)
        yield Form("PLOP3", 0x81C, Unit.ALU, slots, lut, fixed, traits=traits)

    a, b, c = (Source(name, selectors=Selectors({"SIGN": 0})) for name in "abc")
    by_opcode: dict[int, tuple[AnySlot | Source, ...]] = {
        0x01D: (P_IN, b, PredicateSlot("r", 68)),
        0x01E: (P_IN, b, c),
        0x01F: (a, b, c),
    }
    for opcode, sources in by_opcode.items():
        operands = *results, *sources, IntegerSlot("u_table", 72, 79), second_table
        yield from arithmetic(arch, "PLOP3", opcode, Unit.ALU, operands, lut, layouts="RR CR UR")

    file, byte = NamedSlot("file", None, {"PR": 0}), ("", "B1", "B2", "B3")
    saved = D, file, RegisterSlot("a", 24, reuse=1), PredicateMaskSlot("mask", written=False)
    yield Form("P2R", 0x803, Unit.ALU, saved, (choice("byte", 76, 77, byte, implied="B0"),))
    source = RegisterSlot("a", 24, reuse=1, selectors=selectors(76, *byte))
    restored = file, source, PredicateMaskSlot("mask", written=True)
    yield Form("R2P", 0x804, Unit.ALU, restored, traits=Traits(unpacks_predicates=True))


def entries(arch: Arch) -> Iterator[Form]:
    for part in (_fields, _packed, _predicates):
        yield from only(NATIVE, part(arch))
