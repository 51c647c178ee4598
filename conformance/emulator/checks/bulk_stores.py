"""The groups in which a warp waits for its bulk stores.

Measured on ptxas's code: the wait for their sources is a DEPBAR, and the wait for their targets is
that and then a CCTL.IVALL.
"""

from conformance.emulator.checks.clocks import STORES_READ, STORES_WRITTEN
from conformance.emulator.checks.in_flight import hold
from conformance.emulator.checks.knowledge import note_count
from conformance.emulator.checks.lifetimes import outlive_ticket
from conformance.emulator.checks.lockstep import turn_to_team
from conformance.emulator.native import inline, lowest_bit, routine
from conformance.emulator.roles import ENDS_STORES
from conformance.emulator.state import MachineState


@routine
def issue(machine: MachineState, lane: int) -> None:
    """For the store from the machine's `source` to its `target`."""
    ticket, warp = machine.ticket, machine.warp
    ticket.block, ticket.time = machine.block.ordinal, warp.store_groups
    ticket.at = machine.operation.index
    ticket.key = STORES_WRITTEN + warp.first_thread
    hold(machine, machine.target)
    ticket.key = STORES_READ + warp.first_thread
    hold(machine, machine.source)
    if machine.checks:
        outlive_ticket(machine, machine.block, lane, "reads")


@inline
def commit(machine: MachineState, board: int | None) -> None:
    """On no scoreboard, the group can be waited for only along with a later one."""
    warp = machine.warp
    if board is None:
        return
    if machine.checks:
        warp.store_groups += 1
        warp.store_boards |= 1 << board
        warp.copy_boards |= 1 << board


@routine
def _learn(machine: MachineState, lanes: int, key: int, groups: int) -> None:
    machine.block.has_observed = True
    while lanes:
        team = turn_to_team(machine, lowest_bit(lanes))
        machine.ordering.learn_count(key + machine.warp.first_thread, groups)
        note_count(machine, team, key + machine.warp.first_thread, groups)
        lanes &= ~team


@inline
def wait(machine: MachineState, groups_left: int, lanes: int) -> None:
    warp = machine.warp
    warp.stores_read = max(warp.stores_read, warp.store_groups - groups_left)
    if warp.stores_read:
        _learn(machine, lanes, STORES_READ, warp.stores_read)


@inline
def finish_writes(machine: MachineState, lanes: int) -> None:
    if machine.warp.stores_read and machine.operation.role & ENDS_STORES:
        _learn(machine, lanes, STORES_WRITTEN, machine.warp.stores_read)
