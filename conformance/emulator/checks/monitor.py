"""The dynamic checks, as the rest of the emulator calls them."""

import numpy as np

from conformance.emulator.checks import in_flight, proxies, stamps
from conformance.emulator.checks.lessons import PAGE_BITS, WATCHED, copy_page
from conformance.emulator.checks.lockstep import stamp_at, tick, turn_to_team
from conformance.emulator.checks.stamps import colliding, record, unordered
from conformance.emulator.native import Table, bits_of, inline, lowest_bit, routine
from conformance.emulator.roles import (
    ASYNC,
    CACHED,
    FORWARDED,
    LANDS,
    MATRIX,
    NARROW,
    NONCOHERENT,
    OBSERVES,
    PAYLOAD,
    PLANE,
    REPLICATED,
    SPINS,
    STRONG,
    UPDATES,
    WRITES,
)
from conformance.emulator.state import (
    DOUBTS,
    LOCAL,
    NONCOHERENT_LOAD,
    ORDER,
    SHARED,
    MachineState,
    Pieces,
    Region,
)
from conformance.emulator.transfers import word_count
from conformance.emulator.values import ALL, ballot
from encoder.arch.limits import WARP

_MIXER = 0x9E3779B97F4A7C15
_PLANES, _WRITE_PLANES = 0b1111, 0b1010


@inline
def _save_page(region: Region, position: int) -> None:
    page = position >> PAGE_BITS
    if not region.saved_pages[page]:
        region.saved_pages[page] = True
        copy_page(region, page, region.backup, region.data)


@routine
def _before_global_write(machine: MachineState) -> None:
    """Keeps what it will overwrite, in case the launch has to run again."""
    transfer = machine.transfer
    region = transfer.region
    if not region.backup:
        machine.allocator.add_backup(region.address)
    for lane in bits_of(1 | 1 << WARP - 1 if transfer.is_contiguous else transfer.lanes):
        _save_page(region, transfer.positions[lane])


@inline
def _repeats_a_poll(machine: MachineState, lanes: int, signature: int) -> int:
    """The same lanes spin on the same words, and neither those nor their block have moved on."""
    transfer, last = machine.transfer, machine.warp.last_checked
    if not transfer.role & SPINS:
        return False
    now = transfer.at << WARP | lanes, transfer.region.address, machine.block.time, signature
    repeats = True
    for at, value in enumerate(now):
        repeats &= last[at] == value
        last[at] = value
    return repeats


@routine
def _follow_up(machine: MachineState, suspects: int, flags: int) -> None:
    """Hands watched words to the exact check, and asks for the others in doubt to be watched."""
    transfer, exact, signature = machine.transfer, 0, 0
    watched, unwatched = transfer.region.watched, transfer.lanes
    if watched.address:
        unwatched = 0
        for lane in bits_of(transfer.lanes):
            for word in range(word_count(transfer.size)):
                at = (transfer.positions[lane] >> 2) + word
                state = watched[at]
                if state >= WATCHED:
                    exact |= 1 << lane
                    watched[at] = max(state + (transfer.role & WRITES) & ALL, WATCHED)
                    signature = signature * _MIXER + (at << 32 | state)
                unwatched |= (state == 0) << lane
    if flags & unwatched:
        machine.races.watch(flags & unwatched, True)
    if suspects & unwatched and not machine.is_blind:
        machine.races.watch(suspects & unwatched, False)
    if exact and not machine.is_blind and not _repeats_a_poll(machine, exact, signature):
        machine.races.access(exact)
        machine.block.has_observed |= transfer.role & OBSERVES


@routine
def _doubt(machine: MachineState, lanes: int) -> None:
    """Asks for words to be watched on which only a warning hangs."""
    transfer, watched = machine.transfer, machine.transfer.region.watched
    for lane in bits_of(lanes if watched.address else 0):
        first = transfer.positions[lane] >> 2
        if watched[first] and watched[first + word_count(transfer.size) - 1]:
            lanes &= ~(1 << lane)
    if lanes:
        machine.races.doubt(lanes)


