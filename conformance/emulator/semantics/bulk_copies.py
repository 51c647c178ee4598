"""Bulk copies, of a run of bytes or of a box of a tensor, and the stores that tell an mbarrier.

A bulk copy runs once for a warp, and counts as its first active lane's.
"""

from collections.abc import Callable

import numpy as np

from conformance.emulator.checks import bulk_stores, stamps
from conformance.emulator.checks.in_flight import hold
from conformance.emulator.checks.lifetimes import outlive_ticket
from conformance.emulator.memory import boxes, marks, pieces
from conformance.emulator.memory.addressing import reach_into
from conformance.emulator.memory.layout import RANK_AT
from conformance.emulator.native import Table, bits_of, inline, lowest_bit, routine, scratch
from conformance.emulator.numerics.rounding import TF32, rounded
from conformance.emulator.roles import ASYNC, ATOMIC, LANDS, MATRIX, STRONG, WRITES
from conformance.emulator.semantics.access import UNIFORM, Addresses, begin, scratch_addresses
from conformance.emulator.semantics.memory import load_from, store_to
from conformance.emulator.semantics.registry import executes
from conformance.emulator.semantics.syncs import count_bytes
from conformance.emulator.state import SHARED, WIDEST, Block, MachineState, Region
from conformance.emulator.step import Step
from conformance.emulator.values import Value, either, spread
from conformance.tensor_maps import MAP_ALIGNMENT, PIECE, USED_BYTES
from encoder.arch.limits import WARP
from encoder.traits import Bulk, Space

_READS = ASYNC | MATRIX
_BOX_ALIGNMENT = 128
_IN_BLOCK = (1 << RANK_AT) - 1


def _role_of(operation: str) -> int:
    return _READS | WRITES | LANDS | (STRONG | ATOMIC if operation else 0)


def _uniform_words(step: Step, name: str) -> list[int]:
    """Of an address in brackets, or of a plain uniform register."""
    part = 0 if name == "c" else UNIFORM
    words = [step.register(step.row(name, word, part)) for word in step.words_in(name)]
    undefined = either(step.undefined_guard, *(each.undefined_mask for each in words))
    step.require_defined(undefined, "an operand of this copy")
    return [each.bits[0] for each in words]


def _wide(low: int, high: int) -> int:
    return high << 32 | low


@inline
def _arrive_in(
    machine: MachineState, lane: int, rank: int, mbarrier: int, size: int, update: tuple[str, str]
) -> None:
    """The staging area goes to the machine's target, which is listed, in that block."""
    region = Region(reach_into(machine, rank, 1 << lane))
    pieces.locate(machine, machine.target, region, lane)
    pieces.deliver(machine, lane, operation=update[0], kind=update[1])
    count_bytes(machine, lane, rank << RANK_AT | mbarrier & _IN_BLOCK, size)
    if machine.checks and not machine.is_blind and machine.transfer.lanes:
        hold(machine, machine.target)
        hold(machine, machine.source)
        outlive_ticket(machine, Block(region.owner), lane, "writes")
        if machine.source.region.address and machine.source.region.index == SHARED:
            outlive_ticket(machine, machine.block, lane, "reads")


@inline
def _ranks(machine: MachineState, lane: int, target: int, mbarrier: int, multicast: int) -> int:
    """The blocks that a copy goes to. `multicast` is its mask, or -1."""
    if multicast >= 0:
        if not multicast or multicast >> machine.cluster_size:
            machine.async_faults.bad_multicast(lane, multicast)
        return multicast
    if (target ^ mbarrier) >> RANK_AT:
        machine.async_faults.mbarrier_elsewhere(lane, target >> RANK_AT, mbarrier >> RANK_AT)
    if target >> RANK_AT >= machine.cluster_size:
        machine.async_faults.no_such_block(lane, target >> RANK_AT)
    return 1 << (target >> RANK_AT)


@inline
def _send_run(
    machine: MachineState,
    lane: int,
    places: tuple[int, int, int],
    size: int,
    update: tuple[str, str],
) -> None:
    """`places` are the target, its mbarrier and the mask of blocks."""
    target, mbarrier, multicast = places
    pieces.fetch(machine, lane, 0)
    for rank in bits_of(_ranks(machine, lane, target, mbarrier, multicast)):
        start = rank << RANK_AT | target & _IN_BLOCK
        pieces.start_run(machine, machine.target, _role_of(update[0]), start, size, lane)
        _arrive_in(machine, lane, rank, mbarrier, size, update)


@routine
def load_run(
    machine: MachineState,
    lane: int,
    target: int,
    mbarrier: int,
    multicast: int,
    source: int,
    size: int,
) -> None:
    pieces.start_run(machine, machine.source, _READS, source, size, lane)
    pieces.locate_in_global(machine, machine.source, source, lane)
    _send_run(machine, lane, (target, mbarrier, multicast), size, ("", ""))


