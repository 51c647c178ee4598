"""Moving the data of an asynchronous access: from its source, by the staging area, to its target.

An access lists its pieces, and has them located. One that is at fault loses its region, and then
moves nothing.
"""

from collections.abc import Callable

import numpy as np

from conformance.emulator import origins
from conformance.emulator.checks.in_flight import WHOLE_PIECE
from conformance.emulator.checks.monitor import watch_pieces
from conformance.emulator.memory import marks
from conformance.emulator.memory.addressing import regions_of
from conformance.emulator.memory.allocation import MOST_PIECES
from conformance.emulator.native import (
    Table,
    as_lanes,
    bits_of,
    fill_bytes,
    inline,
    routine,
    scratch,
)
from conformance.emulator.numerics.updates import cell_type, update_of
from conformance.emulator.roles import WRITES
from conformance.emulator.state import SHARED, MachineState, Pieces, Region
from conformance.emulator.values import ALL, USED, Array, ballot, from_origin
from conformance.tensor_maps import PIECE
from encoder.arch.limits import WARP

_AT_ONCE = 16
_FAR = 2**62


@inline
def start(machine: MachineState, pieces: Pieces, role: int, count: int, lane: int) -> None:
    """The caller then fills in each piece's address and mask."""
    if not machine.staging.data:
        machine.allocator.add_staging()
    if count > MOST_PIECES - WARP:  # Some are written beyond the last.
        machine.async_faults.too_large(lane, count * PIECE)
    pieces.role, pieces.count = role, count
    machine.work += count


