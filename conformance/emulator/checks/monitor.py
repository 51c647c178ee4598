"""The dynamic checks, as the rest of the emulator calls them."""

from conformance.emulator.checks import stamps
from conformance.emulator.checks.lessons import PAGE_BITS, WATCHED, copy_page
from conformance.emulator.checks.lockstep import tick
from conformance.emulator.checks.stamps import colliding, record, unordered
from conformance.emulator.native import bits_of, inline, routine
from conformance.emulator.roles import (
    LANDS,
    NARROW,
    OBSERVES,
    PAYLOAD,
    PLANE,
    SPINS,
    STRONG,
    WRITES,
)
from conformance.emulator.state import LOCAL, SHARED, Machine, Region
from encoder.arch.limits import WARP


@inline
def _save_page(region: Region, position: int) -> None:
    page = position >> PAGE_BITS
    if not region.saved_pages[page]:
        region.saved_pages[page] = True
        copy_page(region, page, region.backup, region.data)


@routine
def _before_global_write(machine: Machine) -> None:
    """Keeps what it will overwrite, in case the launch has to run again."""
    transfer = machine.transfer
    region = transfer.region
    if not region.backup:
        if region.was_read:
            machine.races.track(region.index)
        machine.allocator.add_backup(region.address)
        region.is_tracked = True
    for lane in bits_of(1 | 1 << WARP - 1 if transfer.is_contiguous else transfer.lanes):
        _save_page(region, transfer.positions[lane])


@routine
def _follow_up(machine: Machine, suspects: int, flags: int) -> None:
    """Hands watched words to the exact check, and asks for the others in doubt to be watched."""
    transfer, exact = machine.transfer, 0
    watched, unwatched = transfer.region.watched, transfer.lanes
    if watched.address:
        unwatched = 0
        for lane in bits_of(transfer.lanes):
            for word in range((transfer.size + 3) // 4):
                state = watched[(transfer.positions[lane] >> 2) + word]
                exact |= (state == WATCHED) << lane
                unwatched |= (state == 0) << lane
    if flags & unwatched:
        machine.races.watch(flags & unwatched, True)
    if suspects & unwatched and not machine.is_blind:
        machine.races.watch(suspects & unwatched, False)
    if exact and not machine.is_blind:
        machine.races.access(exact)


@routine
def watch(machine: Machine, *, size: int) -> None:
    """Before the transfer moves its data. Nothing can race on a stack."""
    block, transfer = machine.block, machine.transfer
    region, role = transfer.region, transfer.role
    if not machine.checks or region.index == LOCAL:
        return
    if role & WRITES and region.index != SHARED:
        _before_global_write(machine)
    if not region.is_tracked:
        region.was_read = True
        return
    transfer.copy_in_flight = transfer.cleared = 0
    region.has_narrow |= role & NARROW if region.index != SHARED else 0

    epoch, suspects, flags = block.barrier_stamp, 0, 0
    for plane in range(PLANE + 1):
        if region.planes[plane] and (plane | role) & WRITES:
            if not plane & role & STRONG:
                suspects |= unordered(machine, plane, stamps.BYTES, epoch, size=size)
            elif region.has_narrow:
                scopes = stamps.BYTES if role & NARROW else stamps.NARROW
                next_block = block.first_stamp + (1 << machine.block_shift)
                suspects |= unordered(machine, plane, scopes, next_block, size=size)
    if role & OBSERVES:
        marks = stamps.BYTES if role & SPINS or machine.is_curious else stamps.RELEASED
        flags = suspects | unordered(machine, STRONG | WRITES, marks, epoch, size=size)
    if role & PAYLOAD and block.has_views:
        suspects |= unordered(machine, STRONG | WRITES, stamps.BYTES, epoch, size=size)

    if role & PLANE != WRITES:
        record(machine, size=size, replaces=False)
    elif record(machine, size=size, replaces=True) and not role & LANDS:
        suspects |= colliding(machine)
    if suspects | flags | region.watched.address:
        _follow_up(machine, suspects, flags)
    if transfer.copy_in_flight:
        machine.faults.copy_in_flight()
    if role & WRITES:
        tick(block)


@inline
def fence(machine: Machine, lanes: int, is_wide: bool) -> None:
    if machine.checks:
        machine.block.has_views = machine.block.has_fenced = True
        tick(machine.block)
        machine.ordering.fence(lanes, is_wide)


@inline
def invalidate(machine: Machine, lanes: int) -> None:
    """The lanes' later loads find nothing old in L1."""
    if machine.block.has_views:
        machine.ordering.acquire(lanes)


@inline
def pass_barrier(machine: Machine) -> None:
    block = machine.block
    block.barriers_passed += 1
    block.barrier_time = tick(block)
    block.barrier_stamp = stamps.stamp_at(machine, block, block.barrier_time)
    if block.has_views:
        machine.ordering.barrier()
