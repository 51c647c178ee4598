"""Loads, stores and asynchronous copies."""

from collections.abc import Callable
from functools import partial

import numpy as np

from conformance.emulator.checks import copies
from conformance.emulator.checks.monitor import watch
from conformance.emulator.checks.stamps import words_of
from conformance.emulator.memory import data
from conformance.emulator.memory.addressing import addresses_in, regions_of
from conformance.emulator.memory.constants import read_constants
from conformance.emulator.memory.layout import LOCAL_REGION, SHARED_REGION
from conformance.emulator.native import inline, lowest_bit, routine, scratch
from conformance.emulator.roles import MBARRIER, OBSERVES, SPINS, STRONG, WRITES
from conformance.emulator.semantics.access import (
    Addresses,
    addresses_of,
    begin,
    finish_load,
    in_each_memory,
    require_defined_in_global,
    scratch_addresses,
    wide_addresses,
)
from conformance.emulator.semantics.registry import executes
from conformance.emulator.semantics.warp import transposed
from conformance.emulator.state import WIDEST, MachineState, MemoryTransfer
from conformance.emulator.step import Step
from conformance.emulator.threads.polling import note_poll
from conformance.emulator.transfers import bits_in, with_origins
from conformance.emulator.values import (
    ALL,
    LANES,
    USED,
    Array,
    UndefinedMask,
    Value,
    ballot,
    either,
    from_lanes,
    in_bits,
    joined,
    spread,
    to_mask,
    undefined_bits,
    within,
)
from encoder.arch.limits import WARP
from encoder.hazards.effects import drained_by
from encoder.operands import PT, UR, Constant
from encoder.table.memory import NARROW_BYTES
from encoder.traits import Space

_BYTES = NARROW_BYTES | {"32": 4, "64": 8, "128": 16}
Words = Callable[[int], Value]


def _size(step: Step) -> int:
    return _BYTES[step.modifier("width")]


def _widened(bits: Array, undefined: UndefinedMask, dtype: str) -> Value:
    """One with no defined bit must not then pass for a word with padding."""
    if undefined is not None and (size := np.dtype(dtype).itemsize) < 4:
        unknown = undefined_bits(undefined) & bits_in(size)
        undefined = np.where(unknown == bits_in(size), undefined | USED, undefined)
        undefined = in_bits(undefined, unknown.astype(dtype))
    return Value(bits.astype(dtype), undefined)


def _write_loaded(step: Step, words: Words) -> None:
    """A narrow value is widened to a word."""
    size, kind = _size(step), "i" if step.modifier("width").startswith("S") else "u"
    for word, (bits, undefined) in enumerate([*map(words, words_of(size))]):
        step.write_value("d", _widened(bits, undefined, f"{kind}{min(size, 4)}"), word)


@inline
def _reads_a_phase(transfer: MemoryTransfer) -> int:
    """A wait for an mbarrier compiles to a plain load, so only its address shows it."""
    position = transfer.positions[lowest_bit(transfer.lanes)]
    return transfer.region.mbarriers[position >> 2]  # type: ignore[no-any-return]


@routine
def _read(machine: MachineState, *, size: int) -> None:
    transfer, role = machine.transfer, machine.transfer.role
    if transfer.region.mbarriers.address and size == 4 and _reads_a_phase(transfer):
        transfer.role |= STRONG | OBSERVES | SPINS | MBARRIER
    watch(machine, size=size)
    data.read(machine, size=size)
    if transfer.role & (OBSERVES | SPINS):
        note_poll(machine)
    transfer.role = role


@routine
def _write(machine: MachineState, *, size: int) -> None:
    require_defined_in_global(machine, verb="stored to")
    watch(machine, size=size)
    data.write(machine, size=size)


def _load(machine: MachineState, space: Space | None, lanes: int, size: int) -> None:
    in_each_memory(machine, space, lanes, partial(_read, machine, size=size))


@executes("LDG", "LDS", "LDL", "LD")
def load(step: Step) -> None:
    begin(step, addresses_of(step), _size(step))
    _load(step.machine, step.instruction.traits.space, step.lanes, _size(step))
    finish_load(step, partial(_write_loaded, step))


@executes("STG", "STS", "STL", "ST")
def store(step: Step) -> None:
    size, machine = _size(step), step.machine
    words = [step.peek("b", word) for word in words_of(size)]
    values = [
        Value(bits.astype(f"u{min(size, 4)}"), within(undefined, bits_in(size)))
        for bits, undefined in words
    ]
    begin(step, addresses_of(step), size, values)
    space = step.instruction.traits.space
    in_each_memory(machine, space, step.lanes, partial(_write, machine, size=size))


