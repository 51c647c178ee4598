"""From the addresses of a transfer to positions in a region, or to a fault.

No position is used that has not come through `locate`, which keeps a kernel inside its launch.
"""

import numpy as np

from conformance.emulator.memory.layout import LOCAL_REGION, REGION_BITS, SHARED_REGION
from conformance.emulator.native import inline, lowest_bit, routine
from conformance.emulator.roles import WRITES
from conformance.emulator.state import LOCAL, SHARED, Machine, Region
from conformance.emulator.values import ALL, LANES, Array, ballot, spread, to_mask
from encoder.arch.limits import WARP


def regions_of(addresses: Array) -> Array:
    return addresses + (1 << REGION_BITS - 1) >> REGION_BITS


@inline
def _sample(machine: Machine) -> None:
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
def _extend_reach(region: Region, lowest: int, highest: int, size: int) -> None:
    region.lowest, region.end = min(region.lowest, lowest), max(region.end, highest + size)


@routine
def locate(machine: Machine, region: Region, lanes: int, window: int) -> None:
    """`window` is what a generic address adds to one in the region."""
    transfer, size = machine.transfer, machine.transfer.size
    transfer.region, transfer.lanes = region, lanes
    addresses, first = transfer.addresses[:], region.first + window
    offsets, last = addresses - first, region.size - size
    start = transfer.addresses[0] - first
    is_contiguous = ballot(offsets - spread(LANES) * size == start) & lanes == ALL
    if is_contiguous and not region.stride and 0 <= start <= last - (WARP - 1) * size:
        transfer.is_contiguous = True
        _extend_reach(region, start, start + (WARP - 1) * size, size)
    else:
        transfer.is_contiguous = False
        outside = lanes & ballot((offsets < 0) | (offsets > last))
        if outside:
            machine.faults.out_of_bounds(lowest_bit(outside), offsets[lowest_bit(outside)])
        if region.index > SHARED:
            touched = np.where(
                to_mask(lanes), offsets, transfer.addresses[lowest_bit(lanes)] - first
            )
            _extend_reach(region, touched.min(), touched.max(), size)
    misaligned = lanes & ballot(addresses.astype(np.uint32) & spread(size - 1) != 0)
    if misaligned:
        machine.faults.misaligned(lowest_bit(misaligned))
    if transfer.role & WRITES:
        if not region.is_writable:
            machine.faults.read_only(lowest_bit(lanes), offsets[lowest_bit(lanes)])
        region.words_written += (size + 3) // 4 * lanes.bit_count()
    if region.index == LOCAL:
        threads = spread(machine.warp.first_thread, np.int64) + LANES
        transfer.positions[:] = offsets + threads * region.stride
    else:
        transfer.positions[:] = offsets + region.lead
        _sample(machine)


@routine
def locate_wide(machine: Machine, lanes: int, is_generic: int) -> int:
    """Locates those that point into the same memory as the first, and returns the others."""
    block, addresses = machine.block, machine.transfer.addresses
    number = regions_of(addresses[lowest_bit(lanes)])
    lowest = (number << REGION_BITS) - (1 << REGION_BITS - 1)
    same = lanes & ballot((addresses[:] - lowest).view(np.uint64) >> REGION_BITS == 0)
    if 1 <= number <= machine.buffer_count:
        locate(machine, machine.buffers.sibling(number - 1), same, 0)
    elif is_generic and SHARED_REGION <= number <= LOCAL_REGION:
        region = block.shared if number == SHARED_REGION else block.local
        locate(machine, region, same, number << REGION_BITS)
    else:
        machine.faults.stray_address(lowest_bit(lanes))
    return lanes & ~same