@routine
def _watch_noncoherent(machine: MachineState, *, size: int) -> None:
    """Notes such a load, and warns of a write after one."""
    transfer, region = machine.transfer, machine.transfer.region
    if not region.noncoherent.address:
        machine.allocator.add_noncoherent(region.address)
    for lane in bits_of(transfer.lanes if transfer.role & (NONCOHERENT | WRITES) else 0):
        position = transfer.positions[lane]
        touched = stamps.bytes_at(position, size)
        for word in stamps.words_of(size):
            at = (position >> 2) + word
            loaded = region.noncoherent[at]
            if transfer.role & NONCOHERENT:
                region.noncoherent[at] = transfer.at << 4 | loaded & stamps.BYTES | touched
            elif loaded & touched and not machine.warned[transfer.at] & NONCOHERENT_LOAD:
                machine.warned[transfer.at] |= NONCOHERENT_LOAD
                machine.warnings.written_after_noncoherent(lane, loaded >> 4)


@routine
def _doubtful_volatiles(machine: MachineState, *, size: int) -> int:
    """Strong accesses do not race, but these lanes may lose an update or lack a `__syncwarp`."""
    transfer, epoch = machine.transfer, machine.block.barrier_stamp
    role, lanes = transfer.role, 0
    if role & UPDATES:
        lanes = stamps.sharing(machine)
    if role & WRITES and transfer.region.has_volatile_updates:
        lanes |= unordered(machine, STRONG | WRITES, stamps.BYTES, epoch, size=size)
    if role & FORWARDED and machine.checks_lanes:
        transfer.unsynced = 0
        unordered(machine, STRONG | WRITES, stamps.BYTES, epoch, size=size)
        lanes = transfer.unsynced
    return lanes


@routine
def watch(machine: MachineState, *, size: int) -> None:
    """Before the transfer moves its data. Nothing races on a stack or a read-only buffer."""
    block, transfer = machine.block, machine.transfer
    region, role = transfer.region, transfer.role
    if not machine.checks or region.index == LOCAL or not region.is_writable:
        return
    if role & WRITES and region.index != SHARED:
        _before_global_write(machine)
    transfer.copy_in_flight = 0
    if region.index == SHARED and not region.is_private:
        transfer.role = role = role & ~CACHED  # No cache lies between the blocks of a cluster.
    if not role & ASYNC:
        transfer.cleared = 0
        if region.has_tickets:
            in_flight.check_transfer(machine)
        if role & WRITES and machine.async_sources:
            proxies.note_store(machine, size=size)
    may_warn = not machine.warned[transfer.at] & ORDER and not role & MATRIX
    region.has_narrow |= role & NARROW if region.index != SHARED else 0
    region.has_volatile_updates |= role & UPDATES

    epoch, suspects, flags, doubtful = block.barrier_stamp, 0, 0, 0
    for plane in bits_of(_PLANES if role & WRITES else _WRITE_PLANES):
        if region.zones[plane] & transfer.zones:
            if not plane & role & STRONG:
                transfer.unsynced = 0
                rivals = unordered(machine, plane, stamps.BYTES, epoch, size=size)
                suspects |= 0 if role & REPLICATED and plane == WRITES else rivals
                doubtful |= transfer.unsynced
                continue
            if not machine.is_contended:
                machine.is_contended = unordered(machine, plane, stamps.BYTES, epoch, size=size)
            if region.has_narrow:
                scopes = stamps.BYTES if role & NARROW else stamps.NARROW
                next_block = stamps.next_block_stamp(machine)
                suspects |= unordered(machine, plane, scopes, next_block, size=size)
    if role & OBSERVES:
        marks = stamps.BYTES if role & SPINS or machine.is_curious else stamps.RELEASED
        flags = suspects | unordered(machine, STRONG | WRITES, marks, epoch, size=size)
    if role & PAYLOAD and block.has_observed:
        suspects |= unordered(machine, STRONG | WRITES, stamps.BYTES, epoch, size=size)
    if may_warn and role & STRONG:
        doubtful |= _doubtful_volatiles(machine, size=size)
    if role & NONCOHERENT:
        suspects |= stamps.written(machine)
    if region.noncoherent.address or (role & NONCOHERENT and region.is_tracked):
        _watch_noncoherent(machine, size=size)

    if not role & ASYNC:  # That leaves a ticket instead.
        region.zones[role & PLANE] |= transfer.zones
        if role & (PLANE | REPLICATED) == WRITES:
            if record(machine, size=size, replaces=True) and not role & LANDS:
                suspects |= colliding(machine)
        elif role & PLANE or region.is_tracked:
            record(machine, size=size, replaces=False)
    if doubtful and may_warn and not machine.is_blind | machine.warned[transfer.at] & DOUBTS:
        _doubt(machine, doubtful)
    if suspects | flags | region.watched.address:
        _follow_up(machine, suspects, flags)
    if transfer.copy_in_flight:
        machine.access_faults.copy_in_flight()
    if role & WRITES:
        tick(block)


