"""Atomic operations and fences."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import SM8X, Availability
from encoder.bits import bits
from encoder.form import Form, Unit
from encoder.modifiers import Modifier, always, choice
from encoder.slots import AddressSlot, RegisterSlot
from encoder.table.layout import RZ_AS_A, destination, only, predicate_out
from encoder.table.memory import OFFSET, PLAIN, SCOPES, described, with_uniform_offset
from encoder.traits import Space, Traits

_WORDS = {"64": 2, "S64": 2, "F64": 2}
_D, _B, _C = (
    destination(_WORDS),
    RegisterSlot("b", 32, span=_WORDS),
    RegisterSlot("c", 64, span=_WORDS),
)
_OPERATIONS = ["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH"]
_INTEGERS = {"": 0, "S32": 1, "64": 2}
_FLOATS = {"F32.FTZ.RN": 3, "F16x2.RN": 4, "F64.RN": 6}
_SCOPE = choice("scope", 77, 80, SCOPES)
_SWAP = choice("operation", 87, 88, {"CAS": 0, "CAST": 1, "CAST.SPIN": 3})
"""CAS returns what was there. CAST returns whether it swapped."""
_COMMON = bits(72, 84)
_EXTENDED, _ADD = always("E"), always("ADD", "operation")
_FLOAT = choice("type", 73, 76, _FLOATS)
_BASIC_INTEGER = choice("type", 73, 74, _INTEGERS, implied="U32")
_SINGLE, _DEVICE_WIDE = "F32.FTZ.RN", "STRONG.GPU"


def _on_integers(last: int) -> tuple[Modifier, ...]:
    """The modifiers of an integer operation, whose number lies from bit 87 to `last`."""
    operation = choice("operation", 87, last, _OPERATIONS[: 1 << last - 86])
    types = choice("type", 73, 76, _INTEGERS | {"S64": 5}, implied="U32")
    return _EXTENDED, operation, types, _SCOPE


def _reductions(arch: Arch) -> Iterator[Form]:
    """The atomics that return nothing."""
    address = described(arch, 64, selector=71 if arch.sm < 100 else 81)

    def both_addresses(form: Form) -> tuple[Form, Form]:
        return form, replace(form, slots=(address, _B), fixed=form.fixed | bits(90, 91))

    reduction = partial(
        Form, unit=Unit.GLOBAL, slots=(PLAIN, _B), scoreboards="R",
        traits=Traits(atomic=True, space=Space.GLOBAL),
    )  # fmt: skip
    red, scope = (
        partial(reduction, "RED", 0x98E, fixed=_COMMON),
        _SCOPE.only(SM8X, elsewhere=_DEVICE_WIDE),
    )
    yield from both_addresses(red(modifiers=_on_integers(89), available=SM8X))
    # From SM90 on, SM86's word for a float is still legal but means an integer add.
    of_floats = _EXTENDED, _ADD, _FLOAT.only(SM8X, elsewhere=_SINGLE), scope
    yield from both_addresses(
        red(modifiers=of_floats, available=Availability(last=89, portable=True))
    )
    of_singles = _EXTENDED, _ADD, always(_SINGLE, "type"), scope
    yield from both_addresses(
        reduction(
            "REDG", 0x9A6, modifiers=of_singles, fixed=_COMMON | 9 << 73,
            available=Availability(first=90), sm86_mnemonic="RED",
        )
    )  # fmt: skip


def _returning(arch: Arch) -> Iterator[Form]:
    """The atomics that return what they found."""
    u, address = predicate_out("u"), described(arch, 64, selector=71, needs_base=True)
    for name, space, opcode, swap_opcode, swap in (
        ("ATOMG", Space.GLOBAL, 0x9A8, 0x3A9, always("CAS", "operation")),
        ("ATOM", Space.GENERIC, 0x98A, 0x38B, _SWAP),
    ):
        atom = partial(Form, name, traits=Traits(atomic=True, space=space))
        for modifiers in (_on_integers(90), (_EXTENDED, _ADD, _FLOAT, _SCOPE)):
            yield atom(opcode, Unit.GLOBAL, (u, _D, address, _B), modifiers, _COMMON | bits(70, 91))
        modifiers = _EXTENDED, swap, _BASIC_INTEGER, _SCOPE
        yield atom(swap_opcode, Unit.GLOBAL, (u, _D, PLAIN, _B, _C), modifiers, _COMMON)

    atoms = partial(Form, "ATOMS", traits=Traits(atomic=True, space=Space.SHARED))
    shared = AddressSlot("address", 24, OFFSET, scale_at=78)
    operation = choice("operation", 87, 90, _OPERATIONS)
    update = atoms(0x38C, Unit.SHARED, (_D, shared, _B), (operation, _BASIC_INTEGER))
    yield from (update, with_uniform_offset(update, 0x98C, 64))
    yield atoms(0x38D, Unit.SHARED, (_D, shared, _B, _C), (_SWAP, _BASIC_INTEGER))
    counted = _D, AddressSlot("address", 24, OFFSET, scale_at=78, uniform_at=64)
    counts = always("POPC.INC", "operation"), always("32", "type")
    yield atoms(0xF8C, Unit.SHARED, counted, counts, 10 << 87 | bits(91))
    arrives = always("ARRIVE", "operation"), always("64", "type")
    at_mbarrier = partial(Traits, atomic=True, mbarrier=True)
    yield Form(
        "ATOMS", 0xF8C, Unit.SHARED, counted, arrives, 9 << 87 | bits(74, 91),
        traits=at_mbarrier(space=Space.SHARED),
    )  # fmt: skip

    # The same two, through a generic address.
    generic = u, _D, AddressSlot("address", 24, OFFSET, span=2, uniform_at=64)
    atom, common = partial(Form, "ATOM", 0xF8A, Unit.GLOBAL, generic), _COMMON | bits(70, 91)
    yield atom(
        (_EXTENDED, *counts, _SCOPE), common | 10 << 87,
        traits=Traits(atomic=True, space=Space.GENERIC),
    )  # fmt: skip
    yield atom(
        (_EXTENDED, *arrives, _SCOPE), common | 9 << 87 | bits(74),
        traits=at_mbarrier(space=Space.GENERIC),
    )  # fmt: skip


def _fences() -> Iterator[Form]:
    ordering = choice("ordering", 79, 80, ["SC", "ALL"])
    scope = choice("scope", 76, 78, {"CTA": 0, "SM": 1, "GPU": 2, "SYS": 3, "VC": 5})
    yield Form(
        "MEMBAR", 0x992, Unit.CONTROL, (), (ordering, scope), scoreboards="R",
        traits=Traits(fences=True),
    )  # fmt: skip
    yield Form("ERRBAR", 0x9AB, Unit.CONTROL, hints_only_with_yield=True)
    invalidate = (always("IVALL", "operation"),)
    yield Form("CCTL", 0x98F, Unit.CONTROL, (), invalidate, RZ_AS_A | bits(89), scoreboards="")


def entries(arch: Arch) -> Iterator[Form]:
    yield from _reductions(arch)
    yield from only(SM8X, _returning(arch))
    yield from only(SM8X, _fences())
