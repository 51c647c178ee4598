"""Starting a block, and running its warps in turn."""

from conformance.emulator import origins
from conformance.emulator.checks import copies
from conformance.emulator.checks.in_flight import table_bytes
from conformance.emulator.checks.knowledge import last_reads_bytes
from conformance.emulator.core.dispatcher import BLOCKED, POLLING, RUNNABLE, run_warp
from conformance.emulator.core.drawing import drawn
from conformance.emulator.native import fill_bytes, inline, lowest_bit, routine
from conformance.emulator.operands import TRUE_ROWS
from conformance.emulator.state import Block, MachineState, Region, RegisterRow, Warp, WarpProgress
from conformance.emulator.threads.barriers import open_barrier
from conformance.emulator.values import ALL, GARBAGE, coordinates, from_origin
from encoder.arch.limits import WARP

_TURN_BITS = 14
"""A warp's turn is this many bits of work, or under a drawn schedule any fewer."""
_START_WORK = 20


@inline
def _start_warp(machine: MachineState, block: Block, warp: Warp) -> None:
    fill_bytes(warp.address, 0, WarpProgress.SIZE)
    warp.registers = machine.registers
    warp.alive = warp.ready = (1 << min(machine.threads - warp.first_thread, WARP)) - 1
    if (
        block.serial == machine.traced_block
        and 0 <= machine.traced_thread - warp.first_thread < WARP
    ):
        warp.traced = 1 << machine.traced_thread - warp.first_thread
    for at in range(machine.used_row_count):
        row = RegisterRow(warp.rows).sibling(machine.used_rows[at])
        row.bits[:], row.origins[:] = (
            GARBAGE,
            from_origin(origins.REGISTER + machine.used_rows[at]) >> 32,
        )
        row.undefined, row.partly_undefined = ALL, 0
    for true in TRUE_ROWS:
        (
            RegisterRow(warp.rows).sibling(true).bits[0],
            RegisterRow(warp.rows).sibling(true).undefined,
        ) = ALL, 0


@inline
def _forget(machine: MachineState, region: Region, size: int) -> None:
    """All ones is both the garbage that it holds, and the mark of a word that nothing wrote."""
    fill_bytes(region.data, 0xFF, size)
    fill_bytes(region.marks.address, 0xFF, size)
    machine.work += size >> 7


@inline
def _clear_shadows(shared: Region) -> None:
    """Of the last block in this room. Its stamps can stay where no other block's may come."""
    words = shared.size + 3 >> 2
    for plane in range(4):
        if shared.flight_zones[plane]:
            fill_bytes(shared.in_flight[plane], 0, table_bytes(shared))
        if shared.planes[plane] and not shared.is_private:
            fill_bytes(shared.planes[plane], 0, 8 * words)
    if shared.store_zones:
        fill_bytes(shared.stores.address, 0, 4 * words)
    if shared.last_reads.address and shared.planes[0]:
        fill_bytes(shared.last_reads.address, 0, last_reads_bytes(shared))
    shared.zones[:] = shared.flight_zones[:] = shared.has_tickets = shared.store_zones = 0


@routine
def start_block(machine: MachineState, block: Block) -> None:
    """The next of those upcoming."""
    block.ordinal = machine.started
    block.serial = machine.upcoming[machine.started]
    machine.started += 1
    for axis, coordinate in enumerate(coordinates(block.serial, machine.grid)):
        block.coordinates[axis] = coordinate
    block.runnable, block.polling, block.next_warp, block.idle_rounds = (
        (1 << machine.warps) - 1,
        0,
        0,
        0,
    )
    block.barriers_passed = block.time = block.barrier_time = 0
    block.has_fenced = block.has_observed = block.warps_with_views = block.has_handed_copies = 0
    block.barriers_named = block.ayes = block.call_site = block.are_sites_mixed = 0
    block.first_stamp = block.barrier_stamp = block.ordinal + 1 << machine.block_shift
    if block.has_mbarriers:
        machine.phases.forget(block.address)
    block.has_ended = block.has_duties = block.has_mbarriers = block.spare_registers[:] = 0
    _clear_shadows(block.shared)
    _forget(machine, block.shared, block.shared.size + 3 & -4)
    _forget(machine, block.local, block.local.stride * machine.threads)
    for index in range(machine.warps):
        _start_warp(machine, block, block.warps.sibling(index))
    machine.work += _START_WORK * machine.warps


@inline
def _give_a_turn(machine: MachineState, block: Block, candidates: int) -> None:
    turn = 1 << _TURN_BITS
    if machine.random:
        block.next_warp, turn = drawn(machine, machine.warps), 1 << drawn(machine, _TURN_BITS)
    later = candidates >> block.next_warp << block.next_warp
    index = lowest_bit(later if later else candidates)
    block.next_warp = index + 1
    machine.turn_end = min(machine.work + turn, machine.slice_end)
    state = run_warp(machine, block.warps.sibling(index))
    block.polling |= (state == POLLING) << index
    block.runnable &= ~((state == BLOCKED) << index)


@inline
def _waits_at_named_barrier(machine: MachineState, block: Block) -> int:
    lanes = 0
    for index in range(machine.warps):
        lanes |= block.warps.sibling(index).at_named_barrier
    return lanes


@routine
def end_block(machine: MachineState, block: Block) -> None:
    for index in range(machine.warps if block.copies_in_flight else 0):
        copies.abandon(machine, block.warps.sibling(index))
    block.has_ended = True
    machine.finished += 1


@inline
def _has_ended(machine: MachineState, block: Block) -> int:
    for index in range(machine.warps):
        if block.warps.sibling(index).alive:
            return False
    if block.has_duties and not machine.is_blind:
        machine.lifetimes.end(block.address)
    end_block(machine, block)
    return True


@routine
def run_block(machine: MachineState, block: Block, starts_others: int) -> int:
    """Until the slice is over, or all that can run poll in vain twice, or nothing can run."""
    machine.block = block
    while machine.work < machine.slice_end:
        if block.runnable & ~block.polling:
            _give_a_turn(machine, block, block.runnable & ~block.polling)
        elif block.polling:
            block.polling = 0
            block.idle_rounds += 1
            if block.idle_rounds % 2 == 0:
                return POLLING
        elif open_barrier(machine) or (
            _waits_at_named_barrier(machine, block) and machine.barriers.break_stall()
        ):
            block.next_warp = 0
        elif (
            _has_ended(machine, block) and starts_others and machine.started < machine.upcoming_end
        ):
            start_block(machine, block)
        else:
            return BLOCKED
    return RUNNABLE
