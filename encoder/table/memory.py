"""Loads and stores of global, shared, local and constant memory, and asynchronous copies."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import SM8X, Availability
from encoder.bits import Field, bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import Modifier, always, choice, flag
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
    UniformAddressSlot,
    WideAddressSlot,
)
from encoder.table.layout import (
    PT_AS_U,
    RZ_AS_A,
    D,
    destination,
    only,
    predicate_out,
    uniform_destination,
    uniform_width,
)
from encoder.traits import Space, Traits

DESCRIPTOR = UR(4)
"""Where ptxas loads the global-memory descriptor, unless it is short of uniform registers."""
NARROW_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2}
SCOPES = {"STRONG.SM": 5, "STRONG.GPU": 7, "STRONG.SYS": 10}
OFFSET = Field("offset", 40, 63, signed=True)
PLAIN = AddressSlot("address", 24, OFFSET, span=2)
_FAR = AddressSlot("address", 24, Field("offset", 32, 63, signed=True), span=2)

_WORDS = {"64": 2, "128": 4}
_LOADED, _STORED = destination(_WORDS), RegisterSlot("b", 32, span=_WORDS)
_EXTENDED = always("E")
# Hints to the caches, which change no result.
_EVICTION = choice("eviction", 84, 86, ["EF", "", "EL", "LU", "EU", "NA"]).only(SM8X)
_PREFETCHES = ["", "LTC64B", "LTC128B", "LTC256B"]


def _width(arch: Arch, widest: str = "128") -> Modifier:
    names = [*NARROW_BYTES, "", "64", "128"]
    known = range(0 if arch in SM8X else names.index(""), names.index(widest) + 1)
    return choice("width", 73, 75, {names[value]: value for value in known}, implied="32")


def _loads(space: Space) -> Traits:
    return Traits(loads=True, space=space)


def _stores(space: Space) -> Traits:
    return Traits(stores=True, space=space)


def described(
    arch: Arch,
    at: int,
    selector: int = 76,
    offset: Field = OFFSET,
    *,
    optional: bool = False,
    needs_base: bool = False,
) -> WideAddressSlot:
    """The slot for a global address whose descriptor lies at bit `at`."""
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
    common, wide, width = bits(72), bits(72, 90, 91), _width(arch)
    strong = SCOPES | {"MMIO.SYS": 12}
    scopes = {"": 0, "CONSTANT": 4} | (strong if arch in SM8X else {})
    prefetch = choice("prefetch", 68, 69, _PREFETCHES).only(SM8X)
    load = _EXTENDED, _EVICTION, prefetch, width, choice("scope", 77, 80, scopes)
    store = _EXTENDED, _EVICTION, width, choice("scope", 77, 80, {"": 0} | strong).only(SM8X)
    source, target = (_LOADED, described(arch, 32)), (described(arch, 64), _STORED)

    # Bit 76 has no known meaning here. ptxas's helpers clear it, which our text calls NODESC.
    unprinted = choice("NODESC", 76, 76, ["NODESC", ""]).only(SM8X)
    ldg = partial(Form, "LDG", traits=_loads(Space.GLOBAL))
    yield ldg(0x381, Unit.GLOBAL, (_LOADED, PLAIN), (*load, unprinted), common | PT_AS_U)
    yield ldg(0x981, Unit.GLOBAL, source, load, wide | PT_AS_U)
    stg = partial(Form, "STG", scoreboards="R", traits=_stores(Space.GLOBAL))
    yield stg(0x386, Unit.GLOBAL, (PLAIN, _STORED), (*store, unprinted), common)
    yield stg(0x986, Unit.GLOBAL, target, store, wide)

    sm8x = partial(Form, available=SM8X)
    ld = partial(sm8x, "LD", 0x980, Unit.GLOBAL, traits=_loads(Space.GENERIC))
    yield ld((_LOADED, _FAR), load, common)
    yield ld(source, load, wide)
    yield ld((_LOADED, UniformAddressSlot("address", 32, OFFSET, span=2)), load, wide | RZ_AS_A)
    st = partial(sm8x, "ST", scoreboards="R", traits=_stores(Space.GENERIC))
    yield st(0x385, Unit.GLOBAL, (_FAR, RegisterSlot("b", 64, span=_WORDS)), store, common)
    yield st(0x985, Unit.GLOBAL, target, store, wide)
    # The last two change how long L2 keeps a line.
    hint = choice("operation", 87, 90, {"PF1": 0, "PF2": 1, "PML2": 9, "DML2": 10})
    yield sm8x("CCTL", 0x98F, Unit.GLOBAL, (_FAR,), (_EXTENDED, hint), common, "R")
    level = choice("operation", 87, 87, ["PF1", "PF2"])
    yield sm8x("CCTLL", 0x990, Unit.GLOBAL, (AddressSlot("address", 24, OFFSET),), (level,), 0, "R")
    # QSPC asks whether a generic address points into global, local or shared memory.
    space = _EXTENDED, choice("space", 73, 74, ["G", "L", "S"])
    yield sm8x("QSPC", 0x3AA, Unit.SHARED, (predicate_out("u"), D, PLAIN), space, common)


def _shared_and_local(arch: Arch) -> Iterator[Form]:
    plain, scaled = (AddressSlot("address", 24, OFFSET, scale_at=at) for at in (None, 78))
    width = _width(arch)
    load = Form("LDS", 0x984, Unit.SHARED, (_LOADED, scaled), (width,), traits=_loads(Space.SHARED))
    store = Form(
        "STS", 0x388, Unit.SHARED, (scaled, _STORED), (width,), scoreboards="R",
        traits=_stores(Space.SHARED),
    )  # fmt: skip
    layout = choice("layout", 78, 78, ["M88", "MT88"])
    matrices = always("16"), layout, choice("count", 72, 73, ["", "2", "4"], implied="1")
    fragments = Form(
        "LDSM", 0x83B, Unit.SHARED, (destination({"2": 2, "4": 4}), plain), matrices,
        traits=Traits(loads=True, space=Space.SHARED, loads_matrices=True, needs_whole_warp=True),
    )  # fmt: skip
    yield from (load, store, fragments)

    local = partial(Form, unit=Unit.GLOBAL, modifiers=(_EVICTION, width), available=SM8X)
    fill = local("LDL", 0x983, slots=(_LOADED, plain), traits=_loads(Space.LOCAL))
    spill = local(
        "STL", 0x387, slots=(plain, _STORED), scoreboards="R", traits=_stores(Space.LOCAL)
    )
    yield from (fill, spill)
    offset = [with_uniform_offset(form, form.opcode, 32) for form in (load, fragments, fill)]
    offset += [with_uniform_offset(store, 0x988, 64), with_uniform_offset(spill, 0x987, 64)]
    yield from only(SM8X, offset)


def _asynchronous(arch: Arch) -> Iterator[Form]:
    target = AddressSlot("target", 16, Field("shared offset", 44, 63, signed=True))
    source = described(arch, 64, offset=Field("global offset", 32, 43, signed=True), optional=True)
    if arch.sm < 100:
        width, wide = choice("width", 73, 75, {"": 4, "64": 5, "128": 6}, implied="32"), bits(70)
    else:
        width, wide = choice("width", 74, 75, ["", "64", "128"], implied="32"), bits(83)
    # Where the predicate is false, zeros are copied. With ZFILL, so are as many of the last bytes
    # as the source's address is past its alignment.
    copies, zeros = PredicateSlot("p", 87, optional=True).only(SM8X), flag("ZFILL", 82).only(SM8X)
    prefetch, fixed = choice("prefetch", 71, 72, _PREFETCHES).only(SM8X), wide | bits(84, 91)
    ldgsts = partial(
        Form, "LDGSTS", 0xFAE, Unit.GLOBAL, (target, source, copies),
        traits=Traits(copies_async=True, space=Space.GLOBAL),
    )  # fmt: skip
    yield ldgsts((_EXTENDED, prefetch, width, zeros), fixed | bits(81))
    # Only a 16-byte copy can bypass L1.
    bypass = _EXTENDED, always("BYPASS"), prefetch, always("128", "width"), zeros
    yield ldgsts(bypass, fixed | width.bits_of("128"))

    yield Form("LDGDEPBAR", 0x9AF, Unit.GLOBAL, traits=Traits(commits_copies=True))
    # Each lane arrives at the mbarrier once its earlier copies have landed.
    yield Form(
        "ARRIVES", 0x9B0, Unit.GLOBAL, (UniformAddressSlot("address", 64, OFFSET),),
        (always("LDGSTSBAR.64"),), RZ_AS_A | bits(73, 75, 91), "R",
        Traits(atomic=True, space=Space.SHARED, mbarrier=True), SM8X,
    )  # fmt: skip
    board = NamedSlot("board", Field("scoreboard", 44, 46), {f"SB{n}": n for n in range(6)})
    waited = board, IntegerSlot("count", 38, 43), ScoreboardsSlot("also").only(SM8X)
    yield Form(
        "DEPBAR", 0x91A, Unit.CONTROL, waited, (always("LE"),), bits(47), scoreboards="",
        traits=Traits(drains_scoreboards=True), hints_only_with_yield=True,
    )  # fmt: skip


def _constant(arch: Arch) -> Iterator[Form]:
    def place(
        low: int = 38, indexed: type[R] | type[UR] | None = None, origin: str = ""
    ) -> ConstantSlot:
        return ConstantSlot(
            "a", low=low, span=_WORDS, narrow=NARROW_BYTES, indexed=indexed, origin=origin
        )

    width, uniform = (_width(arch, "64"),), uniform_destination(arch, _WORDS)
    load = partial(Form, traits=_loads(Space.CONSTANT))
    yield load("LDC", 0xB82, Unit.CONSTANT, (_LOADED, place(indexed=R, origin="RZ")), width)
    yield load(
        "LDCU", 0x7AC, Unit.CONSTANT, (uniform, place(37, origin="URZ")), width, RZ_AS_A | bits(91),
        "W", guard=UNIFORM_GUARD, available=Availability(first=100), sm86_mnemonic="ULDC",
    )  # fmt: skip
    uldc = partial(load, "ULDC", unit=Unit.UNIFORM, modifiers=width, guard=UNIFORM_GUARD)
    yield uldc(0xAB9, slots=(uniform, place()), available=Availability(last=99, portable=True))
    yield uldc(0xABB, slots=(uniform, place(indexed=UR)), fixed=bits(91), available=SM8X)


def entries(arch: Arch) -> Iterator[Form]:
    yield from _global(arch)
    yield from _shared_and_local(arch)
    yield from _asynchronous(arch)
    yield from _constant(arch)
