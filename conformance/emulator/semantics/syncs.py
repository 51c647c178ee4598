"""mbarriers from SM90 on, which have a unit of their own, and count bytes as well as arrivals.

Measured on ptxas's code: the top bit of one is its phase, bits 1 to 20 hold minus the count, and
bits 43 to 62 minus the pending arrivals. That the bits between hold the pending bytes is assumed.
"""

from collections.abc import Callable
from functools import partial

from conformance.emulator.checks import copies, monitor
from conformance.emulator.checks.clocks import PHASES
from conformance.emulator.checks.knowledge import note_count
from conformance.emulator.checks.lockstep import turn_to_team
from conformance.emulator.checks.phases import note_set_up
from conformance.emulator.memory import data, marks
from conformance.emulator.memory.addressing import locate_in_cluster
from conformance.emulator.native import Table, bits_of, inline, lowest_bit, routine
from conformance.emulator.roles import ACTS_ON_FAILURE, ATOMIC, MBARRIER, STRONG, WRITES
from conformance.emulator.semantics import mbarrier
from conformance.emulator.semantics.access import (
    Addresses,
    addresses_of,
    begin,
    finish_load,
    in_each_memory,
)
from conformance.emulator.semantics.mbarrier import beside
from conformance.emulator.semantics.memory import Words
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import Block, MachineState
from conformance.emulator.step import Step
from conformance.emulator.threads.polling import stall_at, wake
from conformance.emulator.values import Value, ballot, spread, to_mask
from encoder.arch.limits import MAX_MBARRIER_COUNT, WARP
from encoder.traits import Space

_BYTES_AT, _PENDING_AT, _PHASE_AT = 21, 43, 63
_BYTES_MASK = (1 << _PENDING_AT - _BYTES_AT) - 1
_WAITS = STRONG | MBARRIER
_CHANGES = _WAITS | WRITES | ATOMIC


def counts_in(word: int) -> tuple[int, int, int]:
    """The arrivals that each phase takes, those that are pending, and the pending bytes."""
    sign = _BYTES_MASK + 1 >> 1
    size = ((word >> _BYTES_AT & _BYTES_MASK) ^ sign) - sign
    return -(word >> 1) & MAX_MBARRIER_COUNT, -(word >> _PENDING_AT) & MAX_MBARRIER_COUNT, size


@inline
def _word_at(machine: MachineState, lane: int) -> int:
    transfer = machine.transfer
    position = transfer.positions[lane]
    undefined = max(marks.load(transfer, position, 4), marks.load(transfer, position + 4, 4))
    if undefined:
        machine.flow_faults.bad_mbarrier(lane, 0, undefined)
    return Table(transfer.region.data + position, "i8")[0]  # type: ignore[no-any-return]


@inline
def _advanced(machine: MachineState, lane: int, word: int, counts: tuple[int, int, int]) -> int:
    """After so many more arrivals, bytes expected, and threads that drop out."""
    arrivals, more_bytes, dropped = counts
    count, pending, size = counts_in(word)
    size += more_bytes
    if not count or word & 1:
        machine.flow_faults.bad_mbarrier(lane, 2**29 * (word & 1), 0)
    if arrivals > pending or max(size, -size) > MAX_MBARRIER_COUNT:
        machine.flow_faults.mbarrier_overdrawn(lane, arrivals, pending, size)
    phase, count, pending = word >> _PHASE_AT & 1, count - dropped, pending - arrivals
    if not pending and size < 0:
        machine.phases.overshoot(*_place(machine, lane), -size)
    if not pending and not size:
        phase, pending = phase ^ 1, count
    low: int = (size & _BYTES_MASK) << _BYTES_AT | (-count & MAX_MBARRIER_COUNT) << 1
    return phase << _PHASE_AT | (-pending & MAX_MBARRIER_COUNT) << _PENDING_AT | low


def _place(machine: MachineState, lane: int) -> tuple[int, int, int]:
    """As the methods of `Phases` take it."""
    return lane, machine.transfer.region.owner, machine.transfer.positions[lane]


def _key(machine: MachineState, lane: int) -> int:
    return PHASES + machine.transfer.positions[lane] // 8  # type: ignore[no-any-return]


@inline
def _for_each_team(machine: MachineState, lanes: int, tell: Callable[[int, int], None]) -> None:
    """Turns to each team at each mbarrier, and tells of its first lane there and of all of it."""
    while lanes and machine.checks and not machine.is_blind:
        lane = lowest_bit(lanes)
        team = turn_to_team(machine, lane)
        lanes &= ~(team & beside(machine.transfer, lane))
        tell(lane, team)


