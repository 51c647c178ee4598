"""A block's shared memory lasts only while the block does.

So whoever reaches into it from outside must know that the block has started, and the block must
know, before its last thread exits, that every such access and every copy there is over.
"""

from typing import NamedTuple

from conformance.emulator.checks import clocks
from conformance.emulator.checks.lockstep import team_of, turn_to_team
from conformance.emulator.checks.ordering import Ordering
from conformance.emulator.native import inline, lowest_bit
from conformance.emulator.state import Block, MachineState

REACHES = "reaches"
"""The verb of an ordinary access from another block."""


class Duty(NamedTuple):
    """An access that is over at a later `time`. It was made at `at`, by a thread of a block."""

    time: int
    at: int
    serial: int
    thread: int
    verb: str


class Lifetimes:
    """Compiled code calls its methods. A `room` is the address of the memory's own block."""

    def __init__(self, machine: MachineState, ordering: Ordering) -> None:
        self._machine = machine
        self._ordering = ordering
        self._duties: dict[int, dict[tuple[int, int], Duty]] = {}
        """By room, and by the block and the key that count their time."""

    def knows_of(self, ordinal: int) -> bool:
        """Whether the team last turned to has heard anything of that block."""
        view = self._ordering.view
        heard = view.observed, view.too_narrow, view.signalled
        return any(clocks.times_of(each, ordinal) for each in heard)

    def add(self, room: int, is_first: int, block: int, key: int, *duty: int | str) -> None:
        if is_first:
            self._duties[room] = {}
        self._duties[room][block, key] = Duty._make(duty)

    def end(self, room: int) -> None:
        block = Block(room)
        block.has_duties, learned = False, self._ordering.learned_by(block)
        for counted_by, duty in self._duties.pop(room).items():
            if not learned.has_news_of(*counted_by, duty.time):
                self._machine.async_faults.exits_early(block.serial, duty)


def _add(
    machine: MachineState, owner: Block, over: tuple[int, int, int], lane: int, verb: str
) -> None:
    place = machine.operation.index, machine.block.serial, machine.warp.first_thread + lane
    machine.lifetimes.add(owner.address, owner.has_duties == 0, *over, *place, verb)
    owner.has_duties = True


def outlive_ticket(machine: MachineState, owner: Block, lane: int, verb: str) -> None:
    """The machine's ticket is for a copy that reads or writes that block's shared memory."""
    _add(
        machine, owner, (machine.ticket.block, machine.ticket.key, machine.ticket.time), lane, verb
    )


@inline
def require_running(machine: MachineState, owner: Block, lanes: int) -> None:
    """For lanes that are about to touch another block's shared memory."""
    warp, known = machine.warp, machine.warp.heard_of
    while lanes and machine.checks and not machine.is_blind:
        lane = lowest_bit(lanes)
        if not known[owner.rank] >> lane & 1:
            known[owner.rank] |= turn_to_team(machine, lane)
            if not machine.lifetimes.knows_of(owner.ordinal):
                machine.async_faults.not_started(lane, owner.serial)
        if owner.has_ended:
            machine.async_faults.already_exited(lane, owner.serial)
        over = machine.block.ordinal, warp.first_thread + lane, machine.block.time
        _add(machine, owner, over, lane, REACHES)
        lanes &= ~team_of(warp, lane)
