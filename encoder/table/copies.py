"""Asynchronous copies from global to shared memory, and the waits for them."""

from collections.abc import Iterator
from functools import partial

from encoder.arch import Arch
from encoder.arch.availability import EVERYWHERE, FROM_SM90, NATIVE
from encoder.bits import Field, bits
from encoder.form import Form, Unit
from encoder.modifiers import always, choice, flag
from encoder.slots import (
    AddressSlot,
    IntegerSlot,
    NamedSlot,
    PairedDescriptorSlot,
    PredicateSlot,
    ScoreboardsSlot,
)
from encoder.table.addresses import EXTENDED, PREFETCHES, described, flag_of_descriptor
from encoder.table.layout import uniform_field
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


def entries(arch: Arch) -> Iterator[Form]:
    yield from _copies(arch)
    yield Form("LDGDEPBAR", 0x9AF, Unit.GLOBAL, traits=Traits(commits_copies=True))
    board = NamedSlot("board", Field("scoreboard", 44, 46), {f"SB{n}": n for n in range(6)})
    waited = board, IntegerSlot("count", 38, 43), ScoreboardsSlot("also").only(NATIVE)
    depbar = partial(
        Form, "DEPBAR", 0x91A, Unit.CONTROL, scoreboards="",
        traits=Traits(drains_scoreboards=True), hints_only_with_yield=True,
    )  # fmt: skip
    yield depbar(waited, (always("LE"),), bits(47))
    yield depbar((ScoreboardsSlot("also"),), available=FROM_SM90)