@routine
def _count_on(machine: MachineState, *, counts: str, drops: bool, is_copy: bool) -> None:
    """The transfer's first word is each lane's operand, and its words become what each found.

    `counts` is a modifier such as A1TR: after A come the arrivals, and after T the bytes expected.
    Assumed, since ptxas adds no fence: an arrival is a release, and so is the end of a copy.
    """
    transfer, region = machine.transfer, machine.transfer.region
    releases = is_copy or not counts.startswith("A0")
    transfer.role = _CHANGES
    monitor.watch(machine, size=8)
    _for_each_team(machine, transfer.lanes, partial(_tell_count, machine, releases, is_copy))
    if counts in ("A0TR", "A0T1"):
        _for_each_team(machine, transfer.lanes, partial(_tell_expectation, machine))
    for lane in bits_of(transfer.lanes):
        position, given = transfer.positions[lane], transfer.bits[lane]
        amounts = {"0": 0, "1": 1, "R": given, "X": -given}
        old, arrivals = _word_at(machine, lane), amounts[counts[1]]
        new = _advanced(
            machine, lane, old, (arrivals, amounts[counts[3]], arrivals if drops else 0)
        )
        Table(region.data + position, "i8")[0] = new
        transfer.bits[lane], transfer.bits[WARP + lane] = old, old >> 32
        if new ^ old < 0:
            wake(machine, Block(region.owner))
            later = 0 if counts.startswith("A0") else beside(transfer, lane) & -2 << lane
            if machine.checks and not machine.is_blind:
                machine.phases.end(*_place(machine, lane), later)


def _tell_count(machine: MachineState, releases: bool, is_copy: bool, lane: int, _: int) -> None:
    machine.phases.count(*_place(machine, lane), machine.transfer.at, releases, is_copy)


@inline
def _tell_expectation(machine: MachineState, lane: int, _: int) -> None:
    if counts_in(_word_at(machine, lane))[2] <= 0:
        machine.phases.expect(*_place(machine, lane), machine.transfer.at)


def _tell_wait(machine: MachineState, lane: int, team: int) -> None:
    machine.phases.pass_wait(*_place(machine, lane), machine.transfer.at)
    note_count(machine, team, _key(machine, lane), machine.ticket.time)


@routine
def count_bytes(machine: MachineState, lane: int, address: int, size: int) -> None:
    """Those of a copy reach its mbarrier, which makes out the machine's ticket."""
    transfer = machine.transfer
    transfer.at, transfer.role, transfer.size = machine.operation.index, _CHANGES, 8
    transfer.has_origins, transfer.bits[lane] = False, size
    Addresses.short(spread(address), 0).put_in(transfer)
    locate_in_cluster(machine, 1 << lane, 0)
    if transfer.lanes:
        ticket = machine.ticket
        ticket.block, ticket.key = Block(transfer.region.owner).ordinal, _key(machine, lane)
        ticket.at = transfer.at
        _count_on(machine, counts="A0TX", drops=False, is_copy=True)


@routine
def _show_lanes(machine: MachineState) -> None:
    """For TMASK: each lane gets those at its mbarrier, and what the first of them found."""
    transfer = machine.transfer
    for lane in bits_of(transfer.lanes):
        transfer.bits[lane] = same = beside(transfer, lane)
        transfer.bits[WARP + lane] = transfer.bits[WARP + lowest_bit(same)]


@inline
def _at_each_mbarrier(step: Step, act: Callable[[], None], may_be_remote: bool) -> None:
    machine, lanes = step.machine, step.lanes
    while lanes:
        lanes = locate_in_cluster(machine, lanes, 0)
        if machine.transfer.lanes:
            if not may_be_remote and machine.transfer.region.owner != machine.block.address:
                machine.async_faults.remote_mbarrier(lowest_bit(machine.transfer.lanes))
            act()


def _begin(step: Step, role: int, *values: Value) -> None:
    begin(step, addresses_of(step), 8, values)
    step.machine.transfer.role = role


