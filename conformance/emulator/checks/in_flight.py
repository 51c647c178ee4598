"""Bulk copies and products that may still be reading or writing.

Such an access is made at once, and leaves its ticket on each piece of 16 bytes. Any access that
would race with it must first have learned, by a wait or from others who waited, that it is over.
"""

import numpy as np

from conformance.emulator.checks.knowledge import knows
from conformance.emulator.checks.ordering import ACQUIRED, NEARBY
from conformance.emulator.checks.stamps import may_be_stale
from conformance.emulator.native import (
    Table,
    bits_of,
    choose,
    copy_bytes,
    inline,
    lowest_bit,
    routine,
)
from conformance.emulator.roles import PLANE, STRONG, WRITES
from conformance.emulator.state import SHARED, MachineState, Pieces, Region, Ticket
from conformance.tensor_maps import PIECE

WHOLE_PIECE = 0xFFFF
_SEARCHED = 8
"""How far back a piece's tickets are searched for one that a new one makes needless."""


@inline
def rival_planes(role: int) -> int:
    """Those whose accesses can race with one of this role."""
    planes: int = choose(role & WRITES, 0b1111, 0b1010)
    return planes & choose(role & STRONG, 0b0011, 0b1111)  # type: ignore[no-any-return]


@routine
def _is_over(
    machine: MachineState, first: Ticket, lane: int, position: int, mask: int, plane: int
) -> int:
    """Reports any ticket on those bytes of a piece that the lane does not know to be over."""
    ticket = first
    while ticket.address:
        is_stale = may_be_stale(machine.transfer.role, machine.block.ordinal, ticket.block)
        clock, shared = choose(is_stale, ACQUIRED, NEARBY), ticket.bytes & mask
        if shared and not knows(machine, lane, clock, ticket.block, ticket.key, ticket.time):
            byte = (position & -PIECE) + lowest_bit(shared)
            machine.async_faults.touched(ticket.address, plane, lane, byte)
            return False
        machine.work += 1
        ticket = Ticket(ticket.earlier)
    return True


@inline
def _table_of(machine: MachineState, region: Region, plane: int) -> Table:
    if not region.in_flight[plane]:
        machine.races.track(region.index)
    return Table(region.in_flight[plane], np.int64)


@routine
def check_transfer(machine: MachineState) -> None:
    """For an ordinary access."""
    transfer, region = machine.transfer, machine.transfer.region
    for plane in bits_of(0 if machine.is_blind else rival_planes(transfer.role)):
        if region.flight_zones[plane] & transfer.zones:
            table, cleared = _table_of(machine, region, plane), 0
            for lane in bits_of(transfer.lanes):
                position = transfer.positions[lane]
                first, mask = table[position // PIECE], (1 << transfer.size) - 1 << position % PIECE
                if first and first != cleared:
                    is_over = _is_over(machine, Ticket(first), lane, position, mask, plane)
                    if is_over and mask == WHOLE_PIECE and not machine.warp.is_split:
                        cleared = first


@routine
def check_pieces(machine: MachineState, pieces: Pieces, lane: int) -> None:
    """For an asynchronous access, which that lane issues."""
    region, places, masks = pieces.region, pieces.places, pieces.masks
    for plane in bits_of(0 if machine.is_blind else rival_planes(pieces.role)):
        if region.flight_zones[plane] & pieces.zones:
            table, cleared = _table_of(machine, region, plane), 0
            for at in range(pieces.count):
                first = table[places[at] // PIECE] if masks[at] else 0
                if first and first != cleared:
                    if not _is_over(machine, Ticket(first), lane, places[at], masks[at], plane):
                        return
                    cleared = choose(masks[at] == WHOLE_PIECE, first, cleared)


@inline
def _linked(machine: MachineState, model: Ticket, earlier: int) -> int:
    """The address of a copy of a ticket, with those before it."""
    if machine.next_ticket.address == machine.tickets_end:
        machine.allocator.add_tickets()
    new = machine.next_ticket
    machine.next_ticket = new.sibling(1)
    copy_bytes(new.address, model.address, Ticket.SIZE)
    new.earlier = earlier
    return new.address  # type: ignore[no-any-return]


@routine
def _added_to(machine: MachineState, first: int, mask: int) -> int:
    """Those tickets and the machine's, which stands in for an earlier one of its key."""
    own, found, rest = machine.ticket, Ticket(first), first
    own.bytes = mask
    for _ in range(_SEARCHED):
        if not found.address:
            break
        if found.block == own.block and found.key == own.key and found.bytes == mask:
            if found.time >= own.time:
                return first
            kept, rest = Ticket(first), found.earlier
            while kept.address != found.address:
                rest, kept = _linked(machine, kept, rest), Ticket(kept.earlier)
            break
        found = Ticket(found.earlier)
    return _linked(machine, own, rest)


@inline
def _forget_earlier(region: Region, pieces: Pieces) -> None:
    """A plain write comes after all that it covers, or else a fault has been reported."""
    for plane in (0, WRITES, PLANE):
        if region.flight_zones[plane] & pieces.zones and region.in_flight[plane]:
            table, places, masks = (
                Table(region.in_flight[plane], np.int64),
                pieces.places,
                pieces.masks,
            )
            for at in range(pieces.count):
                if masks[at] == WHOLE_PIECE:
                    table[places[at] // PIECE] = 0


@routine
def hold(machine: MachineState, pieces: Pieces) -> None:
    """Leaves the machine's ticket on the pieces."""
    region, plane = pieces.region, pieces.role & PLANE
    if not machine.checks or not region.address or not region.is_writable:
        return
    if plane == WRITES:
        _forget_earlier(region, pieces)
    region.has_tickets = True
    region.flight_zones[plane] |= pieces.zones
    if not plane and region.index != SHARED and not region.is_tracked:
        return
    if not region.in_flight[plane]:
        machine.allocator.add_in_flight(region.address, plane)
    table, places, masks = Table(region.in_flight[plane], np.int64), pieces.places, pieces.masks
    old, old_mask, new = 0, 0, 0
    for at in range(pieces.count):
        mask, piece = masks[at], places[at] // PIECE
        if mask:
            if table[piece] != old or mask != old_mask:
                old, old_mask = table[piece], mask
                new = _added_to(machine, old, mask)
            table[piece] = new


def table_bytes(region: Region) -> int:
    return 8 * ((region.lead + region.size) // PIECE + 1)
