"""The phases of the mbarriers that SYNCS works on.

A wait learns all that was released up to the end of the last whole phase. But it names that phase
only by its parity, so it is right in every order of the warps only if these things hold:

- whoever arrives in a phase knows that the one before has ended;
- whoever waits knows that the phase before the awaited one has ended, or it may pass early;
- no phase can end before all waits for the one before have passed, or they may wait for ever;
- no phase can end before it has been told of all the bytes that it is to expect.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from conformance.emulator.checks import clocks
from conformance.emulator.checks.clocks import PHASES, Clock
from conformance.emulator.checks.lockstep import tick, turn_to_team
from conformance.emulator.checks.ordering import Ordering, View, united
from conformance.emulator.native import bits_of, lowest_bit, routine
from conformance.emulator.state import Block, MachineState
from encoder.arch.limits import WARP


class Event(NamedTuple):
    """What a thread did to an mbarrier."""

    thread: int
    time: int
    at: int


class IdleWait(NamedTuple):
    """A wait that told nothing: its thread had passed one in that phase, or no phase had ended."""

    at: int
    is_repeat: bool


@dataclass
class Mbarrier:
    """`ended` counts its phases, also from before it was last set up, which was at `first`."""

    owner: int
    key: int
    ended: int = 0
    first: int = 0
    set_up: Event | None = None
    invalidated_at: int | None = None
    released: dict[tuple[int, ...], list[View]] = field(default_factory=dict)
    """In this phase, by each team's last arrival."""
    completed: View = field(default_factory=View)
    waits: dict[int, Event] = field(default_factory=dict)
    """Those that have passed in this phase, by thread."""
    seen: dict[tuple[int, int], int] = field(default_factory=dict)
    """By first thread and lanes, how many phases a team knows to have ended, having used it."""
    expectations: dict[tuple[int, int], tuple[int, Event]] = field(default_factory=dict)
    """By block and thread, with the block's place: those that no arrival is known to follow yet."""
    copy_at: int | None = None
    """The last copy whose bytes count in this phase."""
    takes_copies: bool = False
    arrivals: dict[tuple[int, ...], Event] = field(default_factory=dict)
    """Each team's last in this phase."""
    last_arrivals: dict[tuple[int, ...], Event] | None = None
    """Those of the phase before, or None if that also took the end of a copy."""
    too_early: set[int] = field(default_factory=set)
    """The threads that have been told that the phase before has not ended yet."""

    @property
    def phase(self) -> int:
        return self.ended - self.first


