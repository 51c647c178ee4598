"""The phases of mbarriers before SM90, and the copies of cp.async that any mbarrier waits for.

A wait learns what was released up to the end of the last whole phase, and nothing of later
arrivals. Copies get a ticket, which a clock covers as it would a thread's time.
"""

from collections.abc import Callable
from typing import NamedTuple

from conformance.emulator.checks import clocks
from conformance.emulator.checks.clocks import NOTHING, Clock, join
from conformance.emulator.checks.history import WordHistory
from conformance.emulator.checks.lockstep import TIME_AT
from conformance.emulator.checks.ordering import Ordering, View
from conformance.emulator.checks.stamps import IN_FLIGHT
from conformance.emulator.native import bits_of, lowest_bit
from conformance.emulator.state import Copy, MachineState

_COPIES = 2**50
"""Added to a block's ordinal, it stands in clocks for that block's copies."""


class _HandOver(NamedTuple):
    block: int
    stream: int
    """The first thread of its warp, whose tickets complete in order."""
    copy: int
    """The instruction of the last copy that it is for."""


class Mbarriers:
    """Compiled code calls its methods, for the warp that is running."""

    def __init__(
        self, machine: MachineState, ordering: Ordering, history_of: Callable[[int], WordHistory]
    ) -> None:
        self._machine = machine
        self._ordering = ordering
        self._history_of = history_of
        self._tickets: dict[int, _HandOver] = {}

    def complete_phase(self, word: int, later_lanes: int) -> None:
        """`later_lanes` are to arrive next, in the same instruction."""
        if self._machine.checks and not self._machine.is_blind:
            history = self._history_of(word)
            history.completed = history.release._replace(in_block={**history.release.in_block})
            history.is_end_unseen = True
            if later_lanes:
                self._machine.flow_faults.phase_overrun(lowest_bit(later_lanes))

    def _copies_so_far(self, stream: int) -> Clock:
        machine = self._machine
        return clocks.of_block(_COPIES + machine.block.ordinal, {stream: machine.tickets})

    def issue_ticket(self, number: int, is_of_syncs: int) -> None:
        machine, transfer = self._machine, self._machine.transfer
        block, stream = machine.block.ordinal, machine.warp.first_thread
        newest, copies = Copy(machine.warp.copies), self._copies_so_far(stream)
        self._tickets[number] = _HandOver(
            block, stream, (newest if newest.address else transfer).at
        )
        for position in {transfer.positions[lane] for lane in bits_of(transfer.lanes)}:
            if is_of_syncs:
                machine.phases.hand_over(position, copies)
            else:
                released = self._history_of(position // 4 + 1).release.in_block
                released[block] = join(released.get(block, NOTHING), copies)

    def land_own(self) -> None:
        own = self._copies_so_far(self._machine.warp.first_thread)
        self._ordering.learn(View(observed=own))

    def _number_in(self, stamp: int) -> int:
        return (stamp ^ IN_FLIGHT) >> TIME_AT

    def has_landed(self, stamp: int) -> bool:
        """For the team last turned to. A stamp that an earlier block left says nothing."""
        number = self._number_in(stamp)
        if number not in self._tickets:  # A fault has been reported for that copy's mbarrier.
            return True
        block, stream, _ = self._tickets[number]
        seen = clocks.times_of(self._ordering.view.observed, _COPIES + block).get(stream, 0)
        return block != self._machine.block.ordinal or number <= seen

    def copy_of(self, stamp: int) -> int:
        return self._tickets[self._number_in(stamp)].copy
