"""Threads that wait for the rest of their block. A barrier with a count is left to Python."""

from conformance.emulator.checks.monitor import pass_barrier
from conformance.emulator.native import inline, lowest_bit, routine
from conformance.emulator.operands import BARRIER_COUNT, BARRIER_VERDICT
from conformance.emulator.state import BARRIER, Block, MachineState, RegisterRow, Warp
from conformance.emulator.step import set_predicate, set_register
from conformance.emulator.threads.lanes import SOME_LEFT, park
from conformance.emulator.values import Array, ballot, spread, to_mask
from encoder.arch.limits import WARP


@inline
def arrive(
    machine: MachineState,
    lanes: int,
    numbers: Array | int,
    counts: Array | int,
    ayes: int,
    reduction: str,
    waits: bool,
) -> int:
    """`numbers` and `counts` are each lane's barrier, and its threads or 0 for the whole block."""
    block, warp, site = machine.block, machine.warp, machine.operation.call_site
    if not lanes:
        return SOME_LEFT
    keys = spread(counts) << 4 | spread(numbers)
    key = keys[lowest_bit(lanes)]
    if lanes & ballot(keys != key):
        reason = "lanes of one warp name different barriers or counts"
        machine.faults.stop("barrier", reason, lowest_bit(lanes & ballot(keys != key)))
    park(machine, lanes, machine.operation.index + 1)
    if reduction:
        warp.reducing |= lanes
        warp.unanimous |= lanes if reduction == "AND" else 0
    if key >> 4 or not waits:
        machine.barriers.reach(lanes, key & 15, key >> 4, waits, (ayes & lanes).bit_count())
        return SOME_LEFT
    warp.at_barrier |= lanes
    block.barriers_named |= 1 << key
    block.ayes += (ayes & lanes).bit_count()
    if site:
        block.are_sites_mixed |= block.call_site and block.call_site != site
        block.call_site = site
    return SOME_LEFT


@routine
def release(block: Block, warp: Warp, ayes: int, present: int) -> None:
    """Lets a warp go on from a barrier, with the result of any vote there."""
    if warp.reducing:
        verdicts = warp.unanimous if ayes == present else 0
        verdicts |= ~warp.unanimous if ayes else 0
        rows = RegisterRow(warp.rows)
        set_register(rows.sibling(BARRIER_COUNT), warp.reducing, spread(ayes), None)
        set_predicate(rows.sibling(BARRIER_VERDICT), warp.reducing, to_mask(verdicts), None)
    warp.ready = warp.at_barrier | warp.at_named_barrier
    block.runnable |= (warp.ready != 0) << warp.first_thread // WARP
    warp.at_barrier = warp.at_named_barrier = warp.reducing = warp.unanimous = 0
    warp.is_split = warp.loops = 0


@routine
def open_barrier(machine: MachineState) -> int:
    """Lets the block go on, if all its threads have arrived or exited and some have arrived."""
    block, present, place = machine.block, 0, 0
    for index in range(machine.warps):
        warp = block.warps.sibling(index)
        if warp.alive & ~warp.at_barrier:
            return False
        present += warp.at_barrier.bit_count()
        place = warp.places[lowest_bit(warp.at_barrier)] - 1 if warp.at_barrier else place
    if not present:
        return False
    if block.barriers_named.bit_count() > 1:
        machine.flow_faults.crossed_barriers()
    is_odd = block.are_sites_mixed or present != machine.threads
    if block.call_site and is_odd and not machine.warned[place] & BARRIER:
        machine.warned[place] |= BARRIER
        machine.warnings.syncthreads(machine.threads - present)
    for index in range(machine.warps):
        release(block, block.warps.sibling(index), block.ayes, present)
    block.barriers_named = block.ayes = block.call_site = block.are_sites_mixed = 0
    pass_barrier(machine)
    return True
