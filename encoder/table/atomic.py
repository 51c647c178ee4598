"""Atomic operations and fences."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, FROM_SM90, FROM_SM100, NATIVE, SM8X, Availability
from encoder.bits import Field, bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice
from encoder.slots import AddressSlot, RegisterSlot
from encoder.table.addresses import (
    EXTENDED,
    OFFSET,
    PLAIN,
    SCOPES,
    described,
    summed,
    with_uniform_offset,
)
from encoder.table.layout import RZ_AS_A, destination, only, predicate_out, uniform_field
from encoder.traits import Space, Traits

WORDS = {
    **dict.fromkeys(("64", "S64", "F64", "F32x2", "F16x4", "BF16x4"), 2),
    **dict.fromkeys(("128", "F32x4", "F16x8", "BF16x8"), 4),
}
"""How many registers a value of each type takes, if more than one."""
_U, _D = predicate_out("u"), destination(WORDS)
_B, _C = RegisterSlot("b", 32, span=WORDS), RegisterSlot("c", 64, span=WORDS)
_OPERATIONS = ["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH"]
_INTEGERS = {"": 0, "S32": 1, "64": 2}
_SCOPE = choice("scope", 77, 80, SCOPES)
_SWAPS = {"CAS": 0, "CAST": 1, "CAST.SPIN": 3}
"""CAS returns what was there. CAST returns whether it swapped."""
_COMMON = bits(72, 84)
_ADD, _SINGLE = always("ADD", "operation"), "F32.FTZ.RN"


class _Kind(NamedTuple):
    """Operations and the types that they take."""

    operation: Modifier
    type: Modifier
    is_float: bool
    available: Availability = NATIVE
    fixed: int = 0


def _kinds(arch: Arch, *, returns: bool) -> Iterator[_Kind]:
    last = 90 if returns else 89
    operation = choice("operation", 87, last, _OPERATIONS[: 1 << last - 86])
    integers = _INTEGERS | {"S64": 5 if arch.sm < 90 else 3}
    yield _Kind(operation, choice("type", 73, 75, integers, implied="U32"), False)
    if returns:
        exchange = always("EXCH", "operation"), always("128", "type")
        yield _Kind(*exchange, False, FROM_SM90, bits(75, 90))

    # From SM90 on floats have opcodes of their own, and SM86's word for one adds integers.
    if arch.sm < 90:
        floats = {_SINGLE: 3, "F16x2.RN": 4, "F64.RN": 6}
    else:
        floats = {_SINGLE: 9, "F32x2.FTZ.RN": 10, "F32x4.FTZ.RN": 11, "F64.RN": 15}
    added = choice("type", 73, 76, floats).only(NATIVE, elsewhere=_SINGLE)
    yield _Kind(_ADD, added, True, NATIVE if returns else EVERYWHERE)
    halves = [f"{kind}x{count}.RN" for kind in ("F16", "BF16") for count in (2, 4, 8)]
    ordered = choice("operation", 88, 89, _OPERATIONS[:3])
    yield _Kind(ordered, choice("type", 73, 76, halves), True, FROM_SM90)


def _reductions(arch: Arch) -> Iterator[Form]:
    """The atomics that return nothing."""
    address = described(arch, 64, selector=71 if arch.sm < 100 else 81)
    scope = _SCOPE.only(NATIVE, elsewhere="STRONG.GPU")
    for kind in _kinds(arch, returns=False):
        opcode = 0x9A6 if kind.is_float and arch.sm >= 90 else 0x98E
        red = partial(
            Form, "RED" if arch.sm < 90 else "REDG", opcode, Unit.GLOBAL, scoreboards="R",
            modifiers=(EXTENDED, kind.operation, kind.type, scope),
            traits=Traits(atomic=True, space=Space.GLOBAL), available=kind.available,
            sm86_mnemonic="RED",
        )  # fmt: skip
        yield red((PLAIN, _B), fixed=_COMMON)
        yield red((address, _B), fixed=_COMMON | bits(90, 91))
        if not kind.is_float:  # ptxas emits it for red.async.
            yield red((summed(arch, 64), _B), fixed=_COMMON | bits(91), available=FROM_SM100)


def _swapped_types(arch: Arch) -> Modifier:
    return choice("type", 73, 75, _INTEGERS | ({"128": 4} if arch.sm >= 90 else {}), implied="U32")


def _returning(arch: Arch) -> Iterator[Form]:
    """The atomics on global and generic addresses that return what they found."""
    # Blackwell's wider descriptor pushes out the bits that lay beside it.
    offset, wide = (OFFSET, 70) if arch.sm < 100 else (Field("offset", 40, 62, signed=True), 63)
    for name, space, integers, floats, swap_opcode, swaps in (
        ("ATOMG", Space.GLOBAL, 0x1A8, 0x1A3, 0x3A9, {"CAS": 0}),
        ("ATOM", Space.GENERIC, 0x18A, 0x1A2, 0x38B, _SWAPS),
    ):
        traits = Traits(atomic=True, space=space, answers_early=arch.sm >= 90)  # measured
        atom = partial(Form, name, traits=traits)
        for kind in _kinds(arch, returns=True):
            opcode = floats if kind.is_float and arch.sm >= 90 else integers
            selector = 71 if arch.sm < 100 else 90 if kind.is_float else 76
            address = described(arch, 64, selector, offset, needs_base=True)
            modifiers, fixed = (EXTENDED, kind.operation, kind.type, _SCOPE), _COMMON | kind.fixed
            for layout, place, more in ((0x800, address, bits(wide, 91)), (0x200, PLAIN, 0)):
                yield atom(
                    layout | opcode, Unit.GLOBAL, (_U, _D, place, _B), modifiers, fixed | more,
                    available=kind.available,
                )  # fmt: skip
            if space is Space.GLOBAL and not kind.is_float:  # ptxas copies a tensor map with it.
                added = AddressSlot(
                    "address", 24, offset, span=2, uniform=uniform_field(arch, 64), needs_base=True
                )
                yield atom(
                    0x800 | opcode, Unit.GLOBAL, (_U, _D, added, _B), modifiers,
                    fixed | bits(wide, 91), available=FROM_SM100,
                )  # fmt: skip
        # With no scope, it is for shared memory.
        scope = choice("scope", 77, 80, SCOPES | ({"": 0} if space is Space.GENERIC else {}))
        modifiers = EXTENDED, choice("operation", 87, 88, swaps), _swapped_types(arch), scope
        yield atom(swap_opcode, Unit.GLOBAL, (_U, _D, PLAIN, _B, _C), modifiers, _COMMON)


def _shared(arch: Arch) -> Iterator[Form]:
    atoms = partial(Form, "ATOMS", traits=Traits(atomic=True, space=Space.SHARED))
    shared = AddressSlot("address", 24, OFFSET, scale_at=78)
    any_operation = choice("operation", 87, 90, _OPERATIONS)
    for modifiers, fixed, available in (
        ((any_operation, choice("type", 73, 74, _INTEGERS, implied="U32")), 0, NATIVE),
        ((always("EXCH", "operation"), always("128", "type")), bits(75, 90), FROM_SM90),
    ):
        update = atoms(0x38C, Unit.SHARED, (_D, shared, _B), modifiers, fixed, available=available)
        yield from (update, with_uniform_offset(arch, update, 0x98C, 64))
    swap = choice("operation", 87, 88, _SWAPS), _swapped_types(arch)
    yield atoms(0x38D, Unit.SHARED, (_D, shared, _B, _C), swap)
    to_predicate = choice("operation", 87, 88, {"CAST": 1, "CAST.SPIN": 3}), _swapped_types(arch)
    yield atoms(0x58D, Unit.SHARED, (_U, shared, _B, _C), to_predicate, available=FROM_SM100)

    # POPC.INC adds the number of lanes.
    uniform = uniform_field(arch, 64)
    counts = always("POPC.INC", "operation"), always("32", "type")
    counted = AddressSlot("address", 24, OFFSET, scale_at=78, uniform=uniform)
    fixed = (10 if arch.sm < 90 else 11) << 87 | bits(91)
    yield atoms(0xF8C, Unit.SHARED, (_D, counted), counts, fixed)
    generic = _U, _D, AddressSlot("address", 24, OFFSET, span=2, uniform=uniform)
    yield Form(
        "ATOM", 0xF8A, Unit.GLOBAL, generic, (EXTENDED, *counts, _SCOPE),
        _COMMON | bits(70) | fixed, traits=Traits(atomic=True, space=Space.GENERIC), available=SM8X,
    )  # fmt: skip


def _fences() -> Iterator[Form]:
    ordering = choice("ordering", 79, 80, ["SC", "ALL", ""])
    scope = choice("scope", 76, 78, {"CTA": 0, "SM": 1, "GPU": 2, "SYS": 3, "VC": 5})
    yield Form(
        "MEMBAR", 0x992, Unit.CONTROL, (), (ordering, scope), scoreboards="R",
        traits=Traits(fences=True),
    )  # fmt: skip
    yield Form("ERRBAR", 0x9AB, Unit.CONTROL, hints_only_with_yield=True)
    yield Form("CGAERRBAR", 0x5AB, Unit.CONTROL, available=FROM_SM90, hints_only_with_yield=True)
    invalidate = (always("IVALL", "operation"),)
    yield Form("CCTL", 0x98F, Unit.CONTROL, (), invalidate, RZ_AS_A | bits(89), scoreboards="")
    # It orders ordinary accesses to shared or to global memory before those of bulk copies.
    proxy = always("VIEW.ASYNC"), choice("space", 72, 72, ["S", "G"])
    yield Form("FENCE", 0x3C6, Unit.WARP, (), proxy, scoreboards="W", available=FROM_SM90)


def entries(arch: Arch) -> Iterator[Form]:
    yield from _reductions(arch)
    for forms in (_returning(arch), _shared(arch), _fences()):
        yield from only(NATIVE, forms)