class Phases:
    """Compiled code calls its methods for the team last turned to.

    They take the first `lane` that acts on an mbarrier, the address of the block that owns that,
    its position there, and the instruction.
    """

    def __init__(self, machine: MachineState, ordering: Ordering) -> None:
        self._machine = machine
        self._ticket = machine.ticket
        self._ordering = ordering
        self._blocks: defaultdict[int, dict[int, Mbarrier]] = defaultdict(dict)
        self._idle_waits: defaultdict[int, dict[int, IdleWait | None]] = defaultdict(dict)

    def of_block(self, room: int) -> dict[int, Mbarrier]:
        """By position."""
        return self._blocks[room]

    def idle_wait(self, room: int, thread: int) -> IdleWait | None:
        """The last wait of that thread's warp, if it was one."""
        return self._idle_waits[room].get(thread & -WARP)

    def forget(self, room: int) -> None:
        self._blocks[room].clear()
        self._idle_waits[room].clear()

    def _at(self, room: int, position: int) -> Mbarrier:
        mbarriers = self._blocks[room]
        if position not in mbarriers:
            Block(room).has_mbarriers = True
            mbarriers[position] = Mbarrier(Block(room).ordinal, PHASES + position // 8)
        return mbarriers[position]

    def _follows(self, block: int, event: Event) -> bool:
        ordering, when = self._ordering, (event.thread, event.time)
        is_in_step = block == ordering.team.block and ordering.is_in_step(*when)
        return is_in_step or ordering.has_news_of(block, *when)

    def _knows(self, lane: int, mbarrier: Mbarrier, ended: int) -> bool:
        """Whether the team knows that so many phases have ended. It must know of the set-up."""
        ordering, faults = self._ordering, self._machine.async_faults
        if mbarrier.invalidated_at is not None:
            faults.invalidated(lane, mbarrier.invalidated_at)
        seen = mbarrier.seen.get(ordering.team[1:3])
        if (
            seen is None
            and (set_up := mbarrier.set_up)
            and not self._follows(mbarrier.owner, set_up)
        ):
            faults.not_set_up(lane, set_up)
        return ended <= (seen or mbarrier.first) or ordering.has_news_of(
            mbarrier.owner, mbarrier.key, ended - 1
        )

    def set_up(self, lane: int, room: int, position: int, at: int) -> None:
        old, team = self._at(room, position), self._ordering.team
        event = Event(team.first_thread + lane, team.time, at)
        new = self._blocks[room][position] = Mbarrier(
            old.owner, old.key, old.ended, old.ended, event
        )
        new.completed = old.completed  # A later phase must tell all that an earlier one did.

    def invalidate(self, lane: int, room: int, position: int, at: int) -> None:
        self._at(room, position).invalidated_at = at

    def count(
        self, lane: int, room: int, position: int, at: int, releases: int, is_copy: int
    ) -> None:
        """Before arrivals or bytes are counted. A copy's ticket gets its time here."""
        mbarrier, ordering = self._at(room, position), self._ordering
        if not self._knows(lane, mbarrier, mbarrier.ended):
            self._machine.async_faults.phase_early(lane, mbarrier.phase, is_copy)
        mbarrier.seen[ordering.team[1:3]] = mbarrier.ended
        if mbarrier.expectations and releases and not is_copy:
            pending = mbarrier.expectations.items()
            mbarrier.expectations = {
                by: each for by, each in pending if not self._follows(by[0], each[1])
            }
        if is_copy:
            self._ticket.time, mbarrier.copy_at, mbarrier.takes_copies = mbarrier.ended, at, True
        else:  # It has ticked since.
            arrival = Event(ordering.team.first_thread + lane, ordering.team.time - 1, at)
            mbarrier.arrivals[ordering.team[:3]] = arrival
        if releases:
            mbarrier.released[ordering.team[:3]] = ordering.released(mbarrier.owner)

    def expect(self, lane: int, room: int, position: int, at: int) -> None:
        """For bytes that come with no arrival, while no others keep the phase from ending."""
        team = self._ordering.team
        event = Event(team.first_thread + lane, team.time - 1, at)  # It has ticked since.
        self._at(room, position).expectations[team.block, event.thread] = (
            self._machine.block.serial,
            event,
        )

    def hand_over(self, position: int, copies: Clock) -> None:
        mbarrier = self._at(self._machine.block.address, position)
        mbarrier.released[(self._machine.warp.first_thread,)] = [View(observed=copies)]
        mbarrier.takes_copies = True

    def overshoot(self, lane: int, room: int, position: int, excess: int) -> None:
        """All have arrived, and more bytes have been counted than were expected."""
        if (copy_at := self._at(room, position).copy_at) is not None:
            self._machine.async_faults.too_many_bytes(lane, excess, copy_at)

    def end(self, lane: int, room: int, position: int, later_lanes: int) -> None:
        """`later_lanes` are to arrive next, in the same instruction."""
        if later_lanes:
            self._machine.flow_faults.phase_overrun(lowest_bit(later_lanes))
        mbarrier = self._at(room, position)
        for serial, expectation in mbarrier.expectations.values():
            self._machine.async_faults.expects_late(lane, mbarrier.phase, serial, expectation)
        count = View(clocks.of_block(mbarrier.owner, {mbarrier.key: mbarrier.ended + 1}))
        completed = united(chain([mbarrier.completed, count], *mbarrier.released.values()))
        for wait in mbarrier.waits.values():
            if not completed.has_news_of(mbarrier.owner, wait.thread, wait.time):
                self._machine.async_faults.left_behind(lane, mbarrier.phase, wait)
        mbarrier.ended += 1
        mbarrier.completed, mbarrier.released = completed, {}
        mbarrier.last_arrivals = None if mbarrier.takes_copies else mbarrier.arrivals
        mbarrier.waits, mbarrier.arrivals, mbarrier.too_early = {}, {}, set()
        mbarrier.copy_at, mbarrier.takes_copies = None, False

    def is_too_early(self, lane: int, room: int, position: int) -> bool:
        """Whether this test is to fail though the phase has ended here, as on a GPU it might.

        That is so once for each phase that need not have ended by now.
        """
        mbarrier, thread = self._at(room, position), self._ordering.team.first_thread + lane
        if thread in mbarrier.too_early or self._knows(lane, mbarrier, mbarrier.ended):
            return False
        mbarrier.too_early.add(thread)
        return mbarrier.last_arrivals is None or not all(
            self._follows(team[0], each) for team, each in mbarrier.last_arrivals.items()
        )

    def pass_wait(self, lane: int, room: int, position: int, at: int) -> None:
        """The machine's ticket gets the count of phases as its time."""
        mbarrier, team = self._at(room, position), self._ordering.team
        if not self._knows(lane, mbarrier, mbarrier.ended - 1):
            self._machine.async_faults.passes_early(lane, mbarrier.phase - 1)
        thread = team.first_thread + lane
        is_repeat = thread in mbarrier.waits
        idle = IdleWait(at, is_repeat) if is_repeat or not mbarrier.phase else None
        self._idle_waits[room][team.first_thread] = idle
        mbarrier.waits[thread] = Event(thread, team.time, at)
        mbarrier.seen[team[1:3]] = mbarrier.ended
        self._ticket.time = mbarrier.ended if mbarrier.phase else 0
        if mbarrier.phase:
            self._ordering.hear_from(mbarrier.key, mbarrier.completed)


@routine
def note_set_up(machine: MachineState) -> None:
    """For the transfer that has just written mbarriers."""
    transfer = machine.transfer
    for lane in bits_of(transfer.lanes if machine.known_times.address else 0):
        turn_to_team(machine, lane)
        machine.phases.set_up(lane, transfer.region.owner, transfer.positions[lane], transfer.at)
    tick(machine.block)
