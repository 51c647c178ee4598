"""From the addresses of a transfer to positions in a region, or to a fault.

No position is used that has not been through one of these, which keeps a kernel inside its launch.
"""

import numpy as np

from conformance.emulator import origins
from conformance.emulator.checks.lifetimes import require_running
from conformance.emulator.memory.layout import LOCAL_REGION, RANK_AT, REGION_BITS, SHARED_REGION
from conformance.emulator.native import bits_of, inline, lowest_bit, routine
from conformance.emulator.roles import MBARRIER, WRITES
from conformance.emulator.state import LOCAL, SHARED, Block, MachineState, MemoryTransfer, Region
from conformance.emulator.transfers import spoil, word_count
from conformance.emulator.values import (
    ALL,
    LANES,
    Array,
    ballot,
    from_origin,
    joined,
    spread,
    to_mask,
)
from encoder.arch.limits import WARP


def addresses_in(transfer: MemoryTransfer) -> Array:
    return joined(transfer.low[:], transfer.high[:]).view(np.int64) + transfer.offset


def regions_of(addresses: Array) -> Array:
    return addresses + (1 << REGION_BITS - 1) >> REGION_BITS


@inline
def _sample(machine: MachineState) -> None:
    """Keeps each warp's first access by this instruction to this memory, in the first block."""
    transfer, warp = machine.transfer, machine.warp
    at = 2 * (machine.operation.access_number * (machine.buffer_count + 1) + transfer.region.index)
    if not machine.sampled[at]:
        machine.sampled[at] = machine.block.first_stamp
    bit = 1 << warp.first_thread // WARP
    if machine.sampled[at] == machine.block.first_stamp and not machine.sampled[at + 1] & bit:
        machine.sampled[at + 1] |= bit
        if machine.next_sample.address == machine.samples_end:
            machine.allocator.add_samples()
        sample = machine.next_sample
        machine.next_sample = sample.sibling(1)
        sample.at, sample.region, sample.size = transfer.at, transfer.region.index, transfer.size
        sample.first_thread, sample.lanes = warp.first_thread, transfer.lanes
        sample.positions[:] = transfer.positions[:] - transfer.region.lead


@inline
def _note_reach(transfer: MemoryTransfer, region: Region, lowest: int, highest: int) -> None:
    region.lowest, region.end = min(region.lowest, lowest), max(region.end, highest + transfer.size)
    if transfer.role & WRITES:
        region.words_written += word_count(transfer.size) * transfer.lanes.bit_count()


@inline
def _accept(machine: MachineState, region: Region, lowest: int, highest: int) -> None:
    """Given the least and the greatest offset that the lanes have, which are inside the region."""
    transfer = machine.transfer
    _note_reach(transfer, region, lowest, highest)
    first, last = (each + region.lead >> region.zone_shift for each in (lowest, highest))
    transfer.zones = (2 << last) - (1 << first)
    if region.index != LOCAL:
        _sample(machine)
    # A bulk copy's array is that of its target, and not of its mbarrier.
    is_aside = transfer.role & ~machine.operation.role & MBARRIER
    if machine.array_bounds.address and region.index == SHARED and not is_aside:
        start, end = (
            machine.array_bounds[2 * transfer.at],
            machine.array_bounds[2 * transfer.at + 1],
        )
        # ptxas may merge the accesses to two neighbours, so one that is partly inside passes.
        if end and (lowest + transfer.size <= start or highest >= end):
            machine.access_faults.beyond_array(start, end)


@routine
def _skip(machine: MachineState, lanes: int) -> None:
    """For lanes at fault, in a launch that goes on past faults."""
    for word in range(word_count(machine.transfer.size)):
        spoil(machine.transfer, word, lanes, from_origin(origins.REPORTED))


@inline
def _in_gaps(region: Region, lanes: int, offsets: Array, size: int) -> int:
    found = 0
    for lane in bits_of(lanes):
        for byte in range(size):
            if not region.inside[offsets[lane] + byte]:
                found |= 1 << lane
    return found