@executes("ARRIVES")
def arrives(step: Step) -> None:
    def act() -> None:
        if counted := step.modifier("counted"):
            copies.hand_over(step.machine, True)
            counts = "A1T0" if counted == "ARVCNT" else "A0TX"
            _count_on(step.machine, counts=counts, drops=False, is_copy=False)
        else:
            mbarrier.introduce(step.machine)
            copies.hand_over(step.machine, False)
            mbarrier.arrive(step.machine)

    _begin(step, _CHANGES, Value(spread(1)))
    in_each_memory(step.machine, Space.SHARED, step.lanes, act)


def _arrive(step: Step) -> None:
    def act() -> None:
        _count_on(step.machine, counts=counts, drops=step.has("OPTOUT"), is_copy=False)
        if step.has("TMASK"):
            _show_lanes(step.machine)

    def write(words: Words) -> None:
        for word, value in enumerate([words(0), words(1)]):
            step.write_value("d", value, word)

    counts = step.modifier("counts")
    given = spread(0) if counts in ("A1T0", "A0T1") else step.read("b")
    step.require_defined(step.undefined_mask, "this count")
    _begin(step, _CHANGES, Value(given))
    _at_each_mbarrier(step, act, may_be_remote=step.has("RED"))
    if step.has("RED"):
        step.write_unmodelled("d")
    else:
        finish_load(step, write)


@routine
def _too_early(machine: MachineState, lanes: int) -> int:
    """Those whose test fails all the same. Under a drawn schedule, half of such tests pass."""
    failing = 0
    while lanes and machine.checks and not machine.is_blind:
        lane = lowest_bit(lanes)
        together = lanes & turn_to_team(machine, lane) & beside(machine.transfer, lane)
        lanes &= ~together
        if machine.phases.is_too_early(*_place(machine, lane)) and not machine.random >> 40 & 1:
            failing |= together
            wake(machine, machine.block)
    return failing


@routine
def _wait(machine: MachineState) -> None:
    """Each lane's first word becomes whether the phase differs from the top bit of that word."""
    transfer, rest, passed = machine.transfer, machine.transfer.lanes, 0
    monitor.watch(machine, size=8)
    while rest:
        lane = lowest_bit(rest)
        same, word = beside(transfer, lane), _word_at(machine, lane)
        passed |= same & ballot((transfer.bits.lanes(0, WARP) ^ spread(word >> 32)) >> 31 == 1)
        rest &= ~same
    machine.warp.stalled &= ~passed
    if transfer.lanes & ~passed:
        stall_at(machine, transfer.lanes & ~passed, _PHASE_AT // 8)
    if machine.operation.role & ACTS_ON_FAILURE:
        passed &= ~_too_early(machine, passed)
    transfer.bits.put(0, spread(to_mask(passed)))
    if passed and machine.checks:
        machine.block.has_observed = True
        _for_each_team(machine, passed, partial(_tell_wait, machine))


def _check_phase(step: Step) -> None:
    awaited = step.read("b", only=1 << 31)
    step.require_defined(step.take_undefined(), "the phase that is waited for")
    _begin(step, _WAITS, Value(awaited))
    _at_each_mbarrier(step, lambda: _wait(step.machine), may_be_remote=False)
    step.write("u", step.machine.transfer.bits.lanes(0, WARP) != 0)


@routine
def _set_up(machine: MachineState) -> None:
    """Whether its users come after this is for `Phases` to say, so it counts as strong."""
    transfer, lane = machine.transfer, lowest_bit(machine.transfer.lanes)
    transfer.lanes, transfer.is_contiguous = 1 << lane, False
    monitor.watch(machine, size=8)
    data.write(machine, size=8)
    note_set_up(machine)


def _exchange(step: Step) -> None:
    """Assumed: it runs once for a warp."""
    _begin(step, _CHANGES, *[step.peek("b", word) for word in (0, 1)])
    _at_each_mbarrier(step, lambda: _set_up(step.machine), may_be_remote=False)
    step.write_unmodelled("d")


def _invalidate(step: Step) -> None:
    """The emulator has no cache of mbarriers, so it only notes that this one is not to be used."""

    def tell(lane: int, _: int) -> None:
        step.machine.phases.invalidate(*_place(step.machine, lane), step.at)

    def act() -> None:
        _for_each_team(step.machine, step.machine.transfer.lanes, tell)

    if "address" in step.operands:
        _begin(step, _WAITS)
        _at_each_mbarrier(step, act, may_be_remote=False)


@executes("SYNCS")
def syncs(step: Step) -> None:
    meanings = {"ARRIVE": _arrive, "PHASECHK": _check_phase, "EXCH": _exchange, "CCTL": _invalidate}
    meanings[step.modifier("operation")](step)