@routine
def send_run(
    machine: MachineState,
    lane: int,
    target: int,
    mbarrier: int,
    source: int,
    size: int,
    *,
    operation: str,
    kind: str,
) -> None:
    """From the block's own shared memory to that of any block of its cluster."""
    pieces.start_run(machine, machine.source, _READS, source, size, lane)
    pieces.locate(machine, machine.source, machine.block.shared, lane)
    _send_run(machine, lane, (target, mbarrier, -1), size, (operation, kind))


@routine
def _store_run(
    machine: MachineState,
    lane: int,
    target: int,
    source: int,
    size: int,
    mask: int,
    *,
    operation: str,
    kind: str,
) -> None:
    pieces.start_run(machine, machine.source, _READS, source, size, lane)
    pieces.start_run(machine, machine.target, _role_of(operation), target, size, lane)
    for at in range(machine.target.count):
        machine.source.masks[at] = machine.target.masks[at] = mask
    _fetch_own(machine, lane)
    pieces.locate_in_global(machine, machine.target, target, lane)
    pieces.deliver(machine, lane, operation=operation, kind=kind)
    bulk_stores.issue(machine, lane)


def _fetch_own(machine: MachineState, lane: int) -> None:
    pieces.locate(machine, machine.source, machine.block.shared, lane)
    pieces.fetch(machine, lane, 0)


@executes("UBLKCP", "UBLKRED")
def copy_run(step: Step) -> None:
    machine, lane, way = step.machine, lowest_bit(step.lanes), step.instruction.traits.bulk
    target, source, (c,) = (_uniform_words(step, name) for name in ("target", "address", "c"))
    size, high = PIECE * (c & 0xFFFF), c >> 16
    update = {"operation": step.modifier("operation", ""), "kind": step.modifier("type", "")}
    if way is Bulk.LOAD:
        load_run(
            machine,
            lane,
            target[0],
            target[1],
            high if step.has("MULTICAST") else -1,
            _wide(*source),
            size,
        )
    elif way is Bulk.ACROSS:
        send_run(machine, lane, target[0], target[1], source[0], size, **update)
    else:
        mask = high if step.has("DST_G_BYTE_MASK") else 0xFFFF
        _store_run(machine, lane, _wide(*target), source[0], size, mask, **update)


