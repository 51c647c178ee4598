"""Which lanes of a warp have run together, and until when.

A warp's accesses issue in order, which is why ptxas drops a `__syncwarp` in a whole warp. So the
lanes of a team are ordered with each other. A team splits where some of it runs without the rest,
and teams join at a BSYNC, a WARPSYNC or a barrier, though not by merely reaching one address.
Each has a row of times, up to which it knows what the other lanes did.
"""

import numpy as np

from conformance.emulator.native import inline, lowest_bit, routine
from conformance.emulator.state import PYTHON_WORK, Block, MachineState, Warp
from conformance.emulator.values import ALL, Array, spread, to_mask
from encoder.arch.limits import WARP

FOREVER = 2**62
TIME_AT = 18
"""Where a stamp holds its time."""


def tick(block: Block) -> int:
    """All that the block has done so far is earlier than the time returned."""
    block.time = now = block.time + 1
    return now


def last_time(machine: MachineState) -> int:
    """A stamp stays at this time once it is reached, and is then earlier than nothing."""
    return (1 << machine.block_shift - TIME_AT) - 1


@inline
def stamp_at(machine: MachineState, block: Block, time: int) -> int:
    return block.first_stamp + (min(time, last_time(machine)) << TIME_AT)


@inline
def team_of(warp: Warp, lane: int) -> int:
    return warp.teams[warp.team_of[lane]] if warp.is_split else ALL


def times_known(warp: Warp, lane: int) -> Array:
    """For a lane of a split warp."""
    leader = warp.team_of[lane]
    return np.where(to_mask(warp.teams[leader]), FOREVER, warp.known.lanes(leader * WARP, WARP))


@routine
def turn_to_team(machine: MachineState, lane: int) -> int:
    """Tells `Ordering` whose events come next, and returns the lanes of that team."""
    block, warp = machine.block, machine.warp
    team = team_of(warp, lane)
    machine.times_known[:] = times_known(warp, lane) if warp.is_split else spread(FOREVER, np.int64)
    machine.work_at_exit -= PYTHON_WORK // 2
    block.warps_with_views |= 1 << warp.first_thread // WARP
    machine.ordering.turn_to(
        block.address, block.ordinal, warp.first_thread, team, block.barrier_time, block.time
    )
    return team


def _form_team(warp: Warp, members: int, known: Array) -> None:
    leader = lowest_bit(members)
    warp.teams[leader] = members
    warp.team_of[:] = np.where(to_mask(members), leader, warp.team_of[:])
    warp.known.put(leader * WARP, known)


@routine
def _split(machine: MachineState, leader: int, lanes: int) -> None:
    warp = machine.warp
    members = warp.teams[leader]
    # A lane that exited in this team did nothing later.
    parted = np.where(to_mask(warp.alive), spread(tick(machine.block), np.int64), FOREVER)
    known = np.where(to_mask(members), parted, warp.known.lanes(leader * WARP, WARP))
    _form_team(warp, members & lanes, known)
    _form_team(warp, members & ~lanes, known)


@inline
def separate(machine: MachineState, lanes: int) -> None:
    """These lanes are about to run without the others."""
    warp = machine.warp
    others = warp.alive & ~lanes
    if others:
        if not warp.is_split:
            warp.is_split = True
            warp.team_of[:] = 0
            warp.teams[0] = ALL
        rest = lanes
        while rest:
            leader = warp.team_of[lowest_bit(rest)]
            rest &= ~warp.teams[leader]
            if warp.teams[leader] & others:
                _split(machine, leader, lanes)


@routine
def meet(machine: MachineState, lanes: int) -> None:
    """The teams of these lanes become one."""
    warp = machine.warp
    if not lanes & ~team_of(warp, lowest_bit(lanes)):
        return
    members, known = 0, spread(0, np.int64)
    while lanes & ~members:
        leader = warp.team_of[lowest_bit(lanes & ~members)]
        members |= warp.teams[leader]
        known = np.maximum(known, warp.known.lanes(leader * WARP, WARP))
    _form_team(warp, members, known)
    warp.is_split = members != ALL
    if machine.block.warps_with_views >> warp.first_thread // WARP & 1:
        turn_to_team(machine, lowest_bit(members))
        machine.ordering.meet()
