"""cp.async: each lane's copy from global to shared memory, and the waits for groups of copies."""

import numpy as np

from conformance.emulator.checks import copies
from conformance.emulator.native import inline, scratch
from conformance.emulator.roles import WRITES
from conformance.emulator.semantics.access import (
    Addresses,
    begin,
    scratch_addresses,
    wide_addresses,
)
from conformance.emulator.semantics.memory import load_from, size_of, store_to
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import WIDEST, MachineState
from conformance.emulator.step import Step
from conformance.emulator.transfers import with_origins
from conformance.emulator.values import (
    Array,
    ballot,
    either,
    in_bits,
    joined,
    spread,
    to_mask,
    undefined_bits,
)
from encoder.arch.limits import WARP
from encoder.hazards.effects import drained_by
from encoder.operands import PT
from encoder.traits import Space


@inline
def _load_in_part(machine: MachineState, lanes: int, counts: Array, size: int) -> None:
    """Each lane reads its count of bytes, so that nothing further is touched. The rest are 0."""
    transfer, start = machine.transfer, machine.transfer.offset
    transfer.bits[:] = 0
    load_from(machine, Space.GLOBAL, lanes & ballot(counts == size), size)
    in_part = lanes & ballot((counts > 0) & (counts < size))
    if in_part:
        with_origins(transfer)
        bits, origins = scratch(np.uint32, WIDEST * WARP), scratch(np.uint64, WIDEST * WARP)
        bits[:], origins[:], transfer.size = transfer.bits[:], transfer.origins[:], 1
        for byte in range(size - 1):
            chosen, at = in_part & ballot(counts > byte), byte // 4 * WARP
            transfer.offset, transfer.origins[:] = start + byte, 0
            load_from(machine, Space.GLOBAL, chosen, 1)
            found = np.where(to_mask(chosen), transfer.bits.lanes(0, WARP), 0)
            bits.put(at, bits.lanes(at, WARP) | found << 8 * (byte & 3))
            undefined = transfer.origins.lanes(0, WARP)
            undefined = in_bits(undefined, (undefined_bits(undefined) & 0xFF) << 8 * (byte & 3))
            origins.put(at, either(origins.lanes(at, WARP), undefined))
        transfer.bits[:], transfer.origins[:], transfer.size = bits[:], origins[:], size


@executes("LDGSTS")
def ldgsts(step: Step) -> None:
    size, machine, transfer = size_of(step), step.machine, step.machine.transfer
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
        load_from(machine, Space.GLOBAL, step.lanes, size)
    transfer.role = WRITES
    targets.put_in(transfer)
    store_to(machine, Space.SHARED, step.lanes, size)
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