@routine
def read_map(machine: MachineState, lane: int, address: int, rank: int) -> None:
    """Fills in the machine's box, but for its corner."""
    transfer, copy, was_written = machine.transfer, scratch(np.uint32, USED_BYTES // 4), 0
    if address % MAP_ALIGNMENT:
        machine.async_faults.misaligned(
            lane, "the address of this tensor map", address, MAP_ALIGNMENT
        )
    transfer.at, transfer.role, transfer.size = machine.operation.index, MATRIX, PIECE
    for offset in range(0, USED_BYTES, PIECE):
        transfer.has_origins = False
        Addresses(spread(address), spread(address >> 32), offset).put_in(transfer)
        load_from(machine, Space.GLOBAL, 1 << lane, PIECE)
        was_written |= transfer.lanes and stamps.written(machine)
        for word in range(WIDEST):
            copy[offset // 4 + word] = transfer.bits[word * WARP + lane]
            if transfer.has_origins and transfer.origins[word * WARP + lane]:
                undefined = transfer.origins[word * WARP + lane]
                machine.undefined_values.used("this tensor map", "", lane, undefined)
    machine.tensor_maps.describe(lane, address, copy.address, was_written, rank)


@inline
def _require_aligned_box(machine: MachineState, lane: int, start: int) -> None:
    box = machine.box
    if start % _BOX_ALIGNMENT:
        machine.async_faults.misaligned(
            lane, "the shared address of this box", start, _BOX_ALIGNMENT
        )
    if box.corner[0] * box.element_bytes & PIECE - 1:
        what = "the first byte of this box in its row of the tensor"
        machine.async_faults.misaligned(lane, what, box.corner[0] * box.element_bytes, PIECE)


@routine
def _round_to_tf32(machine: MachineState) -> None:
    for at in range(machine.source.count):
        numbers = Table(machine.staging.data + at * PIECE, np.float32, PIECE // 4)
        if machine.source.masks[at]:
            numbers[:] = np.where(np.isnan(numbers[:]), numbers[:], rounded(numbers[:], TF32))


@routine
def load_box(machine: MachineState, lane: int, target: int, mbarrier: int, multicast: int) -> None:
    """All of the box counts on the mbarrier, with what was out of bounds."""
    box = machine.box
    _require_aligned_box(machine, lane, target)
    boxes.list_in_global(machine, machine.source, _READS, lane)
    pieces.fetch(machine, lane, box.fill)
    if box.is_tf32:
        _round_to_tf32(machine)
    for rank in bits_of(_ranks(machine, lane, target, mbarrier, multicast)):
        start = rank << RANK_AT | target & _IN_BLOCK
        boxes.list_in_shared(machine, machine.target, _role_of(""), start, lane)
        _arrive_in(machine, lane, rank, mbarrier, box.rows * box.row_bytes, ("", ""))


@routine
def _store_box(machine: MachineState, lane: int, source: int, *, operation: str) -> None:
    _require_aligned_box(machine, lane, source)
    for axis in range(machine.box.rank):
        if machine.box.corner[axis] < 0:
            reason = "a tensor store or reduction may not start at a negative coordinate"
            machine.faults.stop("tensor-map", reason, lane)
    boxes.list_in_global(machine, machine.target, _role_of(operation), lane)
    boxes.list_in_shared(machine, machine.source, _READS, source, lane)
    for at in range(machine.target.count):
        machine.source.masks[at] = machine.target.masks[at]
    _fetch_own(machine, lane)
    if operation:
        machine.tensor_maps.reduce(lane, operation)
    else:
        pieces.deliver(machine, lane, operation="", kind="")
    bulk_stores.issue(machine, lane)


def set_corner(machine: MachineState, axis: int, word: int) -> None:
    machine.box.corner[axis] = (word ^ 2**31) - 2**31


@executes("UTMALDG", "UTMASTG", "UTMAREDG")
def copy_box(step: Step) -> None:
    machine, lane = step.machine, lowest_bit(step.lanes)
    if (mode := step.modifier("mode")) != "TILE":
        machine.faults.stop("unsupported", f"a tensor copy in {mode} mode is not emulated", lane)
        return
    box, rank = _uniform_words(step, "box"), int(step.modifier("dimensions")[0])
    multicast = _uniform_words(step, "c")[0] >> 16 if step.has("MULTICAST") else -1
    read_map(machine, lane, _wide(*_uniform_words(step, "map")), rank)
    for axis, word in enumerate(box[-rank:]):
        set_corner(machine, axis, word)
    if step.instruction.traits.bulk is Bulk.LOAD:
        load_box(machine, lane, box[0], box[1], multicast)
    else:
        _store_box(machine, lane, box[0], operation=step.modifier("operation", ""))


@executes("UTMACMDFLUSH")
def commit(step: Step) -> None:
    step.require_known_lanes()
    bulk_stores.commit(step.machine, step.instruction.control.read)


@executes("UTMACCTL")
def control_cache(step: Step) -> None:
    if step.modifier("operation") == "IV":
        step.machine.tensor_maps.acquire(_wide(*_uniform_words(step, "map")))


@executes("UBLKPF", "UTMAPF")
def prefetch(step: Step) -> None:
    """The emulator has no L2."""


@routine
def _store_counted(
    machine: MachineState,
    lane: int,
    target: int,
    mbarrier: int,
    size: int,
    *,
    operation: str,
    kind: str,
) -> None:
    """For one lane, whose words are at the start of the staging area."""
    if target & size - 1:
        machine.async_faults.misaligned(lane, "the address of this store", target, size)
    machine.source.region = 0
    machine.target.places[0] = target & -PIECE
    machine.target.masks[0] = (1 << size) - 1 << target % PIECE
    rank = lowest_bit(_ranks(machine, lane, target, mbarrier, -1))
    _arrive_in(machine, lane, rank, mbarrier, size, (operation, kind))


@inline
def _for_each_lane(lanes: int, act: Callable[[int], None]) -> None:
    for lane in bits_of(lanes):
        act(lane)


@executes("STAS", "REDAS")
def store_counted(step: Step) -> None:
    def store(lane: int) -> None:
        pieces.start(machine, machine.target, _role_of(update["operation"]), 1, lane)
        machine.marked_pieces = machine.marked_pieces | 1
        for word, (bits, undefined) in enumerate(words):
            place = target.bits[lane] + 4 * word & PIECE - 1 & -4
            Table(machine.staging.data + place, np.uint32)[0] = bits[lane]
            marks.store(machine.staging, place, 4, 0 if undefined is None else undefined[lane])
        _store_counted(
            machine, lane, target.bits[lane], mbarrier.bits[lane], 4 * len(words), **update
        )

    machine, words = step.machine, [step.peek("b", word) for word in step.words_in("b")]
    target, mbarrier = (step.register(step.row("address", word)) for word in (0, 1))
    undefined = either(step.undefined_guard, target.undefined_mask, mbarrier.undefined_mask)
    step.require_defined(undefined, "an address of this store")
    update = {"operation": step.modifier("operation", ""), "kind": step.modifier("type", "")}
    _for_each_lane(step.lanes, store)


@inline
def _clear(machine: MachineState, lanes: int, size: int) -> None:
    transfer = machine.transfer
    for _ in range(0, size, 8):
        store_to(machine, Space.SHARED, lanes & -lanes, 8)
        if not transfer.lanes:
            return
        transfer.offset += 8


@executes("UMEMSETS")
def clear(step: Step) -> None:
    """st.bulk, as so many ordinary stores."""
    (count,) = _uniform_words(step, "c")
    begin(step, scratch_addresses(step, "target", Space.SHARED), 8, [Value(spread(0))] * 2)
    _clear(step.machine, step.lanes, 8 * count)
