"""mbarriers. Before SM90, a plain store sets one up and a plain load tests its phase."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90, NATIVE, SM8X
from encoder.bits import bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.slots import AddressSlot, RegisterSlot, UniformAddressSlot
from encoder.table.addresses import EXTENDED, OFFSET, SCOPES
from encoder.table.layout import (
    RZ_AS_A,
    destination,
    only,
    predicate_out,
    uniform_destination,
    uniform_field,
    uniform_source,
)
from encoder.traits import Space, Traits

_ARRIVES = Traits(atomic=True, space=Space.SHARED, mbarrier=True)
_COUNTS = ["", "A1T0", "A0T1", "A0TR", "A0TX", "ART0"]
"""How many arrive (A), and how many more bytes are expected (T). R is B, and X is minus B."""


def _atomics(arch: Arch) -> Iterator[Form]:
    arrives, uniform = (
        (always("ARRIVE", "operation"), always("64", "type")),
        uniform_field(arch, 64),
    )
    shared = destination(2), AddressSlot("address", 24, OFFSET, scale_at=78, uniform=uniform)
    fixed = 9 << 87 | bits(74, 91)
    yield Form("ATOMS", 0xF8C, Unit.SHARED, shared, arrives, fixed, traits=_ARRIVES)
    generic = AddressSlot("address", 24, OFFSET, span=2, uniform=uniform)
    yield Form(
        "ATOM", 0xF8A, Unit.GLOBAL, (predicate_out("u"), destination(2), generic),
        (EXTENDED, *arrives, choice("scope", 77, 80, SCOPES)), fixed | bits(70, 72, 84),
        traits=Traits(atomic=True, space=Space.GENERIC, mbarrier=True),
    )  # fmt: skip


def _after_copies(arch: Arch) -> Form:
    """Once a lane's earlier copies have landed, it arrives, or with TRANSCNT completes a byte."""
    at = 70 if arch.sm < 100 else 76
    counted = {"": 0} if arch.sm < 90 else {"ARVCNT": 1, "TRANSCNT": 2}
    address = UniformAddressSlot("address", uniform_field(arch, 64), OFFSET)
    return Form(
        "ARRIVES", 0x9B0, Unit.GLOBAL, (address,),
        (always("LDGSTSBAR.64"), choice("counted", at, at + 1, counted)),
        RZ_AS_A | bits(73, 75, 91), "R", _ARRIVES, NATIVE,
    )  # fmt: skip


def _unit_of_sm90(arch: Arch) -> Iterator[Form]:
    syncs, wide = partial(Form, "SYNCS", unit=Unit.MBARRIER), always("TRANS64")
    address = AddressSlot("address", 24, OFFSET, uniform=uniform_field(arch, 64))
    b = RegisterSlot("b", 32)

    # RED returns nothing. TMASK returns the lanes in place of the low word, and with OPTOUT those
    # that arrive are not expected again.
    options = choice("result", 73, 74, ["", "TMASK", "RED"]), flag("OPTOUT", 75)
    counts = choice("counts", 84, 86, _COUNTS, implied="A1TR")
    yield syncs(
        0x9A7, slots=(destination(2), address, b), fixed=bits(91), traits=_ARRIVES,
        modifiers=(always("ARRIVE", "operation"), wide, *options, counts),
    )  # fmt: skip
    yield syncs(
        0x5A7, slots=(predicate_out("u"), address, b),
        modifiers=(always("PHASECHK", "operation"), wide, flag("TRYWAIT", 72)),
        fixed=bits(70 if arch.sm < 100 else 76, 91),
        traits=Traits(loads=True, space=Space.SHARED, tests_phase=True),
    )  # fmt: skip
    place = UniformAddressSlot("address", uniform_field(arch, 24), OFFSET)
    yield syncs(
        0x5B2, slots=(uniform_destination(arch, 2), place, uniform_source(arch, "b", 32, 2)),
        modifiers=(always("EXCH", "operation"), always("64", "width")), fixed=bits(72, 91),
        guard=UNIFORM_GUARD, traits=Traits(stores=True, space=Space.SHARED),
    )  # fmt: skip
    # The unit has a cache of mbarriers.
    cache = always("CCTL", "operation")
    yield syncs(0x9B1, slots=(address,), modifiers=(cache, always("IV")), fixed=bits(91))
    yield syncs(0x9B1, modifiers=(cache, always("IVALL")))


def entries(arch: Arch) -> Iterator[Form]:
    yield from only(SM8X, _atomics(arch))
    yield _after_copies(arch)
    yield from only(FROM_SM90, _unit_of_sm90(arch))