@inline
def _may_need_watching(machine: MachineState, pieces: Pieces, planes: int, first: int) -> int:
    """Whether a whole piece has a watched word, or a stamp that no barrier settles."""
    block, region = machine.block, pieces.region
    since = 0 if region.is_private else block.first_stamp
    for plane in bits_of(planes):
        if not region.planes[plane]:
            return True
        found = Table(region.planes[plane], np.int64).lanes(first, 4)
        if ballot((found != 0) & ((found < since) | (found >= block.barrier_stamp))):
            return True
    return bool(region.watched.address and ballot(region.watched.lanes(first, 4) != 0))


@inline
def _watch_piece(machine: MachineState, position: int, size: int) -> None:
    transfer = machine.transfer
    transfer.positions[:], transfer.size = position, size
    transfer.zones = 1 << (position >> transfer.region.zone_shift)
    watch(machine, size=size)


@routine
def watch_pieces(machine: MachineState, pieces: Pieces, lane: int) -> None:
    """Before an asynchronous access moves its data. It must come after all that the lane knows."""
    transfer, region, role = machine.transfer, pieces.region, pieces.role
    if not machine.checks or not region.is_writable:
        return
    transfer.region, transfer.role, transfer.lanes = region, role, 1 << lane
    transfer.is_contiguous = transfer.has_origins = transfer.cleared = False
    if role & WRITES and region.index != SHARED:
        if not region.backup:
            machine.allocator.add_backup(region.address)
        for at in range(pieces.count):
            if pieces.masks[at]:
                _save_page(region, pieces.places[at])
    in_flight.check_pieces(machine, pieces, lane)
    planes = 0
    for plane in bits_of(in_flight.rival_planes(role)):
        planes |= (region.zones[plane] & pieces.zones != 0) << plane
    for at in range(pieces.count if planes else 0):
        position, mask = pieces.places[at], pieces.masks[at]
        if mask != in_flight.WHOLE_PIECE:
            for byte in bits_of(mask):
                _watch_piece(machine, position + byte, 1)
        elif _may_need_watching(machine, pieces, planes, position >> 2):
            _watch_piece(machine, position, 16)
            if role & PLANE == WRITES and region.planes[0]:  # Its ticket stands for those reads.
                Table(region.planes[0], np.int64).put(position >> 2, np.zeros(4, np.int64))
    if role & PLANE != WRITES:
        proxies.check_pieces(machine, pieces, lane)
    if role & WRITES:
        proxies.forget_stores(pieces)


@inline
def fence(machine: MachineState, lanes: int, is_wide: bool) -> None:
    if machine.checks:
        machine.block.has_fenced = True
        tick(machine.block)
        matters = machine.has_watched_words if is_wide else machine.follows_narrow_fences
        while lanes and matters and not machine.is_blind:
            lanes &= ~turn_to_team(machine, lowest_bit(lanes))
            machine.ordering.fence(is_wide)


@inline
def invalidate(machine: MachineState, lanes: int) -> None:
    """The lanes' later loads find nothing old in L1."""
    while lanes and machine.block.has_observed:
        lanes &= ~turn_to_team(machine, lowest_bit(lanes))
        machine.ordering.acquire()


@inline
def pass_barrier(machine: MachineState) -> None:
    block = machine.block
    block.barriers_passed += 1
    block.barrier_time = tick(block)
    block.barrier_stamp = stamp_at(machine, block, block.barrier_time)
    if block.shared.is_private:
        copied = (
            block.shared.zones[WRITES] if block.copies_in_flight | block.has_handed_copies else 0
        )
        block.shared.zones[:] = 0
        block.shared.zones[WRITES] = copied
    if block.warps_with_views:
        block.warps_with_views = 0
        machine.ordering.barrier(block.address)
