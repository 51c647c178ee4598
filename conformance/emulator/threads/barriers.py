"""Threads that wait for the rest of their block."""

from conformance.emulator.checks.monitor import pass_barrier
from conformance.emulator.native import routine
from conformance.emulator.operands import BARRIER_COUNT, BARRIER_VERDICT
from conformance.emulator.state import MachineState, RegisterRow
from conformance.emulator.step import set_predicate, set_register
from conformance.emulator.threads.lanes import SOME_LEFT, park
from conformance.emulator.values import spread, to_mask


def arrive(machine: MachineState, barrier: int, lanes: int) -> int:
    park(machine, lanes, machine.operation.index + 1)
    machine.warp.at_barrier |= lanes
    machine.block.barriers_named |= 1 << barrier
    return SOME_LEFT


def vote(machine: MachineState, lanes: int, ayes: int, *, needs_all: bool) -> None:
    machine.block.ayes += (ayes & lanes).bit_count()
    machine.warp.reducing |= lanes
    machine.warp.unanimous |= lanes if needs_all else 0


@routine
def open_barrier(machine: MachineState) -> int:
    """Lets the block go on, if all its threads have arrived or exited and some have arrived."""
    block, present = machine.block, 0
    for index in range(machine.warps):
        warp = block.warps.sibling(index)
        if warp.alive & ~warp.at_barrier:
            return False
        present += warp.at_barrier.bit_count()
    if not present:
        return False
    if block.barriers_named.bit_count() > 1:
        machine.faults.crossed_barriers()
    for index in range(machine.warps):
        warp = block.warps.sibling(index)
        if warp.reducing:
            verdicts = warp.unanimous if block.ayes == present else 0
            verdicts |= ~warp.unanimous if block.ayes else 0
            rows = RegisterRow(warp.rows)
            set_register(rows.sibling(BARRIER_COUNT), warp.reducing, spread(block.ayes), None)
            set_predicate(rows.sibling(BARRIER_VERDICT), warp.reducing, to_mask(verdicts), None)
        block.runnable |= (warp.at_barrier != 0) << index
        warp.ready = warp.at_barrier
        warp.at_barrier = warp.reducing = warp.unanimous = warp.is_split = warp.loops = 0
    block.barriers_named = block.ayes = 0
    pass_barrier(machine)
    return True
