"""The copies of cp.async that are still in flight.

The data of a copy lands at once, but its words stay out of bounds until the thread that issued it
has committed it to a group and waited for that group. One that is handed to an mbarrier stays so
for each thread until that has seen the phase end.
"""

import numpy as np

from conformance.emulator.checks import bulk_stores
from conformance.emulator.checks.lockstep import TIME_AT, turn_to_team
from conformance.emulator.checks.monitor import fence, watch
from conformance.emulator.checks.stamps import BYTES, HANDED, IN_FLIGHT
from conformance.emulator.native import Table, bits_of, inline, lowest_bit, routine
from conformance.emulator.roles import LANDS, WRITES
from conformance.emulator.state import Copy, MachineState, Warp
from conformance.emulator.values import ballot, to_mask
from encoder.arch.limits import WARP


@inline
def _mark(machine: MachineState, copy: Copy, lanes: int, stamp: int) -> None:
    stamps = Table(machine.block.shared.planes[WRITES], np.int64)
    for lane in bits_of(lanes):
        for word in range(copy.size // 4):
            stamps[(copy.positions[lane] >> 2) + word] = stamp


@routine
def issue(machine: MachineState) -> None:
    """For the transfer that has just stored to shared memory."""
    if not machine.checks:
        return
    if not machine.free_copies:
        machine.allocator.add_copies()
    warp, transfer, copy = machine.warp, machine.transfer, Copy(machine.free_copies)
    machine.free_copies, copy.following, warp.copies = copy.following, warp.copies, copy.address
    copy.at, copy.size, copy.lanes, copy.committed = transfer.at, transfer.size, transfer.lanes, 0
    copy.positions[:], copy.zones = transfer.positions[:], transfer.zones
    machine.block.copies_in_flight += 1
    _mark(machine, copy, copy.lanes, IN_FLIGHT | copy.at << TIME_AT | BYTES)


def _after(machine: MachineState, copy: Copy) -> Copy:
    """A list may be long, so walking it counts as work."""
    machine.work += 2
    return Copy(copy.following)


@routine
def commit(machine: MachineState, board: int, lanes: int) -> None:
    warp = machine.warp
    groups, copy = warp.groups.lanes(board * WARP, WARP), Copy(warp.copies)
    while copy.address:
        joins = to_mask(lanes & ~copy.committed)
        copy.boards[:] = np.where(joins, board, copy.boards[:])
        copy.groups[:] = np.where(joins, groups, copy.groups[:])
        copy.committed |= lanes
        warp.copy_boards |= 1 << board
        copy = _after(machine, copy)
    warp.groups.put(board * WARP, groups + to_mask(lanes))


@inline
def _land(machine: MachineState, copy: Copy, lanes: int) -> None:
    """To other warps a copy counts as written now, so they need a barrier after the wait."""
    transfer = machine.transfer
    _mark(machine, copy, lanes, 0)
    transfer.at, transfer.role, transfer.size = copy.at, WRITES | LANDS, 4
    transfer.region, transfer.lanes, transfer.is_contiguous = machine.block.shared, lanes, False
    transfer.zones = copy.zones
    for offset in range(0, copy.size, 4):
        transfer.positions[:] = copy.positions[:] + offset
        watch(machine, size=4)


@routine
def _drop_finished(machine: MachineState, warp: Warp) -> None:
    rest, warp.copies = warp.copies, 0
    while rest:
        copy = Copy(rest)
        rest = copy.following
        if copy.lanes:
            copy.following, warp.copies = warp.copies, copy.address
        else:
            copy.following, machine.free_copies = machine.free_copies, copy.address
            machine.block.copies_in_flight -= 1
    warp.copy_boards = warp.copy_boards if warp.copies else warp.store_boards


@routine
def wait(machine: MachineState, board: int, groups_left: int, lanes: int) -> None:
    warp = machine.warp
    if warp.store_boards >> board & 1:
        bulk_stores.wait(machine, groups_left, lanes)
    groups, copy = warp.groups.lanes(board * WARP, WARP), Copy(warp.copies)
    while copy.address:
        is_old = (copy.boards[:] == board) & (groups - copy.groups[:] > groups_left)
        done = lanes & copy.lanes & copy.committed & ballot(is_old)
        if done:
            copy.lanes &= ~done
            _land(machine, copy, done)
        copy = _after(machine, copy)
    _drop_finished(machine, warp)


@routine
def hand_over(machine: MachineState, is_of_syncs: int) -> None:
    """Leaves the lanes' copies to the mbarrier of the transfer under way."""
    if not machine.checks:
        return
    warp, lanes = machine.warp, machine.transfer.lanes
    fence(machine, lanes, False)
    machine.tickets += 1
    machine.mbarriers.issue_ticket(machine.tickets, is_of_syncs)
    warp.has_handed_copies = machine.block.has_handed_copies = True
    copy = Copy(warp.copies)
    while copy.address:
        _mark(machine, copy, copy.lanes & lanes, HANDED | machine.tickets << TIME_AT | BYTES)
        copy.lanes &= ~lanes
        copy = _after(machine, copy)
    _drop_finished(machine, warp)


@inline
def wait_for_handed(machine: MachineState, lanes: int) -> None:
    """A thread may wait for its own copies as well. They are no longer told apart by group."""
    while lanes and machine.warp.has_handed_copies:
        lanes &= ~turn_to_team(machine, lowest_bit(lanes))
        machine.mbarriers.land_own()


@routine
def abandon(machine: MachineState, warp: Warp) -> None:
    """What a finished block never waited for must not trouble the next one."""
    copy = Copy(warp.copies)
    while copy.address:
        _mark(machine, copy, copy.lanes, 0)
        copy.lanes = 0
        copy = Copy(copy.following)
    _drop_finished(machine, warp)