@executes("QSPC")
def qspc(step: Step) -> None:
    wide_addresses(step).put_in(step.machine.transfer)
    regions = regions_of(addresses_in(step.machine.transfer))
    shared, local = regions == SHARED_REGION, regions == LOCAL_REGION
    step.write("u", {"S": shared, "L": local, "G": ~(shared | local)}[step.modifier("space")])
    step.write_unmodelled("d")


@executes("LDSM")
def ldsm(step: Step) -> None:
    """Lanes 8i to 8i + 7 give the 16-byte rows of matrix i; other lanes' addresses go unused."""
    count = int(step.modifier("count"))
    step.require_whole_warp()
    running, step.lanes = step.lanes, 2 ** (8 * count) - 1
    begin(step, addresses_of(step), 16)
    _load(step.machine, Space.SHARED, step.lanes, 16)
    step.lanes = running

    def write(words: Words) -> None:
        bits, undefined = zip(*map(words, range(WIDEST)), strict=True)
        rows = Value(
            np.concatenate(bits), None if undefined[0] is None else np.concatenate(undefined)
        )
        for matrix in range(count):
            value = from_lanes(rows, (LANES & 3) * WARP + 8 * matrix + (LANES >> 2))
            step.write_value("d", transposed(value) if step.has("MT88") else value, matrix)

    finish_load(step, write)


@inline
def _load_in_part(machine: MachineState, lanes: int, counts: Array, size: int) -> None:
    """Each lane reads its count of bytes, so that nothing further is touched. The rest are 0."""
    transfer, start = machine.transfer, machine.transfer.offset
    transfer.bits[:] = 0
    _load(machine, Space.GLOBAL, lanes & ballot(counts == size), size)
    in_part = lanes & ballot((counts > 0) & (counts < size))
    if in_part:
        with_origins(transfer)
        bits, origins = scratch(np.uint32, WIDEST * WARP), scratch(np.uint64, WIDEST * WARP)
        bits[:], origins[:], transfer.size = transfer.bits[:], transfer.origins[:], 1
        for byte in range(size - 1):
            chosen, at = in_part & ballot(counts > byte), byte // 4 * WARP
            transfer.offset, transfer.origins[:] = start + byte, 0
            _load(machine, Space.GLOBAL, chosen, 1)
            found = np.where(to_mask(chosen), transfer.bits.lanes(0, WARP), 0)
            bits.put(at, bits.lanes(at, WARP) | found << 8 * (byte & 3))
            undefined = transfer.origins.lanes(0, WARP)
            undefined = in_bits(undefined, (undefined_bits(undefined) & 0xFF) << 8 * (byte & 3))
            origins.put(at, either(origins.lanes(at, WARP), undefined))
        transfer.bits[:], transfer.origins[:], transfer.size = bits[:], origins[:], size


@executes("LDGSTS")
def ldgsts(step: Step) -> None:
    size, machine, transfer = _size(step), step.machine, step.machine.transfer
    sources, targets = wide_addresses(step), scratch_addresses(step, "target", Space.SHARED)
    if step.has("ZFILL") or step.operands.get("p", PT) != PT:
        whole = joined(sources.low, sources.high).view(np.int64) + sources.offset
        unread = whole & size - 1 if step.has("ZFILL") else spread(0, np.int64)
        counts = np.where(step.read("p"), size - unread, 0)
        step.require_defined(step.undefined_mask, "whether this thread copies")
        begin(step, Addresses(whole - unread, whole - unread >> 32, 0), size)
        _load_in_part(machine, step.lanes, counts, size)
    else:
        begin(step, sources, size)
        _load(machine, Space.GLOBAL, step.lanes, size)
    transfer.role = WRITES
    targets.put_in(transfer)
    in_each_memory(machine, Space.SHARED, step.lanes, partial(_write, machine, size=size))
    copies.issue(machine)


@executes("LDGDEPBAR")
def ldgdepbar(step: Step) -> None:
    if (board := step.instruction.control.write) is not None:
        copies.commit(step.machine, board, step.lanes)


@executes("DEPBAR")
def depbar(step: Step) -> None:
    for board, groups_left in drained_by(step.instruction):
        copies.wait(step.machine, board, groups_left, step.lanes)
    copies.wait_for_handed(step.machine, step.lanes)


@executes("LDC", "ULDC", "LDCU")
def ldc(step: Step) -> None:
    if not isinstance(step.operands["a"], Constant):  # Its address is fixed, so it is in the pool.
        _write_loaded(step, partial(step.peek, "a"))
        return
    base, undefined = step.register(step.row("a"))
    step.require_defined(undefined, "a constant address")
    begin(step, Addresses.short(base, step.field("a", 1)), _size(step))
    lanes = ALL if isinstance(step.operands["d"], UR) else step.lanes
    read_constants(step.machine, step.field("a", 2), lanes, size=_size(step))
    finish_load(step, partial(_write_loaded, step))
