"""Lanes that wait for others of their warp, at a BSYNC or a WARPSYNC.

Each lane has its own copy of a convergence barrier: the lanes that it ran BSSY with.
"""

import numpy as np

from conformance.emulator.checks.lockstep import meet, separate
from conformance.emulator.checks.syncwarp import synchronise
from conformance.emulator.native import bits_of, inline, lowest_bit, routine
from conformance.emulator.state import MachineState, Warp
from conformance.emulator.threads.lanes import SOME_LEFT, WARPSYNC, park
from conformance.emulator.values import Array, ballot, spread, to_mask
from encoder.arch.limits import WARP


@inline
def awaited(warp: Warp, barrier: int) -> Array:
    if not warp.set_order[barrier]:
        _set_all(warp, barrier, spread(0))
    return warp.awaited.lanes(barrier * WARP, WARP)


def _set_all(warp: Warp, barrier: int, masks: Array) -> None:
    warp.sets = warp.set_order[barrier] = warp.sets + 1
    warp.awaited.put(barrier * WARP, masks)


def set_barrier(warp: Warp, barrier: int, lanes: int, masks: Array) -> None:
    _set_all(warp, barrier, np.where(to_mask(lanes), masks, awaited(warp, barrier)))


def leave(warp: Warp, barrier: int, lanes: int) -> None:
    others = awaited(warp, barrier) & ~spread(lanes)
    warp.awaited.put(barrier * WARP, np.where(to_mask(lanes), 0, others))


def wait(machine: MachineState, barrier: int, lanes: int) -> int:
    warp = machine.warp
    park(machine, lanes, machine.operation.index + 1)
    warp.waiting[barrier] |= lanes
    warp.barriers_awaited |= 1 << barrier
    return SOME_LEFT


@inline
def _innermost(warp: Warp, barriers: int) -> int:
    """The one that was set last."""
    found = lowest_bit(barriers)
    for barrier in bits_of(barriers):
        found = barrier if warp.set_order[barrier] > warp.set_order[found] else found
    return found


@inline
def _complete_warpsyncs(warp: Warp, masks: Array) -> int:
    """Lanes that wait with another mask are at another WARPSYNC, whatever its address."""
    rest, free = warp.waiting[WARPSYNC], 0
    while rest:
        mask = warp.awaited[WARPSYNC * WARP + lowest_bit(rest)]
        same = rest & ballot(masks == mask)
        free |= 0 if mask & warp.alive & ~same else same
        rest &= ~same
    return free


@routine
def _gather(machine: MachineState, warp: Warp, lanes: int) -> None:
    """Lanes that wait at copies of one collective stretch all run the first lane's copy.

    Measured: ptxas gives the copies the same registers. That this is why is assumed.
    """
    while lanes:
        place = warp.places[lowest_bit(lanes)]
        site = machine.program.sibling(place - 1).call_site
        for lane in bits_of(lanes):
            if machine.program.sibling(warp.places[lane] - 1).call_site == site:
                warp.places[lane] = place
                lanes &= ~(1 << lane)


@inline
def _release(machine: MachineState, warp: Warp, barrier: int, free: int) -> None:
    separate(machine, free)
    rest = free
    while rest:
        group = free & (warp.awaited[barrier * WARP + lowest_bit(rest)] | rest & -rest)
        meet(machine, group)
        if barrier == WARPSYNC:
            synchronise(machine, group, warp.awaited[barrier * WARP + lowest_bit(rest)])
            _gather(machine, warp, group & warp.collecting)
        rest &= ~group
    if barrier != WARPSYNC:  # So that lanes which had yielded do not wait for these.
        leave(warp, barrier, free)
    warp.waiting[barrier] &= ~free
    if not warp.waiting[barrier]:
        warp.barriers_awaited &= ~(1 << barrier)
    warp.ready |= free
    warp.running_alone |= free & warp.to_run_alone
    warp.to_run_alone &= ~free


@routine
def reconverge(machine: MachineState, expected: int) -> int:
    """Releases the innermost region that is complete, which keeps the most lanes in step.

    A WARPSYNC waits for every lane that is alive, and a BSYNC only for those `expected`.
    """
    warp = machine.warp
    barriers = warp.barriers_awaited
    while barriers:
        barrier = _innermost(warp, barriers)
        here, masks = warp.waiting[barrier], awaited(warp, barrier)
        if barrier == WARPSYNC:
            free = _complete_warpsyncs(warp, masks)
        else:
            free = here & ballot(masks & spread(expected & ~here) == 0)
        if free:
            _release(machine, warp, barrier, free)
            return True
        barriers &= ~(1 << barrier)
    return False
