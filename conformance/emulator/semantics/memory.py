"""Loads, stores and asynchronous copies."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from conformance.emulator.addressing import (
    Place,
    places,
    regions_of,
    scratch_place,
    wide_addresses,
    wide_places,
)
from conformance.emulator.history import Kind
from conformance.emulator.launch_memory import BANK_WORDS, LOCAL_REGION, SHARED_REGION
from conformance.emulator.memory import Access, GlobalBuffer, Memory, Scratch
from conformance.emulator.semantics.registry import executes
from conformance.emulator.semantics.warp import transposed
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either, only_where, settled
from encoder.arch.limits import WARP
from encoder.hazards.effects import drained_by
from encoder.operands import PT
from encoder.table.memory import NARROW_BYTES

_BYTES = NARROW_BYTES | {"32": 4, "64": 8, "128": 16}


def _size(step: Step) -> int:
    return _BYTES[step.modifier("width")]


def _widened(step: Step, bits: Array) -> Array:
    """A narrow value as a word."""
    signed = step.modifier("width").startswith("S")
    return (bits.view(f"i{bits.itemsize}") if signed else bits).astype(np.uint32, copy=False)


def watch(step: Step, place: Place, kind: Kind, values: Sequence[Array] = ()) -> None:
    if monitor := step.batch.monitor:
        monitor.access(place[0], kind, place[1], step.at, values)


def gathered(step: Step, parts: Sequence[tuple[Array, Value]]) -> Value:
    """One value for the batch, from those of the lanes that reached each memory."""
    bits = [step.placed(lanes, value.bits) for lanes, value in parts]
    masks = [
        step.placed(lanes, value.undefined_mask)
        for lanes, value in parts
        if value.undefined_mask is not None
    ]
    return Value(reduce(np.bitwise_or, bits), reduce(either, masks, None))


def _traced(step: Step, memory: Memory, value: Value) -> Value:
    """An undefined value remembers the load that first met it."""
    if value.undefined_mask is None or not isinstance(memory, Scratch):
        return value
    launch = step.batch.launch
    origin = f"{launch.origins.describe(memory.unwritten)}, read at {launch.describe(step.at)}"
    fresh = np.int32(launch.origins.number(origin))
    return Value(
        value.bits, np.where(value.undefined_mask == memory.unwritten, fresh, value.undefined_mask)
    )


def _load(step: Step, sources: Sequence[Place]) -> list[Value]:
    volatile = step.has("STRONG")
    words = []
    for memory, access in sources:
        watch(step, (memory, access), "poll" if volatile else "read")
        words.append([(access.lanes, _traced(step, memory, each)) for each in memory.load(access)])
    if volatile and step.batch.monitor:
        step.batch.monitor.ordering.poll(step.lanes)
    return [gathered(step, parts) for parts in zip(*words, strict=True)]


def require_defined_in_global(step: Step, place: Place, value: Value, verb: str) -> None:
    """Shared and local memory can hold an undefined value, and the caller's buffers cannot."""
    memory, access = place
    if value.undefined_mask is not None and isinstance(memory, GlobalBuffer):
        undefined = step.placed(access.lanes, value.undefined_mask[access.lanes])
        step.require_defined(settled(undefined), f"the value {verb} {memory.name}", memory.name)


def _of_lanes(value: Value, lanes: Array) -> Value:
    if len(lanes) == len(value.bits):
        return value
    return Value(
        value.bits[lanes], None if value.undefined_mask is None else value.undefined_mask[lanes]
    )


def _store(step: Step, place: Place, values: Sequence[Value]) -> None:
    memory, access = place
    for value in values:
        require_defined_in_global(step, place, value, "stored to")
    kind: Kind = "atomic" if step.has("STRONG") else "write"
    watch(step, place, kind, [value.bits for value in values])
    memory.store(access, [_of_lanes(value, access.lanes) for value in values])


@executes("LDG", "LDS", "LDL", "LD")
def load(step: Step) -> None:
    for word, (bits, undefined) in enumerate(_load(step, places(step, _size(step), writes=False))):
        step.write_value("d", Value(_widened(step, bits), undefined), word)


