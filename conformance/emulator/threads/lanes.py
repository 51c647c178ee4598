"""Sending a warp's lanes on, and picking those to run next.

The lanes at the lowest address go first, which brings the two sides of a branch together again as
early as can be. Those that wait go on when none can run.
"""

import numpy as np

from conformance.emulator.checks.lockstep import separate
from conformance.emulator.native import inline, lowest_bit, routine
from conformance.emulator.state import CONVERGENCE_BARRIERS, MachineState, Warp
from conformance.emulator.values import ballot, to_mask
from encoder.arch.limits import WARP

GOES_ON, SOME_LEFT, JUMPS, NEEDS_CARE = range(4)
"""A handler's outcome. With JUMPS, all the active lanes go to the warp's `target`."""
TURN = 1000
"""How many backward branches are taken before others get a turn, in case a loop waits for them."""
WARPSYNC = CONVERGENCE_BARRIERS - 1


@inline
def park(machine: MachineState, lanes: int, target: int) -> None:
    """The lanes stop running, and will go on at `target`. The caller says what they wait for."""
    warp = machine.warp
    if not 0 <= target < machine.length:
        machine.flow_faults.off_the_end(lowest_bit(lanes), target)
    warp.places[:] = np.where(to_mask(lanes), target, warp.places[:])
    warp.active &= ~lanes


@routine
def send(machine: MachineState, lanes: int, target: int) -> None:
    warp = machine.warp
    park(machine, lanes, target)
    loops = target <= machine.operation.index
    warp.loops += loops
    if loops and (warp.loops > TURN or lanes & warp.stalled):
        warp.loops = 0
        warp.asleep |= lanes
        warp.stalled |= lanes if lanes & warp.stalled else 0  # One may poll on behalf of the rest.
    else:
        warp.ready |= lanes


@inline
def branch(machine: MachineState, lanes: int, target: int) -> int:
    warp = machine.warp
    if lanes == warp.active:
        warp.target = target
        return JUMPS
    if not lanes:
        return GOES_ON
    separate(machine, lanes)
    send(machine, lanes, target)
    return SOME_LEFT


def give_way(machine: MachineState, lanes: int) -> int:
    """As on the hardware, no BSYNC waits for a lane that has yielded."""
    park(machine, lanes, machine.operation.index + 1)
    machine.warp.yielded |= lanes
    machine.warp.asleep |= lanes
    return SOME_LEFT


@inline
def finish(machine: MachineState, lanes: int) -> int:
    if lanes:
        machine.work_at_exit = machine.work
    machine.warp.alive &= ~lanes
    machine.warp.active &= ~lanes
    return SOME_LEFT


@inline
def pick(machine: MachineState, warp: Warp) -> int:
    """Makes some ready lanes active. Returns where they must stop, to take others along."""
    places = np.where(to_mask(warp.ready), warp.places[:], machine.length)
    if warp.running_alone:
        # After a WARPSYNC.EXCLUSIVE, one mask at a time, so that what follows sees no other lanes.
        lane, masks = lowest_bit(warp.running_alone), warp.awaited.lanes(WARPSYNC * WARP, WARP)
        warp.at = warp.places[lane]
        warp.active = warp.running_alone & ballot((masks == masks[lane]) & (places == warp.at))
        stop = machine.program.sibling(warp.at).run_end
    else:
        warp.at = places.min()
        warp.active = ballot(places == warp.at)
        stop = machine.length
        if warp.active != warp.ready:
            stop = np.where(places == warp.at, machine.length, places).min()
    warp.ready &= ~warp.active
    separate(machine, warp.active)
    return stop
