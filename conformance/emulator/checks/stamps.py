"""Shadow memory: for each word, one stamp that covers every earlier access of each kind.

A stamp holds, from the top: a block, a time, a warp, a lane, two flags and the bytes touched.
Where no one thread stands for them all, it says "many lanes", "many warps" or "many blocks". So a
stamp may fail to show that an access is safe, but never shows an unsafe one to be safe.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.emulator import roles
from conformance.emulator.checks import clocks
from conformance.emulator.checks.knowledge import knows, knows_readers, note_reads
from conformance.emulator.checks.lockstep import (
    FOREVER,
    TIME_AT,
    last_time,
    stamp_at,
    times_known,
    turn_to_team,
)
from conformance.emulator.checks.ordering import NEARBY, OBSERVED
from conformance.emulator.checks.syncwarp import is_synced
from conformance.emulator.native import Table, bits_of, choose, inline, lowest_bit, routine
from conformance.emulator.state import KNOWN_BLOCKS, SHARED, Block, MachineState, MemoryTransfer
from conformance.emulator.transfers import word_count
from conformance.emulator.values import ALL, LANES, ballot, spread, to_mask
from encoder.arch.limits import WARP

BYTES, NARROW, RELEASED = 15, 16, 32
MANY_LANES, MANY_WARPS, MANY_BLOCKS = 1 << 6, 1 << 12, 1 << 61
LANE_AT, WARP_AT = 7, 13
IN_FLIGHT = 1 << 62
"""An asynchronous copy is writing it. The copy's instruction stands in the place of the time."""
HANDED = IN_FLIGHT | RELEASED
"""The copy was left to an mbarrier, and the number of its ticket stands there instead."""

_LANE, _WARP = 31 << LANE_AT, 31 << WARP_AT
_FLAGS = BYTES | NARROW | RELEASED
_MANY = MANY_LANES | MANY_WARPS | MANY_BLOCKS


def block_shift(blocks: int) -> int:
    """The fewer the blocks, the more room for the time. No launch lives to start 2^42."""
    return 61 - min(blocks.bit_length(), 42)


def next_block_stamp(machine: MachineState) -> int:
    """All the stamps of the block that is running lie below it."""
    return machine.block.first_stamp + (1 << machine.block_shift)


def bytes_at(position: int, size: int) -> int:
    return BYTES if size >= 4 else (1 << size) - 1 << (position & 3)


def words_of(size: int) -> tuple[int, ...]:
    return (*range(word_count(size)),)


def thread_of(stamp: int) -> int:
    """The last one that it stands for."""
    return (stamp >> WARP_AT & 31) * WARP + (stamp >> LANE_AT & 31)


@inline
def _own_stamp(machine: MachineState) -> int:
    """That of the access under way, less the lane and the bytes."""
    block = machine.block
    flags: int = (
        choose(machine.transfer.role & roles.NARROW, NARROW, 0) | block.has_fenced * RELEASED
    )
    return (
        stamp_at(machine, block, block.time) | machine.warp.first_thread // WARP << WARP_AT | flags
    )


def _in_a_row(stamp: int, size: int, part: int) -> Any:
    """The stamps of 32 of the words that a contiguous access touches."""
    lanes = (LANES.astype(np.int64) + WARP * part) * 4 // size
    return spread(stamp, np.int64) | (lanes << LANE_AT | BYTES)


def may_be_stale(role: int, block: int, other: int) -> int:
    """Whether an access may find in L1 what the other block replaced. A block has one L1."""
    return (role & roles.CACHED != 0) & (block != other)


@inline
def _is_observed(machine: MachineState, earlier: int, lane: int) -> int:
    """Whether a flag has put it before the lane. Python is asked as seldom as can be."""
    block, transfer = machine.block.ordinal, machine.transfer
    other, time = (earlier >> machine.block_shift) - 1, earlier >> TIME_AT & last_time(machine)
    if time == last_time(machine):
        return False
    if transfer.region.index == SHARED and machine.known_times.address and not earlier & MANY_WARPS:
        clock = choose(other == Block(transfer.region.owner).ordinal, NEARBY, OBSERVED)
        if knows(machine, lane, clock, other, clocks.whole_warp(thread_of(earlier)), time):
            return True
    is_stale, whole_warp = (
        may_be_stale(transfer.role, block, other),
        earlier | _LANE | MANY_LANES | BYTES,
    )
    known = machine.known_blocks.sibling(other % KNOWN_BLOCKS)
    is_cached = known.block == block and known.other == other and known.may_be_stale >= is_stale
    if (is_cached and time < known.time) or whole_warp == transfer.cleared:
        return True
    turn_to_team(machine, lane)
    known.block, known.other, known.may_be_stale = block, other, is_stale
    if machine.races.is_known(whole_warp, time, known.address):
        transfer.cleared = 0 if machine.warp.is_split else whole_warp
        return True
    return machine.races.is_known(earlier, time, known.address)  # type: ignore[no-any-return]