@executes("STG", "STS", "STL", "ST")
def store(step: Step) -> None:
    size = _size(step)
    words = (step.peek("b", word) for word in range(-(-size // 4)))
    values = [
        Value(step.spread(bits).astype(f"u{min(size, 4)}", copy=False), undefined)
        for bits, undefined in words
    ]
    for place in places(step, size, writes=True):
        _store(step, place, values)


@executes("QSPC")
def qspc(step: Step) -> None:
    regions = step.placed(step.lanes, regions_of(wide_addresses(step)))
    shared, local = regions == SHARED_REGION, regions == LOCAL_REGION
    step.write("u", {"S": shared, "L": local, "G": ~(shared | local)}[step.modifier("space")])
    step.write_value("d", step.unmodelled("d"))


@executes("LDSM")
def ldsm(step: Step) -> None:
    """Lanes 8i to 8i + 7 give the 16-byte rows of matrix i; other lanes' addresses go unused."""
    count = int(step.modifier("count"))
    step.require_whole_warps()
    running, lanes = step.mask, step.lanes
    giving = step.batch.lanes & WARP - 1 < 8 * count
    step.mask = running if count == 4 else giving if running is None else giving & running
    ((shared, access),) = places(step, 16, writes=False)
    watch(step, (shared, access), "read")
    step.mask = running

    rows = access.cells.reshape(-1, count, 8)
    for matrix in range(count):
        cells = np.repeat(rows[:, matrix], 4) + (step.batch.lanes[: len(lanes)] & 3)
        (loaded,) = shared.load(Access(lanes, cells, 1))
        value = gathered(step, [(lanes, _traced(step, shared, loaded))])
        step.write_value("d", transposed(value) if step.has("MT88") else value, matrix)


def _copied_bytes(step: Step, size: int) -> Array:
    """What each thread of an LDGSTS copies, where some read less than all and fill in zeros."""
    lanes, addresses = step.lanes, wide_addresses(step)
    unread = addresses % size if step.has("ZFILL") else np.zeros_like(addresses)
    counts = np.where(step.pick(step.read("p")), size - unread, 0)
    step.require_defined(step.undefined_mask, "whether this thread copies")
    copied = np.zeros((step.batch.size, size), np.uint8)
    # Whole copies go at once, and the rest byte by byte, so that nothing further is touched.
    reads = [
        (counts == size, 0, size),
        *(((counts > at) & (counts < size), at, 1) for at in range(size - 1)),
    ]
    for chosen, start, length in reads:
        if chosen.any():
            sources = wide_places(
                step, lanes[chosen], (addresses - unread)[chosen] + start, length, writes=False
            )
            words = np.stack([value.bits for value in _load(step, sources)], axis=1)
            copied[:, start : start + length] |= words.view(np.uint8)
    return copied.view(np.uint32).T


@executes("LDGSTS")
def ldgsts(step: Step) -> None:
    size = _size(step)
    if step.has("ZFILL") or step.operands.get("p", PT) != PT:
        values = [Value(bits) for bits in _copied_bytes(step, size)]
    else:
        values = _load(step, places(step, size, writes=False))
    place = scratch_place(step, step.batch.shared, "target", size)
    _store(step, place, values)
    if monitor := step.batch.monitor:
        monitor.copies.issue(step.at, place[1])


@executes("LDGDEPBAR")
def ldgdepbar(step: Step) -> None:
    board = step.instruction.control.write
    if (monitor := step.batch.monitor) and board is not None:
        monitor.copies.commit(board, step.running)


@executes("DEPBAR")
def depbar(step: Step) -> None:
    if monitor := step.batch.monitor:
        for board, groups_left in drained_by(step.instruction):
            monitor.wait_for_copies(board, groups_left, step.running)


@executes("LDC", "ULDC", "LDCU")
def ldc(step: Step) -> None:
    constant, size = step.operands["a"], _size(step)
    base, bank = step.register(constant.base), step.batch.launch.memory.bank(constant.bank)
    step.require_defined(base.undefined_mask, "a constant address")
    offsets = base.bits.view(np.int32).astype(np.intp) + constant.offset
    if (misaligned := step.pick(offsets % size != 0)).any():
        reason = f"a constant address is not a multiple of {size}"
        raise step.fault("misaligned", reason, step.lanes[np.argmax(misaligned)])
    grain = min(size, 4)
    for word in range(size // grain):
        words = offsets // 4 + word
        unset = (words < 0) | (words >= BANK_WORDS) | ~bank.is_set.take(words, mode="clip")
        bits = bank.words.view(f"u{grain}").take(offsets // grain + word, mode="clip")
        undefined = base.undefined_mask
        if unset.any():
            garbage = step.batch.unset_constant(constant)
            bits = np.where(unset, garbage.bits.astype(bits.dtype), bits)
            undefined = either(undefined, only_where(unset, garbage.undefined_mask))
        step.write_value("d", Value(_widened(step, bits), undefined), word)
