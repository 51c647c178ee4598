"""mbarriers before SM90. The top bit of one is its phase, into which the last arrival carries.

Measured on ptxas's code: the low word holds 2^30 less the count, and the high word 2^31 less the
arrivals that are pending. To set one up is a plain store, and to wait for it a plain load.
"""

from conformance.emulator.checks import monitor
from conformance.emulator.memory import marks
from conformance.emulator.native import Table, bits_of, inline, lowest_bit, routine
from conformance.emulator.state import SHARED, MachineState, MemoryTransfer
from conformance.emulator.values import ballot
from encoder.arch.limits import MAX_MBARRIER_COUNT, WARP

_NO_COUNT, _PHASE = 2**30, 2**31


def counts_in(low: int, high: int) -> tuple[int, int]:
    """The arrivals that each phase takes, and those that are pending."""
    return _NO_COUNT - low, _PHASE - high % _PHASE


@inline
def introduce(machine: MachineState) -> None:
    transfer, region = machine.transfer, machine.transfer.region
    if region.index != SHARED:
        reason = "an mbarrier must lie in shared memory"
        machine.faults.stop("barrier", reason, lowest_bit(transfer.lanes))
    for lane in bits_of(transfer.lanes):
        word = (transfer.positions[lane] >> 2) + 1
        if not (region.mbarriers.address and region.mbarriers[word]):
            machine.host.add_mbarrier(word)


def beside(transfer: MemoryTransfer, lane: int) -> int:
    """The lanes that are at the same mbarrier as this one."""
    return transfer.lanes & ballot(transfer.positions[:] == transfer.positions[lane])


@routine
def arrive(machine: MachineState) -> None:
    """For the transfer under way, whose words become those that each lane found."""
    transfer, region = machine.transfer, machine.transfer.region
    introduce(machine)
    monitor.watch(machine, size=8)
    for lane in bits_of(transfer.lanes):
        position = transfer.positions[lane]
        cell = Table(region.data + position, "u4")
        transfer.bits[lane], transfer.bits[WARP + lane] = low, high = cell[0], cell[1]
        undefined = max(marks.load(transfer, position, 4), marks.load(transfer, position + 4, 4))
        count, pending = counts_in(low, high)
        if undefined or not 0 <= count <= MAX_MBARRIER_COUNT or pending > 2 * MAX_MBARRIER_COUNT:
            machine.flow_faults.bad_mbarrier(lane, count, undefined)
        cell[1] = high + 1
        if pending == 1:
            cell[1] = high + 1 + _PHASE - count
            machine.mbarriers.complete_phase(
                (position >> 2) + 1, beside(transfer, lane) & -2 << lane
            )
