"""Asynchronous copies from global to shared memory, and the waits for them."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, FROM_SM90, NATIVE
from encoder.bits import Field, bits
from encoder.form import UNIFORM_GUARD, Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.slots import (
    AddressSlot,
    IntegerSlot,
    NamedSlot,
    PairedDescriptorSlot,
    PredicateSlot,
    ScoreboardsSlot,
    UniformAddressSlot,
)
from encoder.table.addresses import EXTENDED, PREFETCHES, described, flag_of_descriptor
from encoder.table.layout import uniform_field, uniform_source
from encoder.traits import Space, Traits

_SHARED_OFFSET = Field("shared offset", 44, 63, signed=True)
_GLOBAL_OFFSET = Field("global offset", 32, 43, signed=True)


def _copies(arch: Arch) -> Iterator[Form]:
    if arch.sm < 100:
        width = choice("width", 73, 75, {"": 4, "64": 5, "128": 6}, implied="32")
        prefetch, wide_at = choice("prefetch", 71, 72, PREFETCHES).only(NATIVE), 70
    else:
        width = choice("width", 74, 75, ["", "64", "128"], implied="32")
        prefetch, wide_at = choice("prefetch", 72, 73, PREFETCHES).only(NATIVE), 83
    # Where the predicate is false, zeros are copied. With ZFILL, so are as many of the last bytes
    # as the source's address is past its alignment.
    copies = PredicateSlot("p", 87, optional=True).only(NATIVE)
    last = flag("ZFILL", 82).only(NATIVE), flag("CONSTANT", 79).only(NATIVE)

    target, uniform = partial(AddressSlot, "target", 16, _SHARED_OFFSET), uniform_field(arch, 64)
    source = described(arch, 64, offset=_GLOBAL_OFFSET, optional=True)
    summed = AddressSlot("address", 24, _GLOBAL_OFFSET, span=2, uniform=uniform, needs_base=True)
    paired = PairedDescriptorSlot(
        _GLOBAL_OFFSET, uniform, selector=76, shown_at=flag_of_descriptor(arch)
    )
    for opcode, addresses, fixed, available in (
        (0xFAE, (target(), source), bits(wide_at, 84, 91), EVERYWHERE),
        (0xFAE, (target(), summed), bits(wide_at, 84, 91), NATIVE),
        (0xDAE, (target(uniform=uniform), paired), bits(wide_at, 84, 91), NATIVE),
    ):
        ldgsts = partial(
            Form, "LDGSTS", opcode, Unit.GLOBAL, (*addresses, copies),
            traits=Traits(copies_async=True, space=Space.GLOBAL), available=available,
        )  # fmt: skip
        yield ldgsts((EXTENDED, prefetch, width, *last), fixed | bits(81))
        # Only a 16-byte copy can bypass L1.
        bypass = EXTENDED, always("BYPASS"), prefetch, always("128", "width"), *last
        yield ldgsts(bypass, fixed | width.bits_of("128"))


def _bulk(arch: Arch) -> Form:
    """One copy for a warp. The target's second word is its mbarrier, and C counts 16 bytes."""
    target, source = (
        UniformAddressSlot(name, uniform_field(arch, at), span=2)
        for name, at in (("target", 32), ("address", 24))
    )
    return Form(
        "UBLKCP", 0x3BA, Unit.BULK, (target, source, uniform_source(arch, "c", 64)),
        (always("S.G"),), bits(73, 91), "R", Traits(copies_async=True, space=Space.GLOBAL),
        FROM_SM90, UNIFORM_GUARD,
    )  # fmt: skip


def entries(arch: Arch) -> Iterator[Form]:
    yield from _copies(arch)
    yield _bulk(arch)
    yield Form("LDGDEPBAR", 0x9AF, Unit.GLOBAL, traits=Traits(commits_copies=True))
    board = NamedSlot("board", Field("scoreboard", 44, 46), {f"SB{n}": n for n in range(6)})
    waited = board, IntegerSlot("count", 38, 43), ScoreboardsSlot("also").only(NATIVE)
    yield Form(
        "DEPBAR", 0x91A, Unit.CONTROL, waited, (always("LE"),), bits(47), scoreboards="",
        traits=Traits(drains_scoreboards=True), hints_only_with_yield=True,
    )  # fmt: skip