@routine
def start_run(
    machine: MachineState, pieces: Pieces, role: int, address: int, size: int, lane: int
) -> None:
    start(machine, pieces, role, size // PIECE, lane)
    if size and address % PIECE:
        machine.async_faults.misaligned(lane, "an address of this copy", address, PIECE)
    for at in range(pieces.count):
        pieces.places[at], pieces.masks[at] = address + at * PIECE, WHOLE_PIECE


def _bit_lengths(masks: Array) -> Array:
    for shift in (1, 2, 4, 8):
        masks = masks | masks >> shift
    return np.bitwise_count(masks).astype(np.int64)


@inline
def _first_in_a_gap(region: Region, pieces: Pieces, shift: int) -> int:
    """Its offset, or -1."""
    for at in range(pieces.count if region.inside.address else 0):
        for byte in bits_of(pieces.masks[at]):
            if not region.inside[pieces.places[at] - shift + byte]:
                return pieces.places[at] - shift + byte  # type: ignore[no-any-return]
    return -1


@routine
def locate(machine: MachineState, pieces: Pieces, region: Region, lane: int) -> None:
    places, masks, faults = pieces.places, pieces.masks, machine.access_faults
    home = Region(region.whole) if region.whole else region
    shift, first, words = (
        region.data + region.lead - home.data,
        region.first,
        as_lanes(0, np.uint16, _AT_ONCE),
    )
    starts, ends = as_lanes(_FAR, np.int64, _AT_ONCE), as_lanes(-_FAR, np.int64, _AT_ONCE)
    masks.put(pieces.count, np.zeros(_AT_ONCE, np.uint16))
    for at in range(0, pieces.count, _AT_ONCE):
        offsets, some = (
            np.clip(places.lanes(at, _AT_ONCE) - first, -_FAR, _FAR),
            masks.lanes(at, _AT_ONCE),
        )
        places.put(at, offsets + shift)
        starts = np.minimum(
            starts, np.where(some != 0, offsets + _bit_lengths(some & -some) - 1, _FAR)
        )
        ends = np.maximum(ends, np.where(some != 0, offsets + _bit_lengths(some), -_FAR))
        words += np.bitwise_count((some | some >> 1 | some >> 2 | some >> 3) & 0x1111)
    lowest, end = starts.min(), ends.max()
    pieces.region, machine.transfer.region, machine.transfer.size = 0, region, 1
    if end < lowest:
        return
    if lowest < 0 or end > region.size:
        machine.transfer.size = end - lowest
        faults.out_of_bounds(lane, lowest)
        return
    gap = _first_in_a_gap(region, pieces, shift)
    if gap >= 0:
        faults.in_gap(lane, gap)
        return
    if pieces.role & WRITES and not region.is_writable:
        faults.read_only(lane, lowest)
        return
    for each, moved in ((region, 0), (home, shift - home.lead)):
        each.lowest, each.end = min(each.lowest, lowest + moved), max(each.end, end + moved)
    if pieces.role & WRITES:
        written = words.astype(np.int64).sum()
        region.words_written += written
        home.words_written += written if region.whole else 0
    pieces.region = home
    pieces.zones = (2 << (end - 1 + shift >> home.zone_shift)) - (
        1 << (lowest + shift >> home.zone_shift)
    )
    if machine.array_bounds.address and region.index == SHARED:
        first_byte, end_byte = (
            machine.array_bounds[2 * machine.operation.index + at] for at in (0, 1)
        )
        if end_byte and (lowest < first_byte or end > end_byte):
            machine.async_faults.beyond_array(
                lane, lowest - first_byte, end - lowest, end_byte - first_byte
            )


@routine
def locate_in_global(machine: MachineState, pieces: Pieces, address: int, lane: int) -> None:
    """In the buffer that `address` points into."""
    number = regions_of(address)
    if 1 <= number <= machine.buffer_count:
        locate(machine, pieces, machine.buffers.sibling(number - 1), lane)
        return
    pieces.region = 0
    for at in range(pieces.count):
        if pieces.masks[at]:
            machine.access_faults.stray_address(lane, address)
            return


def _piece(address: int) -> Table:
    return Table(address, np.uint32, PIECE // 4)


@inline
def _unit_of(mask: int) -> int:
    """The size in which a piece is walked: words if it has only whole ones, or else bytes."""
    return 4 if (mask & 0x1111) * 15 == mask else 1


@routine
def _fetch_carefully(machine: MachineState, at: int) -> None:
    source, staging = machine.source, machine.staging
    region, mask, unit = source.region, source.masks[at], _unit_of(source.masks[at])
    for byte in bits_of(mask):
        position, place = source.places[at] + byte, at * PIECE + byte
        Table(staging.data, np.uint8)[place] = Table(region.data, np.uint8)[position]
        if region.stored.address:
            region.read_unwritten |= region.stored[position >> 2] == 0
        if region.marks.address and byte % unit == 0:
            undefined = marks.load(machine.transfer, position, unit)
            marks.store(staging, place, unit, undefined)
            machine.marked_pieces = at + 1 if undefined else machine.marked_pieces


@routine
def fetch(machine: MachineState, lane: int, fill: int) -> None:
    """From the source. The bytes that take no part become those of `fill`."""
    source, staging, transfer = machine.source, machine.staging, machine.transfer
    region, places, masks = source.region, source.places, source.masks
    fill_bytes(staging.marks.address, 0, machine.marked_pieces * PIECE)
    machine.marked_pieces, transfer.at = 0, machine.operation.index
    if region.address:
        watch_pieces(machine, source, lane)
        transfer.region, transfer.role = region, source.role
    is_plain = region.address and not region.stored.address
    data, marked = region.data if is_plain else 0, region.marks.address if is_plain else 0
    room = staging.data
    for at in range(source.count):
        mask, position, copy = masks[at], places[at], _piece(room + at * PIECE)
        is_whole = is_plain and mask == WHOLE_PIECE
        if is_whole and not (marked and ballot(_piece(marked + position)[:] != 0)):
            copy[:] = _piece(data + position)[:]
            continue
        copy[:] = as_lanes(fill, np.int64, 2).view(np.uint32)
        if region.address:
            _fetch_carefully(machine, at)
        elif mask:
            machine.marked_pieces = at + 1
            for word in range(4):
                marks.store(staging, at * PIECE + 4 * word, 4, from_origin(origins.REPORTED))


@inline
def _let_reach_global(machine: MachineState, lane: int, undefined: int, unit: int) -> None:
    """As with an ordinary store, a word that is partly defined and only copied has padding."""
    is_padded = unit == 4 and not undefined & USED and undefined & ALL != ALL
    if is_padded and undefined < from_origin(origins.DRIVER_CONSTANT):
        machine.warnings.padding(lane, undefined)
    else:
        machine.undefined_values.reach_global("stored to", lane, undefined)


@routine
def _deliver_carefully(machine: MachineState, at: int, lane: int, combines: int) -> None:
    target, staging, transfer = machine.target, machine.staging, machine.transfer
    region, mask, unit = target.region, target.masks[at], _unit_of(target.masks[at])
    for byte in bits_of(mask):
        position, place = target.places[at] + byte, at * PIECE + byte
        Table(region.data, np.uint8)[position] = Table(staging.data, np.uint8)[place]
        if region.stored.address:
            region.read_unwritten |= combines and region.stored[position >> 2] == 0
            region.stored[position >> 2] |= unit == 4
        if byte % unit == 0:
            transfer.region = staging
            undefined = marks.load(transfer, place, unit)
            transfer.region = region
            if combines and region.marks.address:
                undefined = marks.merged(undefined, marks.load(transfer, position, unit))
            if undefined and region.index != SHARED:
                _let_reach_global(machine, lane, undefined, unit)
            if region.marks.address:
                marks.store(region, position, unit, undefined)


@inline
def _combine(machine: MachineState, at: int, update: Callable[..., Array], dtype: type) -> None:
    """Leaves in the staging area what a piece of the target is to become."""
    target, held = machine.target, scratch(np.uint8, PIECE)
    held[:] = 0
    for byte in bits_of(target.masks[at]):
        held[byte] = Table(target.region.data, np.uint8)[target.places[at] + byte]
    terms = Table(machine.staging.data + at * PIECE, dtype, PIECE // np.dtype(dtype).itemsize)
    terms[:] = update(held[:].view(dtype), terms[:])


@routine
def deliver(machine: MachineState, lane: int, *, operation: str, kind: str) -> None:
    """To the target. An `operation` combines it with what is there, as an atomic of that type."""
    target, staging, transfer = machine.target, machine.staging, machine.transfer
    region, places, masks = target.region, target.places, target.masks
    if not region.address:
        return
    transfer.at = machine.operation.index
    watch_pieces(machine, target, lane)
    transfer.role = target.role
    machine.changes += region.index != SHARED
    machine.is_contended |= bool(operation)
    is_plain = not (operation or machine.marked_pieces or region.stored.address)
    for at in range(target.count):
        if is_plain and masks[at] == WHOLE_PIECE:
            _piece(region.data + places[at])[:] = _piece(staging.data + at * PIECE)[:]
            if region.marks.address:
                region.marks.put(places[at] >> 2, np.zeros(4, np.uint32))
        elif masks[at]:
            if operation:
                _combine(machine, at, update_of(operation, kind), cell_type(kind))
            _deliver_carefully(machine, at, lane, bool(operation))
