"""What an ordinary store wrote, a bulk copy or a product may read only after a proxy fence.

The fence may lie anywhere on the way: with the writer before a barrier, or with the reader after
it. What cp.async wrote is let pass, since Triton puts no fence after that.
"""

import numpy as np

from conformance.emulator.checks.clocks import whole_warp
from conformance.emulator.checks.in_flight import WHOLE_PIECE
from conformance.emulator.checks.knowledge import knows
from conformance.emulator.checks.lockstep import TIME_AT, last_time, tick, turn_to_team
from conformance.emulator.checks.ordering import GLOBAL_PROXIED, SHARED_PROXIED
from conformance.emulator.checks.stamps import BYTES, IN_FLIGHT, MANY_BLOCKS, thread_of, words_of
from conformance.emulator.native import Table, bits_of, choose, inline, lowest_bit, routine
from conformance.emulator.roles import MBARRIER, STRONG, WRITES
from conformance.emulator.state import PROXY, SHARED, MachineState, Pieces, Region

_STORE_AT = 2


def _clock_of(region: Region) -> int:
    return choose(region.index == SHARED, SHARED_PROXIED, GLOBAL_PROXIED)  # type: ignore[no-any-return]


@inline
def fence(machine: MachineState, lanes: int, is_global: bool) -> None:
    if machine.checks and machine.async_sources:
        tick(machine.block)
        while lanes and not machine.is_blind:
            lanes &= ~turn_to_team(machine, lowest_bit(lanes))
            machine.ordering.proxy_fence(is_global)


@routine
def note_store(machine: MachineState, *, size: int) -> None:
    """For the transfer under way."""
    transfer, region = machine.transfer, machine.transfer.region
    if machine.async_sources >> _clock_of(region) & 1:
        if not region.stores.address:
            machine.allocator.add_stores(region.address)
        is_ordinary = machine.operation.role & (WRITES | MBARRIER) == WRITES
        entry = choose(is_ordinary, transfer.at + 1 << _STORE_AT | transfer.role & STRONG, 0)
        region.store_zones |= transfer.zones if entry else 0
        for lane in bits_of(transfer.lanes):
            for word in words_of(size):
                region.stores[(transfer.positions[lane] >> 2) + word] = entry


@routine
def forget_stores(pieces: Pieces) -> None:
    """For those that an asynchronous access overwrites."""
    stores = pieces.region.stores
    for at in range(pieces.count if pieces.region.store_zones & pieces.zones else 0):
        for word in range(4):
            if pieces.masks[at] >> 4 * word & BYTES:
                stores[(pieces.places[at] >> 2) + word] = 0


@routine
def check_pieces(machine: MachineState, pieces: Pieces, lane: int) -> None:
    """For an asynchronous read, which that lane issues."""
    region, index, cleared = pieces.region, machine.operation.index, 0
    stores = region.stores
    if not region.store_zones & pieces.zones or machine.is_blind or machine.warned[index] & PROXY:
        return
    for at in range(pieces.count):
        mask, first = pieces.masks[at], pieces.places[at] >> 2
        if mask == WHOLE_PIECE and not np.bitwise_or.reduce(stores.lanes(first, 4)):
            continue
        for word in range(4):
            store = stores[first + word] if mask >> 4 * word & BYTES else 0
            if not store or store & pieces.role & STRONG:  # Atomics need no order.
                continue
            stamp = Table(region.planes[WRITES | store & STRONG], np.int64)[first + word]
            if stamp != cleared and not stamp & IN_FLIGHT:
                block = ((stamp & ~MANY_BLOCKS) >> machine.block_shift) - 1
                time = stamp >> TIME_AT & last_time(machine)
                asked = machine, lane, _clock_of(region), block
                thread = thread_of(stamp)
                if not (knows(*asked, whole_warp(thread), time) or knows(*asked, thread, time)):
                    machine.warned[index] |= PROXY
                    store_at = (store >> _STORE_AT) - 1
                    machine.async_faults.unfenced(store_at, lane, 4 * (first + word))
                    return
                cleared = stamp
