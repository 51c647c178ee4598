"""Global, shared and constant memory, asynchronous copies, and shuffles."""

from collections.abc import Iterator

from encoder.arch import Arch
from encoder.bits import Field, bits
from encoder.form import Form, Unit, always, choice
from encoder.operands import UR
from encoder.slots import (
    AddressSlot,
    AnySlot,
    ConstantSlot,
    IntegerSlot,
    NamedSlot,
    RegisterField,
    RegisterSlot,
    WideAddressSlot,
)
from encoder.table.layout import (
    PT_AS_P,
    PT_AS_U,
    RZ_AS_A,
    D,
    destination,
    predicate_out,
    uniform_destination,
    uniform_width,
)

DESCRIPTOR = UR(4)
"""Where ptxas loads the global-memory descriptor, unless it is short of uniform registers."""

_WORDS = {"64": 2, "128": 4}
_WIDTH = choice(73, 75, {"": 4, "64": 5, "128": 6})
_NARROW_WIDTH = choice(73, 75, {"": 4, "64": 5})
_OFFSET = Field("offset", 40, 63, signed=True)
_VALUE = RegisterSlot("b", 32, span=_WORDS)
_EXTENDED = always("E")


def _described(
    arch: Arch, at: int, selector: int = 76, offset: Field = _OFFSET, *, optional: bool = False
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
    )


def _global(arch: Arch) -> Iterator[Form]:
    plain = AddressSlot("address", 24, _OFFSET, span=2)
    common, wide = bits(72, 84), bits(90, 91)

    loaded, load = destination(_WORDS), (_EXTENDED, _WIDTH, choice(77, 80, {"": 0, "CONSTANT": 4}))
    fixed = common | PT_AS_U
    yield Form("LDG", 0x381, Unit.GLOBAL, (loaded, plain), load, fixed | bits(76))
    yield Form("LDG", 0x981, Unit.GLOBAL, (loaded, _described(arch, 32)), load, fixed | wide)

    store = (_EXTENDED, _WIDTH)
    yield Form("STG", 0x386, Unit.GLOBAL, (plain, _VALUE), store, common | bits(76), "R")
    yield Form("STG", 0x986, Unit.GLOBAL, (_described(arch, 64), _VALUE), store, common | wide, "R")

    # From SM90 on, SM86's word is still legal but means an integer add.
    name, opcode, kind = ("RED", 0x98E, 3 << 73) if arch.sm < 90 else ("REDG", 0x9A6, 9 << 73)
    add, fixed = (always("E.ADD.F32.FTZ.RN.STRONG.GPU"),), common | kind | 7 << 77
    address = _described(arch, 64, selector=71 if arch.sm < 100 else 81)
    yield Form(name, opcode, Unit.GLOBAL, (plain, _VALUE), add, fixed, "R")
    yield Form(name, opcode, Unit.GLOBAL, (address, _VALUE), add, fixed | wide, "R")


def _shared() -> Iterator[Form]:
    scaled = AddressSlot("address", 24, _OFFSET, scale_at=78)
    yield Form("LDS", 0x984, Unit.SHARED, (destination(_WORDS), scaled), (_WIDTH,))
    yield Form("STS", 0x388, Unit.SHARED, (scaled, _VALUE), (_WIDTH,), scoreboards="R")
    yield Form(
        "LDSM", 0x83B, Unit.SHARED,
        (destination({"2": 2, "4": 4}), AddressSlot("address", 24, _OFFSET)),
        (always("16"), choice(78, 78, ["M88", "MT88"]), choice(72, 73, ["", "2", "4"])),
    )  # fmt: skip

    lanes: dict[int, AnySlot] = {0: RegisterSlot("lane", 32), 1: IntegerSlot("lane", 53, 57)}
    clamps: dict[int, AnySlot] = {0: RegisterSlot("clamp", 64), 1: IntegerSlot("clamp", 40, 52)}
    mode = choice(58, 59, ["IDX", "UP", "DOWN", "BFLY"])
    for opcode, lane, clamp in ((0x389, 0, 0), (0x589, 0, 1), (0x989, 1, 0), (0xF89, 1, 1)):
        slots = (predicate_out("u"), D, RegisterSlot("a", 24), lanes[lane], clamps[clamp])
        yield Form("SHFL", opcode, Unit.SHARED, slots, (mode,))


def _asynchronous(arch: Arch) -> Iterator[Form]:
    target = AddressSlot("target", 16, Field("shared offset", 44, 63, signed=True))
    source = _described(arch, 64, offset=Field("global offset", 32, 43, signed=True), optional=True)
    if arch.sm < 100:
        width, widest, wide = _WIDTH, 6 << 73, bits(70)
    else:
        width, widest, wide = choice(74, 75, ["", "64", "128"]), 2 << 74, bits(83)
    fixed = wide | PT_AS_P | bits(84, 91)
    cached = (_EXTENDED, width)
    yield Form("LDGSTS", 0xFAE, Unit.GLOBAL, (target, source), cached, fixed | bits(81))
    # Only a 16-byte copy can bypass L1.
    bypass = (always("E.BYPASS.128"),)
    yield Form("LDGSTS", 0xFAE, Unit.GLOBAL, (target, source), bypass, fixed | widest)
    yield Form("LDGDEPBAR", 0x9AF, Unit.GLOBAL)
    board = NamedSlot("board", Field("scoreboard", 44, 46), {f"SB{n}": n for n in range(6)})
    slots = (board, IntegerSlot("count", 38, 43))
    yield Form("DEPBAR", 0x91A, Unit.CONTROL, slots, (always("LE"),), bits(47), scoreboards="")


def _constant(arch: Arch) -> Iterator[Form]:
    indexed = ConstantSlot("a", low=38, span=_WORDS, indexed=True, origin="RZ")
    yield Form("LDC", 0xB82, Unit.CONSTANT, (destination(_WORDS), indexed), (_NARROW_WIDTH,))
    uniform = uniform_destination(arch, _WORDS)
    if arch.sm < 100:
        slots = (uniform, ConstantSlot("a", low=38, span=_WORDS))
        yield Form("ULDC", 0xAB9, Unit.UNIFORM, slots, (_NARROW_WIDTH,), guarded=False)
    else:
        slots = (uniform, ConstantSlot("a", low=37, span=_WORDS, origin="URZ"))
        yield Form(
            "LDCU",
            0x7AC,
            Unit.CONSTANT,
            slots,
            (_NARROW_WIDTH,),
            RZ_AS_A | bits(91),
            "W",
            guarded=False,
        )


def forms(arch: Arch) -> Iterator[Form]:
    yield from _global(arch)
    yield from _shared()
    yield from _asynchronous(arch)
    yield from _constant(arch)