@routine
def _locate_in_full(machine: MachineState, region: Region, lanes: int, window: int) -> None:
    """`window` is what a generic address adds to one in the region."""
    transfer, size = machine.transfer, machine.transfer.size
    transfer.region, transfer.is_contiguous = region, False
    addresses = addresses_in(transfer)
    offsets = addresses - (region.first + window)
    outside = lanes & ballot((offsets < 0) | (offsets > region.size - size))
    if outside:
        machine.access_faults.out_of_bounds(lowest_bit(outside), offsets[lowest_bit(outside)])
    if region.inside.address:
        in_gaps = _in_gaps(region, lanes & ~outside, offsets, size)
        if in_gaps:
            machine.access_faults.in_gap(lowest_bit(in_gaps), offsets[lowest_bit(in_gaps)])
        outside |= in_gaps
    misaligned = lanes & ~outside & ballot(addresses & size - 1 != 0)
    if misaligned:
        machine.access_faults.misaligned(lowest_bit(misaligned), addresses[lowest_bit(misaligned)])
    wrong = outside | misaligned
    if transfer.role & WRITES and not region.is_writable:
        machine.access_faults.read_only(lowest_bit(lanes), offsets[lowest_bit(lanes)])
        wrong = lanes
    if wrong:
        _skip(machine, wrong)
    transfer.lanes = lanes = lanes & ~wrong
    if not lanes:
        return
    offsets = np.where(to_mask(lanes), offsets, offsets[lowest_bit(lanes)])
    if region.whole:
        _note_reach(transfer, region, offsets.min(), offsets.max())
        whole = Region(region.whole)
        offsets = offsets + (region.data + region.lead - whole.data - whole.lead)
        transfer.region = region = whole
    threads = (
        np.where(to_mask(lanes), LANES, lowest_bit(lanes)).astype(np.int64)
        + machine.warp.first_thread
    )
    transfer.positions[:] = offsets + region.lead + threads * region.stride
    _accept(machine, region, offsets.min(), offsets.max())


@inline
def _locate_in_words(machine: MachineState, region: Region, lanes: int, *, is_wide: bool) -> int:
    """The usual case, in 32-bit arithmetic. Says whether it was that case."""
    transfer, size = machine.transfer, machine.transfer.size
    base, last, low = region.first - transfer.offset, region.size - size, transfer.low[:]
    if not 0 <= last < 2**30 or (transfer.role & WRITES and not region.is_writable):
        return False
    offsets = low - base
    is_right = (offsets <= last) & (offsets + region.lead & size - 1 == 0)
    if is_wide:
        is_right &= transfer.high[:] - (low < base) == base >> 32
    if lanes & ~ballot(is_right):
        return False
    lowest = transfer.low[lowest_bit(lanes)] - base & ALL
    highest = lowest + (WARP - 1) * size
    transfer.region, transfer.lanes = region, lanes
    transfer.is_contiguous = ballot(offsets - spread(LANES) * size == lowest) & lanes == ALL
    if not transfer.is_contiguous:
        offsets = np.where(to_mask(lanes), offsets, lowest)
        lowest, highest = offsets.min(), offsets.max()
    transfer.positions[:] = offsets + region.lead
    _accept(machine, region, lowest, highest)
    return True


@routine
def locate_shared(machine: MachineState, lanes: int) -> None:
    if not _locate_in_words(machine, machine.block.shared, lanes, is_wide=False):
        _locate_in_full(machine, machine.block.shared, lanes, 0)


@routine
def reach_into(machine: MachineState, rank: int, lanes: int) -> int:
    """The address of the shared memory of that block of the cluster, or else of their own."""
    block = machine.block
    if rank == block.rank or not 0 <= rank < machine.cluster_size:
        return block.shared.address  # type: ignore[no-any-return]
    owner = Block(block.cluster[rank])
    require_running(machine, owner, lanes)
    return owner.shared.address  # type: ignore[no-any-return]


@routine
def locate_in_cluster(machine: MachineState, lanes: int, window: int) -> int:
    """Locates those that point into the same block as the first, and returns the others."""
    ranks = addresses_in(machine.transfer) - window >> RANK_AT
    rank = ranks[lowest_bit(lanes)]
    same = lanes & ballot(ranks == rank)
    region = Region(reach_into(machine, rank, same))
    if window or not _locate_in_words(machine, region, same, is_wide=False):
        _locate_in_full(machine, region, same, window)
    return lanes & ~same


def locate_local(machine: MachineState, lanes: int) -> None:
    _locate_in_full(machine, machine.block.local, lanes, 0)


@routine
def locate_wide(machine: MachineState, lanes: int, is_generic: int) -> int:
    """Locates those that point into the same memory as the first, and returns the others."""
    block, transfer, lane = machine.block, machine.transfer, lowest_bit(lanes)
    address = (transfer.high[lane] << 32 | transfer.low[lane]) + transfer.offset
    number = regions_of(address)
    is_buffer, buffer = 1 <= number <= machine.buffer_count, machine.buffers.sibling(number - 1)
    is_plain = is_buffer and not buffer.inside.address | buffer.whole
    if is_plain and _locate_in_words(machine, buffer, lanes, is_wide=True):
        return 0
    same = lanes & ballot(regions_of(addresses_in(transfer)) == number)
    if is_buffer:
        _locate_in_full(machine, buffer, same, 0)
    elif is_generic and number == SHARED_REGION:
        same &= ~locate_in_cluster(machine, same, number << REGION_BITS)
    elif is_generic and number == LOCAL_REGION:
        _locate_in_full(machine, block.local, same, number << REGION_BITS)
    else:
        machine.access_faults.stray_address(lane, address)
        _skip(machine, same)
        transfer.lanes = 0
    return lanes & ~same
