"""Loads and stores of global, shared, local and constant memory."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import BEFORE_SM100, EVERYWHERE, FROM_SM100, NATIVE, Availability
from encoder.bits import Field, SplitField, bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import Modifier, always, choice
from encoder.operands import UR, R
from encoder.slots import (
    AddressSlot,
    ConstantSlot,
    InvertedPredicateSlot,
    MaskedSlot,
    NumberSlot,
    RegisterSlot,
    UniformAddressSlot,
    WideAddressSlot,
)
from encoder.table.addresses import (
    EVICTION,
    EXTENDED,
    OFFSET,
    PLAIN,
    PREFETCHES,
    SCOPES,
    described,
    summed,
    with_uniform_offset,
)
from encoder.table.layout import (
    PT_AS_U,
    RZ_AS_A,
    D,
    destination,
    predicate_out,
    uniform_destination,
    uniform_field,
    uniform_width,
)
from encoder.traits import Space, Traits

NARROW_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2}
_FAR = AddressSlot("address", 24, Field("offset", 32, 63, signed=True), span=2)

_WORDS = {"64": 2, "128": 4}
_LOADED, _STORED = destination(_WORDS), RegisterSlot("b", 32, span=_WORDS)
_STRONG = SCOPES | {"MMIO.SYS": 12}
_STORE_SCOPE = choice("scope", 77, 80, {"": 0} | _STRONG).only(NATIVE)


def _width(arch: Arch, widest: str = "128") -> Modifier:
    names = [*NARROW_BYTES, "", "64", "128"]
    known = range(0 if arch in NATIVE else names.index(""), names.index(widest) + 1)
    return choice("width", 73, 75, {names[value]: value for value in known}, implied="32")


def _loads(space: Space) -> Traits:
    return Traits(loads=True, space=space)


def _stores(space: Space) -> Traits:
    return Traits(stores=True, space=space)


def _load_scope(arch: Arch) -> Modifier:
    return choice("scope", 77, 80, {"": 0, "CONSTANT": 4} | (_STRONG if arch in NATIVE else {}))


def _global(arch: Arch) -> Iterator[Form]:
    common, with_uniform, width = bits(72), bits(72, 91), _width(arch)
    prefetch = choice("prefetch", 68, 69, PREFETCHES).only(NATIVE)
    load = EXTENDED, EVICTION, prefetch, width, _load_scope(arch)
    store = EXTENDED, EVICTION, width, _STORE_SCOPE

    # Bit 76 has no known meaning here. ptxas's helpers clear it, which our text calls NODESC.
    unprinted = choice("NODESC", 76, 76, ["NODESC", ""]).only(NATIVE)
    # Where the predicate is false it loads zeros.
    loads = InvertedPredicateSlot("p", 64).only(NATIVE)
    ldg = partial(Form, "LDG", unit=Unit.GLOBAL, traits=_loads(Space.GLOBAL))
    yield ldg(
        0x381, slots=(_LOADED, PLAIN, loads), modifiers=(*load, unprinted), fixed=common | PT_AS_U
    )
    stg = partial(Form, "STG", unit=Unit.GLOBAL, scoreboards="R", traits=_stores(Space.GLOBAL))
    yield stg(0x386, slots=(PLAIN, _STORED), modifiers=(*store, unprinted), fixed=common)
    native = partial(Form, unit=Unit.GLOBAL, available=NATIVE)
    ld = partial(native, "LD", 0x980, modifiers=load, traits=_loads(Space.GENERIC))
    yield ld(slots=(_LOADED, _FAR), fixed=common)
    st = partial(native, "ST", modifiers=store, scoreboards="R", traits=_stores(Space.GENERIC))
    yield st(0x385, slots=(_FAR, RegisterSlot("b", 64, span=_WORDS)), fixed=common)

    for address, fixed, available in (
        (described, with_uniform | bits(90), EVERYWHERE),
        (summed, with_uniform, NATIVE),
    ):
        source, target = (_LOADED, address(arch, 32)), (address(arch, 64), _STORED)
        yield ldg(
            0x981,
            slots=(*source, loads),
            modifiers=load,
            fixed=fixed | PT_AS_U,
            available=available,
        )
        yield stg(0x986, slots=target, modifiers=store, fixed=fixed, available=available)
        yield ld(slots=source, fixed=fixed)
        yield st(0x985, slots=target, fixed=fixed)


def _octets(arch: Arch) -> Iterator[Form]:
    """Accesses of eight words. Those that `mask` picks fill each operand's first registers.

    D and B have the lower four, and `upper` the rest.
    """
    in_l2 = choice("l2_eviction", 81, 82, ["EFL2", "ENL2", "ELL2"])
    hints, width = (EXTENDED, EVICTION, in_l2), always("256", "width")
    octet = partial(Form, unit=Unit.GLOBAL, fixed=bits(75, 91), available=FROM_SM100)

    def mask(first: tuple[int, int], rest: tuple[int, int]) -> NumberSlot:
        return NumberSlot("mask", SplitField("mask", first, rest), default=0xFF)

    def address(at: int, last: int) -> WideAddressSlot:
        offset = Field("offset", 40, last, signed=True, scale=32)
        return described(arch, at, offset=offset, needs_base=True)

    loaded = MaskedSlot("upper", 64, 0xF0, written=True), MaskedSlot("d", 16, 0xF, written=True)
    yield octet(
        "LDG", 0x97E, slots=(*loaded, address(32, 56), mask((57, 63), (72, 72))),
        modifiers=(*hints, choice("prefetch", 73, 74, PREFETCHES), width, _load_scope(arch)),
        traits=_loads(Space.GLOBAL),
    )  # fmt: skip
    stored = MaskedSlot("b", 32, 0xF), MaskedSlot("upper", 16, 0xF0)
    yield octet(
        "STG", 0x97F, slots=(address(64, 58), *stored, mask((59, 63), (88, 90))),
        modifiers=(*hints, width, _STORE_SCOPE), scoreboards="R", traits=_stores(Space.GLOBAL),
    )  # fmt: skip


def _questions_and_hints(arch: Arch) -> Iterator[Form]:
    native = partial(Form, available=NATIVE)
    # The last two change how long L2 keeps a line.
    hint = choice("operation", 87, 90, {"PF1": 0, "PF2": 1, "PML2": 9, "DML2": 10})
    yield native("CCTL", 0x98F, Unit.GLOBAL, (_FAR,), (EXTENDED, hint), bits(72), "R")
    # It drops a tensor map from the cache of constants.
    line = UniformAddressSlot("address", uniform_field(arch, 24), _FAR.offset, 2, needs_base=True)
    of_constants = EXTENDED, always("C.LDCU.IV.DEEP", "operation")
    yield Form(
        "CCTL", 0x540, Unit.WARP, (line,), of_constants, bits(79, 86, 87, 88, 91),
        available=FROM_SM100,
    )  # fmt: skip
    level, local = choice("operation", 87, 87, ["PF1", "PF2"]), AddressSlot("address", 24, OFFSET)
    yield native("CCTLL", 0x990, Unit.GLOBAL, (local,), (level,), 0, "R")
    # QSPC asks whether a generic address points into global, local or shared memory. D is the
    # shared memory of any block of the cluster.
    space = EXTENDED, choice("space", 73, 74, ["G", "L", "S", "D"][: 4 if arch.sm >= 90 else 3])
    qspc, answer = partial(native, "QSPC"), (predicate_out("u"), D)
    yield qspc(0x3AA, Unit.SHARED, (*answer, PLAIN), space, bits(72))
    yield qspc(0x9AA, Unit.SHARED, (*answer, summed(arch, 32)), space, bits(72, 91))


def _shared_and_local(arch: Arch) -> Iterator[Form]:
    plain, scaled = (AddressSlot("address", 24, OFFSET, scale_at=at) for at in (None, 78))
    width = _width(arch)
    load = Form("LDS", 0x984, Unit.SHARED, (_LOADED, scaled), (width,), traits=_loads(Space.SHARED))
    store = Form(
        "STS", 0x388, Unit.SHARED, (scaled, _STORED), (width,), scoreboards="R",
        traits=_stores(Space.SHARED),
    )  # fmt: skip
    local = partial(Form, unit=Unit.GLOBAL, modifiers=(EVICTION, width), available=NATIVE)
    fill = local("LDL", 0x983, slots=(_LOADED, plain), traits=_loads(Space.LOCAL))
    spill = local(
        "STL", 0x387, slots=(plain, _STORED), scoreboards="R", traits=_stores(Space.LOCAL)
    )
    for form, opcode, at in (
        (load, 0x984, 32), (store, 0x988, 64), (fill, 0x983, 32), (spill, 0x987, 64),
    ):  # fmt: skip
        yield from (form, with_uniform_offset(arch, form, opcode, at))


def _constant(arch: Arch) -> Iterator[Form]:
    def place(
        low: int = 38, indexed: type[R] | type[UR] | None = None, origin: str = ""
    ) -> ConstantSlot:
        return ConstantSlot(
            "a", low=low, span=_WORDS, narrow=NARROW_BYTES, indexed=indexed, origin=origin,
            index_width=8 if indexed is R else uniform_width(arch),
        )  # fmt: skip

    width, uniform = (_width(arch, "64"),), uniform_destination(arch, _WORDS)
    load = partial(Form, traits=_loads(Space.CONSTANT))
    yield load("LDC", 0xB82, Unit.CONSTANT, (_LOADED, place(indexed=R, origin="RZ")), width)
    uldc = partial(load, "ULDC", unit=Unit.UNIFORM, modifiers=width, guard=UNIFORM_GUARD)
    yield uldc(0xAB9, slots=(uniform, place()), available=Availability(last=99, portable=True))
    yield uldc(0xABB, slots=(uniform, place(indexed=UR)), fixed=bits(91), available=BEFORE_SM100)
    ldcu = partial(
        load, "LDCU", 0x7AC, Unit.CONSTANT, modifiers=(_width(arch),), scoreboards="W",
        guard=UNIFORM_GUARD, available=FROM_SM100, sm86_mnemonic="ULDC",
    )  # fmt: skip
    # Measured: ptxas loads four coordinates of a tensor copy at once, from any even register.
    uniform = RegisterSlot("d", 16, file=UR, span=_WORDS, written=True, widest_alignment=2)
    yield ldcu((uniform, place(37, origin="URZ")), fixed=RZ_AS_A | bits(91))
    yield ldcu((uniform, place(37, indexed=UR)), fixed=bits(91))


def entries(arch: Arch) -> Iterator[Form]:
    for part in (_global, _octets, _questions_and_hints, _shared_and_local, _constant):
        yield from part(arch)
