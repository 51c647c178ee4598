"""Asking what a lane has learned. It only ever learns more, so most answers come from a cache."""

from conformance.emulator.checks.clocks import whole_warp
from conformance.emulator.checks.lockstep import turn_to_team
from conformance.emulator.checks.ordering import NEARBY
from conformance.emulator.native import bits_of, choose, inline, routine
from conformance.emulator.roles import MATRIX
from conformance.emulator.state import (
    KNOWN_TIMES,
    LINE_BITS,
    Block,
    KnownTime,
    MachineState,
    Region,
)
from conformance.emulator.values import ballot
from encoder.arch.limits import WARP


@inline
def _entry(machine: MachineState, clock: int, block: int, key: int) -> KnownTime:
    """It is for no lanes, if it was about something else."""
    reader = machine.block.first_stamp + machine.warp.first_thread
    mixed = key * 37 + (key >> 5) + block * 101 + clock * 7 + (reader >> 5) * 59
    known = machine.known_times.sibling(mixed & KNOWN_TIMES - 1)
    if known.reader ^ reader | known.clock ^ clock | known.block ^ block | known.key ^ key:
        known.reader, known.clock, known.block, known.key = reader, clock, block, key
        known.lanes = 0
    return known


@routine
def knows(machine: MachineState, lane: int, clock: int, block: int, key: int, time: int) -> int:
    """Whether one of the lane's clocks is past that time. Barriers and lockstep are in none."""
    known = _entry(machine, clock, block, key)
    if not (known.lanes >> lane & 1 and time < known.time):
        known.lanes = turn_to_team(machine, lane)
        machine.ordering.look_up(known.address, clock, block, key)
    return time < known.time


@inline
def note_count(machine: MachineState, lanes: int, key: int, count: int) -> None:
    """Those lanes have just learned a count of their own block's."""
    known = _entry(machine, NEARBY, machine.block.ordinal, key)
    known.lanes, known.time = lanes, count


def last_reads_bytes(shared: Region) -> int:
    return ((shared.size >> LINE_BITS) + 1) * WARP * 8


@inline
def note_reads(machine: MachineState) -> None:
    """A stamp cannot say which warps have read a stage of a pipeline, so each line does."""
    transfer, warp = machine.transfer, machine.warp.first_thread // WARP
    for lane in bits_of(transfer.lanes):
        line = transfer.positions[lane] >> LINE_BITS
        transfer.region.last_reads[line * WARP + warp] = machine.block.time + 1


@routine
def knows_readers(machine: MachineState, lane: int) -> int:
    """Whether all that its owner's warps have read of the lane's line comes before the lane."""
    region = machine.transfer.region
    owner, line = Block(region.owner), machine.transfer.positions[lane] >> LINE_BITS
    is_own, own_warp = owner.address == machine.block.address, machine.warp
    readers = ballot(
        region.last_reads.lanes(line * WARP, WARP) > choose(is_own, owner.barrier_time, 0)
    )
    needs_syncwarp = machine.checks_lanes and not machine.transfer.role & MATRIX
    if is_own and not own_warp.is_split and not needs_syncwarp:
        readers &= ~(1 << own_warp.first_thread // WARP)
    for warp in bits_of(readers):
        time = region.last_reads[line * WARP + warp] - 1
        if not knows(machine, lane, NEARBY, owner.ordinal, whole_warp(warp * WARP), time):
            return False
    return True
