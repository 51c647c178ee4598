"""The addresses and the modifiers that accesses to memory share."""

from dataclasses import replace

from encoder.arch import Arch
from encoder.arch.availability import NATIVE
from encoder.bits import Field, bits
from encoder.form import Form
from encoder.modifiers import always, choice
from encoder.operands import UR
from encoder.slots import AddressSlot, AnySlot, WideAddressSlot
from encoder.table.layout import uniform_field

DESCRIPTOR = UR(4)
"""Where ptxas loads the global-memory descriptor, unless it is short of uniform registers."""
SCOPES = {"STRONG.SM": 5, "STRONG.GPU": 7, "STRONG.SYS": 10}
OFFSET = Field("offset", 40, 63, signed=True)
PLAIN = AddressSlot("address", 24, OFFSET, span=2)
EXTENDED = always("E")
# Hints to the caches, which change no result.
EVICTION = choice("eviction", 84, 86, ["EF", "", "EL", "LU", "EU", "NA"]).only(NATIVE)
PREFETCHES = ["", "LTC64B", "LTC128B", "LTC256B"]


def flag_of_descriptor(arch: Arch) -> int | None:
    """The bit without which nvdisasm hides a descriptor, where there is one."""
    return 101 if arch.sm < 90 else None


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
    shown_at = flag_of_descriptor(arch)
    return WideAddressSlot(
        "address",
        offset,
        uniform_field(arch, at, "descriptor"),
        selector=selector,
        shown_at=shown_at,
        implied=DESCRIPTOR if shown_at and not optional else None,
        required=not optional,
        needs_base=needs_base,
    )


def summed(arch: Arch, at: int) -> AddressSlot:
    """The slot for a global address that adds the uniform pair at bit `at`, with no descriptor."""
    return AddressSlot(
        "address", 24, OFFSET, span=2, uniform=uniform_field(arch, at), wide_at=90,
        narrow_without_base=arch.sm >= 90,
    )  # fmt: skip


def with_uniform_offset(arch: Arch, form: Form, opcode: int, at: int) -> Form:
    """The variant of a shared or local access whose address adds the uniform register at `at`."""

    def widened(slot: AnySlot) -> AnySlot:
        if not isinstance(slot, AddressSlot):
            return slot
        scale_at, uniform = slot.scale.low if slot.scale else None, uniform_field(arch, at)
        return AddressSlot(
            slot.name, slot.base.low, slot.offset, scale_at=scale_at, uniform=uniform
        )

    return replace(
        form, opcode=opcode, slots=tuple(map(widened, form.slots)), fixed=form.fixed | bits(91),
        available=form.available & NATIVE,
    )  # fmt: skip
