"""mbarriers. The top bit of one is its phase, into which the last arrival carries.

Measured on ptxas's code. Before SM90 the low word holds 2^30 less the count, and the high word 2^31
less the arrivals that are pending. To set one up is a plain store, and to wait for it a plain load.
From SM90 on bits 1 to 20 hold minus the count, and bits 43 to 62 minus the pending arrivals. That
the bits between hold the pending bytes is assumed.
"""

from collections.abc import Callable

from conformance.emulator.checks import copies, monitor
from conformance.emulator.memory import marks
from conformance.emulator.native import Table, bits_of, inline, lowest_bit, routine
from conformance.emulator.semantics.access import addresses_of, begin, finish_load, in_each_memory
from conformance.emulator.semantics.memory import Words, read, store_to
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import SHARED, MachineState, MemoryTransfer
from conformance.emulator.step import Step
from conformance.emulator.values import Value, ballot, spread, within
from encoder.arch.limits import MAX_MBARRIER_COUNT, WARP
from encoder.traits import Space

_NO_COUNT, _PHASE = 2**30, 2**31
_BYTES_AT, _PENDING_AT = 21, 43
_BYTES_MASK = (1 << _PENDING_AT - _BYTES_AT) - 1


@inline
def _introduce(machine: MachineState) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    if region.index != SHARED:
        reason = "an mbarrier must lie in shared memory"
        machine.faults.stop("barrier", reason, lowest_bit(transfer.lanes))
    for lane in bits_of(transfer.lanes):
        word = (transfer.positions[lane] >> 2) + 1
        if not (region.mbarriers.address and region.mbarriers[word]):
            machine.host.add_mbarrier(word)


def _beside(transfer: MemoryTransfer, lane: int) -> int:
    """The lanes that are at the same mbarrier as this one."""
    return transfer.lanes & ballot(transfer.positions[:] == transfer.positions[lane])


@routine
def arrive(machine: MachineState) -> None:
    """For the transfer under way, whose words become those that each lane found."""
    transfer, region = machine.transfer, machine.transfer.region
    _introduce(machine)
    monitor.watch(machine, size=8)
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        cell = Table(region.data + position, "u4")
        transfer.bits[lane], transfer.bits[WARP + lane] = low, high = cell[0], cell[1]
        undefined = max(marks.load(transfer, position, 4), marks.load(transfer, position + 4, 4))
        count, pending = _NO_COUNT - low, _PHASE - high % _PHASE
        if undefined or not 0 <= count <= MAX_MBARRIER_COUNT or pending > 2 * MAX_MBARRIER_COUNT:
            machine.flow_faults.bad_mbarrier(lane, count, undefined)
        cell[1] = high + 1
        if pending == 1:
            cell[1] = high + 1 + _PHASE - count
            machine.mbarriers.complete_phase(
                (position >> 2) + 1, _beside(transfer, lane) & -2 << lane
            )


@inline
def _advanced(machine: MachineState, lane: int, word: int, counts: tuple[int, int, int]) -> int:
    """SM90's word, after so many more arrivals, bytes expected, and threads that drop out."""
    arrivals, more_bytes, dropped = counts
    count, pending = -(word >> 1) & MAX_MBARRIER_COUNT, -(word >> _PENDING_AT) & MAX_MBARRIER_COUNT
    size = (word << 64 - _PENDING_AT >> 64 - _PENDING_AT + _BYTES_AT) + more_bytes
    if not count or word & 1:
        machine.flow_faults.bad_mbarrier(lane, 2**29 * (word & 1), 0)
    if arrivals > pending or max(size, -size) > MAX_MBARRIER_COUNT:
        machine.flow_faults.mbarrier_overdrawn(lane, arrivals, pending, size)
    phase, count, pending = word >> 63 & 1, count - dropped, pending - arrivals
    if not pending and not size:
        phase, pending = phase ^ 1, count
    low: int = (size & _BYTES_MASK) << _BYTES_AT | (-count & MAX_MBARRIER_COUNT) << 1
    return phase << 63 | (-pending & MAX_MBARRIER_COUNT) << _PENDING_AT | low


