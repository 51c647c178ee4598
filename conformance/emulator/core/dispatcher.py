"""The loop that runs one warp, until it waits or its turn is over."""

import numpy as np

from conformance.emulator.checks import copies
from conformance.emulator.core.drawing import maybe_preempt
from conformance.emulator.native import bits_of, call_at, inline, lowest_bit, routine
from conformance.emulator.state import LoadedOperation, MachineState, RegisterRow, Warp
from conformance.emulator.threads.convergence import reconverge
from conformance.emulator.threads.lanes import (
    GOES_ON,
    JUMPS,
    NEEDS_CARE,
    TURN,
    WARPSYNC,
    pick,
    send,
)
from conformance.emulator.values import ballot, spread, to_mask

RUNNABLE, POLLING, BLOCKED = range(3)
"""How a warp's turn ends, or a block's. One that is BLOCKED waits for a barrier, or has ended."""


@inline
def _execute(
    machine: MachineState, warp: Warp, operation: LoadedOperation, active: int, rows: int
) -> int:
    machine.operation = operation
    if operation.waits & warp.copy_boards:
        for board in bits_of(operation.waits):
            copies.wait(machine, board, 0, active)
    guard = RegisterRow(rows + operation.guard)
    unsure = guard.undefined & active
    lanes = (guard.bits[0] ^ operation.guard_flip) & active | unsure
    if unsure and machine.survives_undefined and not operation.only_computes:
        lane = lowest_bit(unsure)
        machine.undefined_values.used(
            "whether this lane takes part", "", lane, guard.origins[lane] << 32
        )
        lanes = (guard.bits[0] ^ operation.guard_flip) & active
    traced, outcome = warp.traced & active, GOES_ON
    if traced:
        machine.host.before(lanes & traced)
    machine.guard_held[operation.index] |= lanes
    if lanes | operation.always_runs:
        if not operation.handler:
            machine.host.link(False)
        outcome = NEEDS_CARE if unsure else call_at(operation.handler, machine, operation, lanes)
        if outcome == NEEDS_CARE:
            if not operation.careful_handler:
                machine.host.link(True)
            outcome = call_at(operation.careful_handler, machine, operation, lanes)
    if traced:
        machine.host.after()
    return outcome


@inline
def _execute_fused(
    machine: MachineState, warp: Warp, first: LoadedOperation, lanes: int, end: LoadedOperation
) -> int:
    """The address of the operation after those that it ran, or 0 if it ran none."""
    if not first.fused or first.fused_end > end.address or warp.traced | warp.copy_boards:
        return 0
    if call_at(first.fused, machine, first, lanes) == NEEDS_CARE:
        return 0
    last = LoadedOperation(first.fused_end)
    machine.operation = last.sibling(-1)
    machine.work_at_exit += (last.work - first.work) * 2 // 3  # That much took no time.
    return last.address  # type: ignore[no-any-return]


@inline
def _steps_left(machine: MachineState, warp: Warp) -> int:
    if not machine.step_budget:
        return 2**62
    most: int = np.where(to_mask(warp.active), warp.lane_steps[:], 0).max()
    return machine.step_budget - most


@inline
def _count(machine: MachineState, warp: Warp, lanes: int, steps: int) -> None:
    machine.thread_instructions += steps * lanes.bit_count()
    if machine.step_budget:
        warp.lane_steps[:] = warp.lane_steps[:] + np.where(
            to_mask(lanes), spread(steps, np.int64), 0
        )
        over = ballot(warp.lane_steps[:] > machine.step_budget)
        if over:
            machine.flow_faults.over_budget(lowest_bit(over))
    elif machine.work - machine.work_at_exit > machine.patience:
        machine.flow_faults.over_budget(lowest_bit(lanes))


@inline
def _run_together(machine: MachineState, warp: Warp, stop: int) -> None:
    """Runs the active lanes until they part, wait or reach `stop`, and then sends them on."""
    lanes, rows, is_alone = warp.active, warp.rows, warp.running_alone
    first_step, left = warp.steps, _steps_left(machine, warp)
    warp.running_alone &= ~lanes
    while True:
        start = machine.program.sibling(warp.at)
        until = min(stop, warp.at + machine.turn_end - machine.work)
        if machine.preemption_odds:
            until = min(until, start.strong_end)
        until = stop if is_alone else until
        operation, end, outcome = start, machine.program.sibling(until), GOES_ON
        while operation.address < end.address and outcome == GOES_ON:
            following = _execute_fused(machine, warp, operation, lanes, end)
            if following:
                operation = LoadedOperation(following)
            else:
                outcome = _execute(machine, warp, operation, lanes, rows)
                operation = operation.sibling(1)
        start.heat += 1
        if start.heat == machine.hot:
            machine.host.fuse(start.index, operation.index)
        machine.work += operation.work - start.work
        warp.steps += operation.index - warp.at
        machine.thread_steps[start.index] += lanes.bit_count()
        machine.thread_steps[operation.index] -= lanes.bit_count()
        if machine.preemption_odds:
            maybe_preempt(machine, machine.operation)
        target = warp.target if outcome == JUMPS else operation.index
        if outcome != JUMPS or not 0 <= target < stop or is_alone or lanes & warp.stalled:
            break
        if warp.loops >= TURN or machine.work >= machine.turn_end or warp.steps - first_step > left:
            break
        warp.loops += target < operation.index
        warp.at = target
    _count(machine, warp, lanes, warp.steps - first_step)
    if warp.active:
        send(machine, warp.active, target)


@inline
def _unblock(machine: MachineState, warp: Warp) -> int:
    if warp.barriers_awaited and reconverge(machine, warp.alive & ~warp.yielded):
        return RUNNABLE
    if warp.asleep:
        warp.ready, warp.asleep, warp.yielded, warp.loops = warp.asleep, 0, 0, 0
        return RUNNABLE if warp.ready & ~warp.stalled else POLLING
    # A BSYNC gives up on lanes that are themselves blocked, so only a WARPSYNC can hang.
    if warp.barriers_awaited and reconverge(machine, 0):
        return RUNNABLE
    if warp.waiting[WARPSYNC]:
        machine.flow_faults.stuck_at_warpsync(lowest_bit(warp.waiting[WARPSYNC]))
    if warp.at_named_barrier:
        machine.barriers.settle()
    return RUNNABLE if warp.ready else BLOCKED


@routine
def run_warp(machine: MachineState, warp: Warp) -> int:
    machine.warp, machine.rows = warp, warp.rows
    while machine.work < machine.turn_end:
        if warp.ready:
            _run_together(machine, warp, pick(machine, warp))
        else:
            state = _unblock(machine, warp)
            if state == POLLING:
                warp.stalled = 0
            if state != RUNNABLE:
                return state
    return RUNNABLE
