"""The barrier of a cluster of blocks, and the stores that tell an mbarrier in another block."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90
from encoder.bits import bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import always, choice
from encoder.slots import AddressPairSlot, RegisterSlot
from encoder.table.layout import only, uniform_field
from encoder.traits import Space, Traits


def _barrier() -> Iterator[Form]:
    form = partial(Form, unit=Unit.CONTROL, fixed=bits(91), guard=UNIFORM_GUARD)
    yield form("UCGABAR_ARV", 0x9C7, traits=Traits(arrives_in_cluster=True))
    waits = Traits(waits_for_cluster=True)
    yield form("UCGABAR_WAIT", 0xDC7, traits=waits, hints_only_with_yield=True)


def _counted_stores(arch: Arch) -> Iterator[Form]:
    """st.async and red.async."""
    slots = AddressPairSlot("address"), RegisterSlot("b", 32, span={"64": 2, "128": 4})
    form = partial(Form, unit=Unit.SHARED, slots=slots, scoreboards="R")
    fixed = uniform_field(arch, 64).mask | bits(91)
    width = choice("width", 73, 75, {"": 4, "64": 5, "128": 6}, implied="32")
    yield form(
        "STAS", 0xDBD, modifiers=(width,), fixed=fixed | bits(90),
        traits=Traits(stores=True, space=Space.SHARED, counts_bytes=True),
    )  # fmt: skip
    redas = partial(
        form, "REDAS", 0xDBE, traits=Traits(atomic=True, space=Space.SHARED, counts_bytes=True)
    )
    operation = choice("operation", 87, 89, ["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR"])
    words = choice("type", 73, 73, ["", "S32"], implied="U32")
    yield redas(modifiers=(operation, words), fixed=fixed | bits(72))
    wide = always("ADD", "operation"), always("64", "type")
    yield redas(modifiers=wide, fixed=fixed | bits(72, 74))


def entries(arch: Arch) -> Iterator[Form]:
    yield from only(FROM_SM90, _barrier())
    yield from only(FROM_SM90, _counted_stores(arch))
