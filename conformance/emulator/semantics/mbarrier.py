"""Arriving at an mbarrier. To set one up is a plain store, and to wait for it a plain load.

Measured on ptxas's code: the low word holds 2^30 less the count, and the high word 2^31 less the
arrivals that are pending, so that the last one carries into the phase in its top bit.
"""

from conformance.emulator.checks import copies, monitor
from conformance.emulator.memory import marks
from conformance.emulator.native import Table, bits_of, inline, lowest_bit, routine
from conformance.emulator.semantics.access import addresses_of, begin, in_each_memory
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import SHARED, MachineState
from conformance.emulator.step import Step
from conformance.emulator.values import ballot
from encoder.arch.limits import MAX_MBARRIER_COUNT, WARP
from encoder.traits import Space

_NO_COUNT, _PHASE = 2**30, 2**31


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
            later = transfer.lanes & ballot(transfer.positions[:] == position) & -2 << lane
            machine.mbarriers.complete_phase((position >> 2) + 1, later)


@routine
def _arrive_after_copies(machine: MachineState) -> None:
    _introduce(machine)
    copies.hand_over(machine)
    arrive(machine)


@executes("ARRIVES")
def arrives(step: Step) -> None:
    begin(step, addresses_of(step), 8)
    in_each_memory(
        step.machine, Space.SHARED, step.lanes, lambda: _arrive_after_copies(step.machine)
    )
