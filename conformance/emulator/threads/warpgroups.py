"""What the four warps of a warpgroup wait for together: their products, and registers.

A wait for products ends only once all four have issued them. That is assumed, since CUTLASS has one
thread of a warpgroup release a stage for all of it.
"""

from functools import partial

from conformance.emulator import origins
from conformance.emulator.checks.clocks import PRODUCTS
from conformance.emulator.checks.lockstep import meet, tick, turn_to_team
from conformance.emulator.native import choose, inline, routine
from conformance.emulator.operands import FIRST_ROWS
from conformance.emulator.state import RECENT_GROUPS, MachineState, RegisterRow, Warp
from conformance.emulator.threads.lanes import GOES_ON
from conformance.emulator.threads.polling import stall, try_again, wake
from conformance.emulator.values import ALL, GARBAGE, from_origin
from encoder.arch.limits import PARTITIONS, WARP, WARPGROUP_WARPS
from encoder.registers import RegisterFile

_THREADS = WARP * WARPGROUP_WARPS
_MEMBERS = (*range(WARPGROUP_WARPS),)


def _first_thread(machine: MachineState) -> int:
    return machine.warp.first_thread & -_THREADS


def _members(machine: MachineState) -> list[Warp]:
    return [machine.block.warps.sibling(_first_thread(machine) // WARP + at) for at in _MEMBERS]


@routine
def join_in(machine: MachineState) -> None:
    """For any instruction that a whole warpgroup must run."""
    if _first_thread(machine) + _THREADS > machine.threads:
        reason = f"it needs all {_THREADS} threads of a warpgroup, and the block ends before that"
        machine.faults.stop("partial-warp", reason, 0)
    meet(machine, ALL)


@inline
def issue_product(machine: MachineState) -> None:
    """Makes out the machine's ticket, which names the first product of its group."""
    warp, ticket = machine.warp, machine.ticket
    if not warp.first_product:
        warp.first_product = machine.operation.index + 1
    ticket.block, ticket.key = machine.block.ordinal, PRODUCTS + _first_thread(machine)
    ticket.time, ticket.at = warp.products, warp.first_product - 1


@routine
def commit_products(machine: MachineState) -> None:
    warp = machine.warp
    warp.commit_times[warp.products % RECENT_GROUPS] = tick(machine.block)
    warp.products, warp.first_product = warp.products + 1, 0
    wake(machine, machine.block)


def _commit_time(warp: Warp, groups: int) -> int:
    is_recent = warp.products - groups < RECENT_GROUPS
    return choose(is_recent, warp.commit_times[(groups - 1) % RECENT_GROUPS], 0)  # type: ignore[no-any-return]


@routine
def wait_for_products(machine: MachineState, groups_left: int) -> int:
    warp, groups = machine.warp, machine.warp.products - groups_left
    if groups <= warp.products_done:
        return GOES_ON
    for member in _members(machine):
        if member.products < groups:
            return try_again(machine, ALL)
    warp.products_done = groups
    if machine.checks and not machine.is_blind:
        machine.block.has_observed = True
        turn_to_team(machine, 0)
        times = map(partial(_commit_time, groups=groups), _members(machine))
        machine.ordering.finish_products(_first_thread(machine), groups, *times)
    return GOES_ON


def partition_of(warp: Warp) -> int:
    return warp.first_thread // WARP % PARTITIONS


@routine
def free_registers(machine: MachineState, count: int) -> None:
    """What they held is lost, so they are undefined if the warp gets them back."""
    warp, first = machine.warp, FIRST_ROWS[RegisterFile.GENERAL]
    if count > warp.registers:
        machine.async_faults.wrong_way(count, warp.registers)
    machine.block.spare_registers[partition_of(warp)] += warp.registers - count
    for at in range(machine.used_row_count):
        if first + count <= machine.used_rows[at] < first + warp.registers:
            row = RegisterRow(warp.rows).sibling(machine.used_rows[at])
            row.bits[:] = GARBAGE
            row.origins[:] = from_origin(origins.REGISTER + machine.used_rows[at]) >> 32
            row.undefined, row.partly_undefined = ALL, 0
    warp.registers = count
    wake(machine, machine.block)


@routine
def take_registers(machine: MachineState, count: int) -> int:
    """Whether the block has enough to spare."""
    warp, spare = machine.warp, machine.block.spare_registers
    if count < warp.registers:
        machine.async_faults.wrong_way(count, warp.registers)
    if spare[partition_of(warp)] < count - warp.registers:
        stall(machine, ALL)
        return False
    spare[partition_of(warp)] -= count - warp.registers
    warp.registers = count
    return True
