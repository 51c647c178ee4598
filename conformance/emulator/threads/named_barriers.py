"""Barriers with a count of threads, at which only some of a block's warps meet.

As PTX has it, a warp arrives once all its lanes that are alive have come, and then counts as 32.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from conformance.emulator.checks.lockstep import tick, turn_to_team
from conformance.emulator.checks.monitor import pass_barrier
from conformance.emulator.checks.ordering import Ordering, View, united
from conformance.emulator.checks.syncwarp import synchronise
from conformance.emulator.native import lowest_bit
from conformance.emulator.state import PYTHON_WORK, Block, MachineState, Warp
from conformance.emulator.threads.barriers import release
from conformance.emulator.values import ALL
from encoder.arch.limits import WARP


@dataclass
class _Arrival:
    """Of one warp. `time` is 0 while some of its lanes are still to come."""

    warp: Warp
    at: int
    number: int
    count: int
    waits: bool
    ayes: int = 0
    time: int = 0


class _Phase(NamedTuple):
    arrivals: list[_Arrival]
    views: list[View]
    previous: list[_Arrival]


@dataclass
class _BlockBarriers:
    ordinal: int
    coming: dict[int, _Arrival] = field(default_factory=dict)
    """By first thread."""
    phases: defaultdict[int, _Phase] = field(
        default_factory=lambda: defaultdict(lambda: _Phase([], [], []))
    )


class NamedBarriers:
    """Its methods are about the warp that is running, and compiled code calls them."""

    def __init__(self, machine: MachineState, ordering: Ordering) -> None:
        self._machine = machine
        self._ordering = ordering
        self._blocks: dict[int, _BlockBarriers] = {}

    @property
    def _own(self) -> _BlockBarriers:
        return self._of(self._machine.block)

    def _of(self, block: Block) -> _BlockBarriers:
        found = self._blocks.get(block.address)
        if found is None or found.ordinal != block.ordinal:
            found = self._blocks[block.address] = _BlockBarriers(block.ordinal)
        return found

    def _stop(self, arrival: _Arrival, reason: str, other: _Arrival | None = None) -> None:
        machine = self._machine
        machine.warp = arrival.warp
        if other:
            whose = f"warp {other.warp.first_thread // WARP} at {machine.faults.describe(other.at)}"
            reason = reason.replace("<other>", whose)
        lane, related = lowest_bit(arrival.warp.alive), other and other.at
        machine.faults.stop("barrier", reason, lane, arrival.at, related=related)

    def reach(self, lanes: int, number: int, count: int, waits: int, ayes: int) -> None:
        machine, warp = self._machine, self._machine.warp
        new = _Arrival(warp, machine.operation.index, number, count, bool(waits))
        if count % WARP or not 0 < count <= WARP * machine.warps:
            most = WARP * machine.warps
            self._stop(
                new,
                f"barrier {number} is given {count} threads, not a multiple of 32 up to {most}",
            )
        arrival = self._own.coming.setdefault(warp.first_thread, new)
        if (arrival.number, arrival.count, arrival.waits) != (number, count, new.waits):
            self._stop(
                new,
                "the lanes of one warp must all come to one barrier, and some of <other> do not",
                arrival,
            )
        arrival.ayes += ayes
        warp.at_named_barrier |= lanes
        self.settle()

    def settle(self) -> None:
        """The warp arrives, if the last of its lanes has just come or exited."""
        warp = self._machine.warp
        if warp.alive == warp.at_named_barrier and warp.first_thread in self._own.coming:
            self._arrive(self._own.coming.pop(warp.first_thread))

    def _arrive(self, arrival: _Arrival) -> None:
        machine, warp, phase = self._machine, arrival.warp, self._own.phases[arrival.number]
        machine.work_at_exit -= PYTHON_WORK
        machine.warp, warp.is_split = warp, False
        synchronise(machine, warp.alive, ALL)
        arrival.time = tick(machine.block)
        turn_to_team(machine, lowest_bit(warp.alive))
        self._require_in_turn(arrival, phase)
        phase.arrivals.append(arrival)
        phase.views.append(self._ordering.so_far())
        if not arrival.waits:
            release(machine.block, warp, 0, 0)
        if WARP * len(phase.arrivals) == arrival.count:
            self._complete(phase)
            self._own.phases[arrival.number] = _Phase([], [], phase.arrivals)
        machine.warp = warp

    def _require_in_turn(self, arrival: _Arrival, phase: _Phase) -> None:
        barrier = f"barrier {arrival.number}"
        for other in phase.arrivals:
            if other.count != arrival.count:
                counts = f"{arrival.count} threads here, and {other.count} by <other>"
                self._stop(arrival, f"{barrier} is given {counts}", other)
            if other.warp.address == arrival.warp.address:
                reason = f"this warp arrives at {barrier} again, before the others have come once"
                self._stop(arrival, f"{reason}; it was <other>", other)
        for other in phase.previous if self._machine.checks and not self._machine.is_blind else ():
            if not self._ordering.has_heard_from(other.warp.first_thread, other.time):
                reason = f"nothing keeps this warp from coming to {barrier} a phase early"
                self._stop(arrival, f"{reason}, in the place of <other>", other)

    def _complete(self, phase: _Phase) -> None:
        machine, block = self._machine, self._machine.block
        waiting = [each.warp for each in phase.arrivals if each.waits]
        ayes = sum(each.ayes for each in phase.arrivals)
        present = sum(warp.alive.bit_count() for warp in waiting)
        if len(waiting) == machine.warps:
            pass_barrier(machine)
        else:
            block.has_observed = True
            learned = united(phase.views)
            for machine.warp in waiting:
                turn_to_team(machine, lowest_bit(machine.warp.alive))
                self._ordering.learn(learned)
        for warp in waiting:
            release(block, warp, ayes, present)

    def break_stall(self) -> bool:
        """For a block in which nothing can run. Whether something now can.

        Warps that wait for the whole block at a barrier to which others give a count join those.
        """
        machine, block = self._machine, self._machine.block
        warps = [block.warps.sibling(index) for index in range(machine.warps)]
        if any(warp.alive & ~(warp.at_barrier | warp.at_named_barrier) for warp in warps):
            return False  # Those lanes have stopped at a fault.
        number, whole = lowest_bit(block.barriers_named), WARP * machine.warps
        if block.barriers_named.bit_count() == 1 and self._own.phases[number].arrivals:
            joining = [warp for warp in warps if warp.alive and warp.alive == warp.at_barrier]
            block.barriers_named = block.call_site = block.are_sites_mixed = 0
            for warp in joining:
                warp.at_named_barrier, warp.at_barrier = warp.at_barrier, 0
                at, ayes, block.ayes = warp.places[lowest_bit(warp.alive)] - 1, block.ayes, 0
                self._arrive(_Arrival(warp, at, number, whole, True, ayes))
            if block.runnable:
                return True
        machine.flow_faults.stuck_at_barriers(self.pending(block))
        return False

    def pending(self, block: Block) -> dict[int, tuple[int, int]]:
        """For each barrier at which any have arrived: how many threads, and how many it needs."""
        return {
            number: (WARP * len(phase.arrivals), phase.arrivals[0].count)
            for number, phase in sorted(self._of(block).phases.items())
            if phase.arrivals
        }