@inline
def _has_landed(machine: MachineState, stamp: int, lane: int) -> int:
    """Whether the lane has seen the end of the phase that waits for this copy."""
    if stamp & HANDED != HANDED:
        return False
    if stamp == machine.transfer.cleared or machine.is_blind:
        return True
    turn_to_team(machine, lane)
    has_landed = machine.mbarriers.has_landed(stamp)
    machine.transfer.cleared = stamp if has_landed and not machine.warp.is_split else 0
    return has_landed  # type: ignore[no-any-return]


@routine
def _is_before(machine: MachineState, earlier: int, lane: int) -> int:
    """For a stamp that no barrier settles, and that is not the lane's own."""
    block, warp, transfer = machine.block, machine.warp, machine.transfer
    if earlier & IN_FLIGHT:
        if not transfer.copy_in_flight and not _has_landed(machine, earlier, lane):
            transfer.copy_in_flight, transfer.early_lane = earlier, lane
        return True
    if earlier & MANY_BLOCKS:
        return False
    if not (earlier ^ _own_stamp(machine)) & (-1 << machine.block_shift | _WARP | MANY_WARPS):
        theirs = ALL if earlier & MANY_LANES else 1 << (earlier >> LANE_AT & 31)
        known = FOREVER
        if warp.is_split:
            known = np.where(to_mask(theirs), times_known(warp, lane), FOREVER).min()
        if known == FOREVER or earlier < stamp_at(machine, block, known):
            is_unsynced = machine.checks_lanes and not is_synced(warp, earlier, theirs, lane)
            if is_unsynced and not (block.has_observed and _is_observed(machine, earlier, lane)):
                transfer.unsynced |= 1 << lane
            return True
    return block.has_observed and _is_observed(machine, earlier, lane)


@inline
def _are_readers_known(machine: MachineState, earlier: int, lane: int) -> int:
    region = machine.transfer.region
    if not region.last_reads.address or not earlier & MANY_WARPS or not machine.block.has_observed:
        return False
    is_owners = earlier >> machine.block_shift == Block(region.owner).ordinal + 1
    return is_owners and knows_readers(machine, lane)


def _is_settled(earlier: Any, stamp: Any, owner: int, since: int, until: int) -> Any:
    return (
        (earlier == 0) | (earlier >= since) & (earlier < until) | ((earlier ^ stamp) & owner == 0)
    )


@routine
def unordered(machine: MachineState, plane: int, marks: int, until: int, *, size: int) -> int:
    """The lanes that meet a stamp which has one of `marks`, and which may not come before them.

    The block's own stamps below `until` do not count.
    """
    block, transfer = machine.block, machine.transfer
    region = transfer.region
    if not region.zones[plane] & transfer.zones:
        return 0
    if not region.planes[plane]:
        machine.races.track(region.index)
    stamps, mine = Table(region.planes[plane], np.int64), _own_stamp(machine)
    since = 0 if region.is_private else block.first_stamp
    lanes_matter = _LANE | MANY_LANES if machine.warp.is_split | machine.checks_lanes else 0
    owner = -1 << machine.block_shift | _WARP | MANY_WARPS | lanes_matter
    if size >= 4 and transfer.is_contiguous:
        settled = ALL
        for part in words_of(size):
            row = stamps.lanes((transfer.positions[0] >> 2) + WARP * part, WARP)
            own = _in_a_row(mine, size, part)
            # Most often nothing has touched them, or only these very lanes have.
            if np.bitwise_or.reduce(row) and np.bitwise_or.reduce(row ^ own) & owner:
                settled &= ballot(_is_settled(row, own, owner, since, until))
        if settled == ALL:
            return 0
    found = 0
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        for word in words_of(size):
            earlier = stamps[(position >> 2) + word]
            if not _is_settled(earlier, mine | lane << LANE_AT, owner, since, until):
                counts = earlier & bytes_at(position, size) and earlier & marks
                if counts and not plane and _are_readers_known(machine, earlier, lane):
                    continue
                if counts and not _is_before(machine, earlier, lane):
                    found |= 1 << lane
    return found


def _merged(machine: MachineState, earlier: Any, stamp: Any, where: Callable[..., Any]) -> Any:
    """One stamp for both. What came before a barrier or a `__syncwarp` comes before this thread."""
    block, differs = machine.block, earlier ^ stamp
    many = earlier & _MANY | where(differs >> machine.block_shift != 0, MANY_BLOCKS, 0)
    many |= where(differs & _LANE != 0, MANY_LANES, 0) | where(differs & _WARP != 0, MANY_WARPS, 0)
    is_settled = (earlier >= block.first_stamp) & (earlier < block.barrier_stamp)
    is_own_warp = differs & (-1 << machine.block_shift | _WARP | MANY_WARPS) == 0
    is_settled |= is_own_warp & (earlier < machine.warp.sync_stamp)
    return stamp | earlier & _FLAGS | where(is_settled, 0, many)


