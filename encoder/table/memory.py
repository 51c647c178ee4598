"""Loads and stores of global, shared, local and constant memory, and asynchronous copies."""

from collections.abc import Iterator
from dataclasses import replace

from encoder.arch import Arch
from encoder.bits import Field, bits
from encoder.form import UNIFORM_GUARD, Form, Modifier, Unit, always, choice, flag
from encoder.operands import UR, R
from encoder.slots import (
    AddressSlot,
    AnySlot,
    ConstantSlot,
    IntegerSlot,
    NamedSlot,
    PredicateSlot,
    RegisterField,
    RegisterSlot,
    ScoreboardsSlot,
    WideAddressSlot,
)
from encoder.table.layout import (
    PT_AS_P,
    PT_AS_U,
    RZ_AS_A,
    D,
    destination,
    if_complete,
    predicate_out,
    uniform_destination,
    uniform_width,
)

DESCRIPTOR = UR(4)
"""Where ptxas loads the global-memory descriptor, unless it is short of uniform registers."""
NARROW_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2}
SCOPES = {"STRONG.SM": 5, "STRONG.GPU": 7, "STRONG.SYS": 10}
OFFSET = Field("offset", 40, 63, signed=True)
PLAIN = AddressSlot("address", 24, OFFSET, span=2)

_WORDS = {"64": 2, "128": 4}
_LOADED, _STORED = destination(_WORDS), RegisterSlot("b", 32, span=_WORDS)
_EXTENDED = always("E")
# Hints to the caches, which change no result.
_EVICTION = choice(84, 86, ["EF", "", "EL", "LU", "EU", "NA"])
_PREFETCHES = ["", "LTC64B", "LTC128B", "LTC256B"]


def _width(arch: Arch, widest: str = "128") -> Modifier:
    names = [*NARROW_BYTES, "", "64", "128"]
    known = range(0 if arch.complete else names.index(""), names.index(widest) + 1)
    return choice(73, 75, {names[value]: value for value in known})


def described(
    arch: Arch,
    at: int,
    selector: int = 76,
    offset: Field = OFFSET,
    *,
    optional: bool = False,
    needs_base: bool = False,
) -> WideAddressSlot:
    hides = arch.sm < 90
    return WideAddressSlot(
        "address",
        offset,
        RegisterField("descriptor", at, at + uniform_width(arch) - 1),
        selector=selector,
        shown_at=101 if hides else None,
        implied=DESCRIPTOR if hides and not optional else None,
        required=not optional,
        needs_base=needs_base,
    )


def with_uniform_offset(form: Form, opcode: int, at: int) -> Form:
    """The variant of a shared or local access whose address adds the uniform register at `at`."""

    def widened(slot: AnySlot) -> AnySlot:
        if not isinstance(slot, AddressSlot):
            return slot
        scale_at = slot.scale.low if slot.scale else None
        return AddressSlot(slot.name, slot.base.low, slot.offset, scale_at=scale_at, uniform_at=at)

    return replace(
        form, opcode=opcode, slots=tuple(map(widened, form.slots)), fixed=form.fixed | bits(91)
    )


def _global(arch: Arch) -> Iterator[Form]:
    common, wide = bits(72) if arch.complete else bits(72, 84), bits(90, 91)
    scopes = SCOPES if arch.complete else {}
    load = (
        _EXTENDED, *if_complete(arch, _EVICTION, choice(68, 69, _PREFETCHES)), _width(arch),
        choice(77, 80, {"": 0, "CONSTANT": 4} | scopes),
    )  # fmt: skip
    store = (
        _EXTENDED,
        *if_complete(arch, _EVICTION),
        _width(arch),
        *if_complete(arch, choice(77, 80, {"": 0} | scopes)),
    )
    source, target = (_LOADED, described(arch, 32)), (described(arch, 64), _STORED)

    # Bit 76 has no known meaning here. ptxas's helpers clear it, which our text calls NODESC.
    unprinted = if_complete(arch, choice(76, 76, ["NODESC", ""]))
    fixed = common | PT_AS_U | (0 if unprinted else bits(76))
    yield Form("LDG", 0x381, Unit.GLOBAL, (_LOADED, PLAIN), load + unprinted, fixed)
    yield Form("LDG", 0x981, Unit.GLOBAL, source, load, common | PT_AS_U | wide)
    yield Form("STG", 0x386, Unit.GLOBAL, (PLAIN, _STORED), store, common | bits(76), "R")
    yield Form("STG", 0x986, Unit.GLOBAL, target, store, common | wide, "R")
    if arch.complete:
        # A generic address may point into any of global, shared and local memory. QSPC asks which.
        yield Form("LD", 0x980, Unit.GLOBAL, source, load, common | wide)
        yield Form("ST", 0x985, Unit.GLOBAL, target, store, common | wide, "R")
        ahead = AddressSlot("address", 24, Field("offset", 32, 63, signed=True), span=2)
        prefetch = _EXTENDED, choice(87, 87, ["PF1", "PF2"])
        yield Form("CCTL", 0x98F, Unit.GLOBAL, (ahead,), prefetch, bits(72), "R")
        space = _EXTENDED, choice(73, 74, ["G", "L", "S"])
        yield Form("QSPC", 0x3AA, Unit.SHARED, (predicate_out("u"), D, PLAIN), space, bits(72))