@routine
def _count_on(machine: MachineState, *, counts: str, drops: bool) -> None:
    """As `arrive`, from SM90 on. The transfer's first word is each lane's operand.

    `counts` is a modifier such as A1TR: after A come the arrivals, and after T the bytes expected.
    """
    transfer, region = machine.transfer, machine.transfer.region
    _introduce(machine)
    if not counts.startswith("A0"):  # Assumed: it is a release, since ptxas adds no fence.
        monitor.fence(machine, transfer.lanes, False)
    monitor.watch(machine, size=8)
    for lane in bits_of(transfer.lanes):
        position, given = transfer.positions[lane], transfer.bits[lane]
        cell = Table(region.data + position, "i8")
        amounts = {"0": 0, "1": 1, "R": given, "X": -given}
        undefined = max(marks.load(transfer, position, 4), marks.load(transfer, position + 4, 4))
        if undefined:
            machine.flow_faults.bad_mbarrier(lane, 0, undefined)
        old, arrivals = cell[0], amounts[counts[1]]
        cell[0] = _advanced(
            machine, lane, old, (arrivals, amounts[counts[3]], arrivals if drops else 0)
        )
        transfer.bits[lane], transfer.bits[WARP + lane] = old, old >> 32
        if cell[0] ^ old < 0:
            later = 0 if counts.startswith("A0") else _beside(transfer, lane) & -2 << lane
            machine.mbarriers.complete_phase((position >> 2) + 1, later)


@routine
def _show_lanes(machine: MachineState) -> None:
    """For TMASK: each lane gets those at its mbarrier, and what the first of them found."""
    transfer = machine.transfer
    for lane in bits_of(transfer.lanes):
        transfer.bits[lane] = same = _beside(transfer, lane)
        transfer.bits[WARP + lane] = transfer.bits[WARP + lowest_bit(same)]


@routine
def count_bytes(machine: MachineState) -> None:
    """The bytes of a bulk copy, which are the transfer's first word, reach its mbarrier."""
    _introduce(machine)
    copies.issue_bulk_ticket(machine)
    _count_on(machine, counts="A0TX", drops=False)


def _in_shared_memory(step: Step, act: Callable[[], None], *values: Value) -> None:
    begin(step, addresses_of(step), 8, values)
    in_each_memory(step.machine, Space.SHARED, step.lanes, act)


@executes("ARRIVES")
def arrives(step: Step) -> None:
    def act() -> None:
        _introduce(step.machine)
        copies.hand_over(step.machine)
        if counted := step.modifier("counted"):
            _count_on(step.machine, counts="A1T0" if counted == "ARVCNT" else "A0TX", drops=False)
        else:
            arrive(step.machine)

    _in_shared_memory(step, act, Value(spread(1)))


def _arrive(step: Step) -> None:
    def act() -> None:
        _count_on(step.machine, counts=counts, drops=step.has("OPTOUT"))
        if step.has("TMASK"):
            _show_lanes(step.machine)

    def write(words: Words) -> None:
        for word, value in enumerate([words(0), words(1)]):
            step.write_value("d", value, word)

    counts = step.modifier("counts")
    given = spread(0) if counts in ("A1T0", "A0T1") else step.read("b")
    step.require_defined(step.undefined_mask, "this count")
    _in_shared_memory(step, act, Value(given))
    if step.has("RED"):
        step.write_unmodelled("d")
    else:
        finish_load(step, write)


def _check_phase(step: Step) -> None:
    """It passes if the phase differs from the top bit of B."""
    machine, transfer = step.machine, step.machine.transfer

    def act() -> None:
        _introduce(machine)
        transfer.positions[:] = transfer.positions[:] + 4
        transfer.size, transfer.is_contiguous = 4, False
        read(machine, size=4)

    def write(words: Words) -> None:
        bits, undefined = words(0)
        step.write_exactly("u", Value((bits ^ awaited) >> 31 == 1, within(undefined, _PHASE)))

    awaited = step.read("b", only=_PHASE)
    _in_shared_memory(step, act)
    finish_load(step, write)


def _exchange(step: Step) -> None:
    """Assumed: it runs once for a warp."""
    begin(step, addresses_of(step), 8, [step.peek("b", word) for word in (0, 1)])
    store_to(step.machine, Space.SHARED, step.lanes & -step.lanes, 8)
    step.write_unmodelled("d")


@executes("SYNCS")
def syncs(step: Step) -> None:
    """CCTL does nothing, since the emulator has no cache of mbarriers."""
    meanings = {"ARRIVE": _arrive, "PHASECHK": _check_phase, "EXCH": _exchange}
    if meaning := meanings.get(step.modifier("operation")):
        meaning(step)
