"""The barrier of a cluster, at which a warp first arrives and later waits.

An arrival releases only what a fence before it has taken in, and a warp that has exited counts as
having arrived.
"""

from conformance.emulator.checks.lockstep import meet, tick, turn_to_team
from conformance.emulator.checks.ordering import Ordering, View, united
from conformance.emulator.checks.syncwarp import synchronise
from conformance.emulator.native import lowest_bit, routine
from conformance.emulator.state import Block, MachineState, Warp
from conformance.emulator.threads.lanes import GOES_ON
from conformance.emulator.threads.polling import try_again, wake
from conformance.emulator.values import ALL


class ClusterBarriers:
    """What each passes on. Compiled code calls its methods, for the team last turned to."""

    def __init__(self, ordering: Ordering) -> None:
        self._ordering = ordering
        self._released: dict[tuple[int, int], tuple[tuple[int, int], View]] = {}
        """By room and parity: the first block's ordinal and the phase, and what was released."""

    def release(self, room: int, ordinal: int, phase: int) -> None:
        whose, view = self._released.get((room, phase % 2), (None, View()))
        shown = self._ordering.fenced()
        both = united((view, shown)) if whose == (ordinal, phase) else shown
        self._released[room, phase % 2] = (ordinal, phase), both

    def acquire(self, room: int, phase: int) -> None:
        self._ordering.learn(self._released[room, phase % 2][1])


@routine
def arrive(machine: MachineState, lanes: int) -> None:
    warp, first = machine.warp, Block(machine.block.cluster[0])
    if warp.cluster_arrivals != warp.cluster_waits:
        reason = "this warp arrives at the cluster's barrier again, with no wait between"
        machine.faults.stop("barrier", reason, lowest_bit(lanes))
    meet(machine, lanes)
    synchronise(machine, lanes, ALL)
    tick(machine.block)
    if machine.checks:
        turn_to_team(machine, lowest_bit(lanes))
        machine.clusters.release(first.address, first.ordinal, warp.cluster_arrivals)
    warp.cluster_arrivals += 1
    wake(machine, machine.block)


@routine
def missing_warps(machine: MachineState, block: Block, warp: Warp) -> int:
    """How many that warp still waits for."""
    missing = 0
    for rank in range(machine.cluster_size):
        for index in range(machine.warps):
            other = Block(block.cluster[rank]).warps.sibling(index)
            missing += other.alive and other.cluster_arrivals < warp.cluster_arrivals
    return missing


@routine
def wait(machine: MachineState, lanes: int) -> int:
    block, warp = machine.block, machine.warp
    if warp.cluster_arrivals == warp.cluster_waits:
        reason = "this warp waits at the cluster's barrier, where it has not arrived"
        machine.faults.stop("barrier", reason, lowest_bit(lanes))
    if missing_warps(machine, block, warp):
        return try_again(machine, lanes)
    block.has_observed |= machine.checks
    while lanes and machine.checks:
        lanes &= ~turn_to_team(machine, lowest_bit(lanes))
        machine.clusters.acquire(block.cluster[0], warp.cluster_waits)
    warp.cluster_waits += 1
    return GOES_ON