def _shared_and_local(arch: Arch) -> Iterator[Form]:
    plain, scaled = (AddressSlot("address", 24, OFFSET, scale_at=at) for at in (None, 78))
    width = _width(arch)
    matrices = always("16"), choice(78, 78, ["M88", "MT88"]), choice(72, 73, ["", "2", "4"])
    load = Form("LDS", 0x984, Unit.SHARED, (_LOADED, scaled), (width,))
    store = Form("STS", 0x388, Unit.SHARED, (scaled, _STORED), (width,), scoreboards="R")
    fragments = Form("LDSM", 0x83B, Unit.SHARED, (destination({"2": 2, "4": 4}), plain), matrices)
    yield from (load, store, fragments)
    if not arch.complete:
        return
    fill = Form("LDL", 0x983, Unit.GLOBAL, (_LOADED, plain), (_EVICTION, width))
    spill = Form("STL", 0x387, Unit.GLOBAL, (plain, _STORED), (_EVICTION, width), scoreboards="R")
    yield from (fill, spill)
    yield from (with_uniform_offset(form, form.opcode, 32) for form in (load, fragments, fill))
    yield from (with_uniform_offset(store, 0x988, 64), with_uniform_offset(spill, 0x987, 64))


def _asynchronous(arch: Arch) -> Iterator[Form]:
    target = AddressSlot("target", 16, Field("shared offset", 44, 63, signed=True))
    source = described(arch, 64, offset=Field("global offset", 32, 43, signed=True), optional=True)
    if arch.sm < 100:
        width, widest, wide = choice(73, 75, {"": 4, "64": 5, "128": 6}), 6 << 73, bits(70)
    else:
        width, widest, wide = choice(74, 75, ["", "64", "128"]), 2 << 74, bits(83)
    # Where the predicate is false, zeros are copied. With ZFILL, so are as many of the last bytes
    # as the source's address is past its alignment.
    slots: tuple[AnySlot, ...] = (
        target,
        source,
        *[PredicateSlot("p", 87, optional=True)] * arch.complete,
    )
    fixed = wide | bits(84, 91) | (0 if arch.complete else PT_AS_P)
    prefetch, zeros = (
        if_complete(arch, choice(71, 72, _PREFETCHES)),
        if_complete(arch, flag("ZFILL", 82)),
    )
    cached = (_EXTENDED, *prefetch, width, *zeros)
    yield Form("LDGSTS", 0xFAE, Unit.GLOBAL, slots, cached, fixed | bits(81))
    # Only a 16-byte copy can bypass L1.
    bypass = (always("E.BYPASS"), *prefetch, always("128"), *zeros)
    yield Form("LDGSTS", 0xFAE, Unit.GLOBAL, slots, bypass, fixed | widest)
    yield Form("LDGDEPBAR", 0x9AF, Unit.GLOBAL)
    board = NamedSlot("board", Field("scoreboard", 44, 46), {f"SB{n}": n for n in range(6)})
    slots = (board, IntegerSlot("count", 38, 43), *[ScoreboardsSlot("also")] * arch.complete)
    yield Form("DEPBAR", 0x91A, Unit.CONTROL, slots, (always("LE"),), bits(47), scoreboards="")


def _constant(arch: Arch) -> Iterator[Form]:
    def place(
        low: int = 38, indexed: type[R] | type[UR] | None = None, origin: str = ""
    ) -> ConstantSlot:
        return ConstantSlot(
            "a", low=low, span=_WORDS, narrow=NARROW_BYTES, indexed=indexed, origin=origin
        )

    width, uniform = (_width(arch, "64"),), uniform_destination(arch, _WORDS)
    yield Form("LDC", 0xB82, Unit.CONSTANT, (_LOADED, place(indexed=R, origin="RZ")), width)
    if arch.sm >= 100:
        slots = (uniform, place(37, origin="URZ"))
        yield Form("LDCU", 0x7AC, Unit.CONSTANT, slots, width, RZ_AS_A | bits(91), "W", guard=None)
        return
    guard = UNIFORM_GUARD if arch.complete else None
    yield Form("ULDC", 0xAB9, Unit.UNIFORM, (uniform, place()), width, guard=guard)
    if arch.complete:
        slots = (uniform, place(indexed=UR))
        yield Form("ULDC", 0xABB, Unit.UNIFORM, slots, width, bits(91), guard=guard)


def forms(arch: Arch) -> Iterator[Form]:
    yield from _global(arch)
    yield from _shared_and_local(arch)
    yield from _asynchronous(arch)
    yield from _constant(arch)