@inline
def _stands_for_block(machine: MachineState, stamp: int, next_block: int) -> int:
    """Whether it already covers all that this block does before its next barrier."""
    is_recent = machine.block.barrier_stamp <= stamp < next_block
    return stamp & MANY_BLOCKS or (stamp & MANY_WARPS and is_recent)


@routine
def record(machine: MachineState, *, size: int, replaces: bool) -> int:
    """Stamps the access, and says whether two of its lanes may have stored to one place.

    A plain store `replaces` what it covers, since that was either ordered before it or suspect.
    """
    transfer = machine.transfer
    region, plane = transfer.region, transfer.role & roles.PLANE
    if not region.planes[plane]:
        machine.allocator.add_plane(region.address, plane)
    stamps, mine = Table(region.planes[plane], np.int64), _own_stamp(machine)
    # Where only one block can reach, only stamps since the last barrier can matter.
    oldest = machine.block.barrier_stamp if region.is_private else 1
    if region.last_reads.address and not plane and region.owner == machine.block.address:
        note_reads(machine)
    if size >= 4 and transfer.is_contiguous:
        for part in words_of(size):
            start, row = (transfer.positions[0] >> 2) + WARP * part, _in_a_row(mine, size, part)
            if not replaces:
                old = stamps.lanes(start, WARP)
                if np.bitwise_or.reduce(old) >= oldest:
                    row = np.where(old >= oldest, _merged(machine, old, row, np.where), row)
            stamps.put(start, row)
        return False
    collides, next_block = False, next_block_stamp(machine)
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        stamp = mine | lane << LANE_AT | bytes_at(position, size)
        for word in words_of(size):
            earlier = stamps[(position >> 2) + word]
            if replaces:  # Each store has a time of its own.
                collides |= ((earlier ^ stamp) >> TIME_AT == 0) & (earlier & stamp & BYTES != 0)
            if earlier < oldest or (replaces and not earlier & ~stamp & BYTES):
                stamps[(position >> 2) + word] = stamp
            elif stamp & ~earlier & _FLAGS or not _stands_for_block(machine, earlier, next_block):
                stamps[(position >> 2) + word] = _merged(machine, earlier, stamp, choose)
    return collides


@routine
def written(machine: MachineState) -> int:
    """The lanes that touch a byte which this launch has written, in any order."""
    transfer, region, found = machine.transfer, machine.transfer.region, 0
    for plane in (roles.WRITES, roles.WRITES | roles.STRONG):
        if region.zones[plane] & transfer.zones:
            for lane in bits_of(transfer.lanes):
                position = transfer.positions[lane]
                touched = (
                    BYTES if transfer.size >= 4 else (1 << transfer.size) - 1 << (position & 3)
                )
                for word in range(word_count(transfer.size)):
                    stamp = Table(region.planes[plane], np.int64)[(position >> 2) + word]
                    found |= (stamp & touched != 0) << lane
    return found


@routine
def sharing(machine: MachineState) -> int:
    """The lanes that touch the same place as another."""
    transfer, found = machine.transfer, 0
    for lane in bits_of(transfer.lanes):
        same = transfer.lanes & ballot(transfer.positions[:] == transfer.positions[lane])
        found |= same if same.bit_count() > 1 else 0
    return found


@inline
def disagreeing(transfer: MemoryTransfer, lanes: int) -> int:
    """Those of the lanes that store something other than the first of them does."""
    differs = 0
    for word in range(word_count(transfer.size)):
        bits = transfer.bits.lanes(word * WARP, WARP)
        differs |= ballot(bits != bits[lowest_bit(lanes)])
    return lanes & differs


@routine
def colliding(machine: MachineState) -> int:
    """The lanes that store to one place, unless they agree and no update can have been lost."""
    transfer, found = machine.transfer, 0
    positions, readers, rest = transfer.positions[:], transfer.region.planes[0], transfer.lanes
    since = max(machine.block.barrier_stamp, machine.warp.sync_stamp)
    while rest:
        position = transfer.positions[lowest_bit(rest)]
        same = rest & ballot(positions == position)
        rest &= ~same
        if same.bit_count() > 1:
            for word in range(word_count(transfer.size) if readers else 0):
                stamp = Table(readers, np.int64)[(position >> 2) + word]
                found |= same if stamp >= since and stamp & _MANY else 0
            found |= same if disagreeing(transfer, same) else 0
    return found
