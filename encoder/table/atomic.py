"""Atomic operations and fences."""

from collections.abc import Iterator

from encoder.arch import Arch
from encoder.bits import bits
from encoder.form import Form, Modifier, Unit, always, choice
from encoder.slots import AddressSlot, RegisterSlot
from encoder.table.layout import RZ_AS_A, destination, predicate_out
from encoder.table.memory import OFFSET, PLAIN, SCOPES, described, with_uniform_offset

_WORDS = {"64": 2, "S64": 2, "F64": 2}
_D, _B, _C = (
    destination(_WORDS),
    RegisterSlot("b", 32, span=_WORDS),
    RegisterSlot("c", 64, span=_WORDS),
)
_OPERATIONS = ["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH"]
_INTEGERS = {"": 0, "S32": 1, "64": 2}
_FLOATS = {"F32.FTZ.RN": 3, "F16x2.RN": 4, "F64.RN": 6}
_SCOPE = choice(77, 80, SCOPES)
_SWAP = choice(87, 88, {"CAS": 0, "CAST": 1, "CAST.SPIN": 3})
"""CAS returns what was there. CAST returns whether it swapped."""
_COMMON = bits(72, 84)


def _kinds(last: int) -> Iterator[tuple[Modifier, ...]]:
    """The operation, which lies from bit 87 to `last`, with the types that it takes."""
    operation = choice(87, last, _OPERATIONS[: 1 << last - 86])
    yield always("E"), operation, choice(73, 76, _INTEGERS | {"S64": 5}), _SCOPE
    yield always("E.ADD"), choice(73, 76, _FLOATS), _SCOPE


def _reductions(arch: Arch) -> Iterator[Form]:
    # From SM90 on, SM86's word for a float is still legal but means an integer add.
    name, opcode, kind = ("RED", 0x98E, 3 << 73) if arch.sm < 90 else ("REDG", 0x9A6, 9 << 73)
    address = described(arch, 64, selector=71 if arch.sm < 100 else 81)
    fixed = _COMMON if arch.complete else _COMMON | kind | 7 << 77
    for modifiers in _kinds(89) if arch.complete else [(always("E.ADD.F32.FTZ.RN.STRONG.GPU"),)]:
        yield Form(name, opcode, Unit.GLOBAL, (PLAIN, _B), modifiers, fixed, "R")
        yield Form(name, opcode, Unit.GLOBAL, (address, _B), modifiers, fixed | bits(90, 91), "R")


def _returning(arch: Arch) -> Iterator[Form]:
    """ATOMG takes a global address, ATOM a generic one, and ATOMS a shared one."""
    u, address = predicate_out("u"), described(arch, 64, selector=71, needs_base=True)
    for name, opcode, swap_opcode, swap in (
        ("ATOMG", 0x9A8, 0x3A9, always("CAS")),
        ("ATOM", 0x98A, 0x38B, _SWAP),
    ):
        for modifiers in _kinds(90):
            yield Form(
                name, opcode, Unit.GLOBAL, (u, _D, address, _B), modifiers, _COMMON | bits(70, 91)
            )
        modifiers = always("E"), swap, choice(73, 74, _INTEGERS), _SCOPE
        yield Form(name, swap_opcode, Unit.GLOBAL, (u, _D, PLAIN, _B, _C), modifiers, _COMMON)

    shared, width = AddressSlot("address", 24, OFFSET, scale_at=78), choice(73, 74, _INTEGERS)
    update = Form(
        "ATOMS", 0x38C, Unit.SHARED, (_D, shared, _B), (choice(87, 90, _OPERATIONS), width)
    )
    yield from (update, with_uniform_offset(update, 0x98C, 64))
    yield Form("ATOMS", 0x38D, Unit.SHARED, (_D, shared, _B, _C), (_SWAP, width))
    counted = _D, AddressSlot("address", 24, OFFSET, scale_at=78, uniform_at=64)
    yield Form("ATOMS", 0xF8C, Unit.SHARED, counted, (always("POPC.INC.32"),), 10 << 87 | bits(91))


def _fences() -> Iterator[Form]:
    reach = choice(79, 80, ["SC", "ALL"]), choice(76, 78, ["CTA", "SM", "GPU", "SYS"])
    yield Form("MEMBAR", 0x992, Unit.CONTROL, modifiers=reach, scoreboards="R")
    yield Form("ERRBAR", 0x9AB, Unit.CONTROL)
    yield Form(
        "CCTL",
        0x98F,
        Unit.CONTROL,
        modifiers=(always("IVALL"),),
        fixed=RZ_AS_A | bits(89),
        scoreboards="",
    )


def forms(arch: Arch) -> Iterator[Form]:
    yield from _reductions(arch)
    if arch.complete:
        yield from _returning(arch)
        yield from _fences()
