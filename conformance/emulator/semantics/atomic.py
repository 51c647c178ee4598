"""Atomics and fences. Colliding updates go in lane order, which is one that a GPU may take."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from conformance.emulator.checks import bulk_stores, monitor, proxies
from conformance.emulator.checks.stamps import words_of
from conformance.emulator.memory import marks
from conformance.emulator.memory.data import note_output_use
from conformance.emulator.native import Table, bits_of, inline, routine, scratch
from conformance.emulator.numerics.updates import cell_type, swap, update_of
from conformance.emulator.roles import OBSERVES
from conformance.emulator.semantics.access import (
    addresses_of,
    begin,
    finish_load,
    in_each_memory,
    require_defined_in_global,
)
from conformance.emulator.semantics.mbarrier import arrive
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import SHARED, MachineState
from conformance.emulator.step import Step
from conformance.emulator.threads.polling import note_poll
from conformance.emulator.transfers import with_origins
from conformance.emulator.values import ALL, Array, Value, either, spread, to_mask
from encoder.arch.limits import WARP
from encoder.table.atomic import WORDS


def _span(kind: str) -> int:
    return WORDS.get(kind.partition(".")[0], 1)


def _operand(words: Table, lane: int, span: int, dtype: np.dtype) -> Array:
    return np.concatenate([words.lanes(word * WARP + lane, 1) for word in range(span)]).view(dtype)


@inline
def _pass_on_origins(machine: MachineState, lane: int, size: int, operation: str) -> None:
    """The lane finds what was undefined in memory, and leaves that with what it is to add."""
    transfer, region = machine.transfer, machine.transfer.region
    for word in words_of(size):
        position, at = transfer.positions[lane] + 4 * word, word * WARP + lane
        if transfer.has_origins or region.marks[position >> 2]:
            with_origins(transfer)
            added, found = transfer.origins[at], marks.load(transfer, position, 4)
            if operation != "EXCH":
                if found & ALL == ALL and region.index > SHARED:
                    machine.undefined_values.reach_global("left in", lane, found)
                term = transfer.bits[at]
                settled = 0 if added else {"AND": ~term, "OR": term}.get(operation, 0) & ALL
                added = marks.merged(added, found) & ~settled
            marks.store(region, position, 4, added)
            transfer.origins[at] = found


@routine
def _update(machine: MachineState, *, operation: str, kind: str) -> None:
    """What each lane found takes the place of its first operand."""
    transfer, region = machine.transfer, machine.transfer.region
    dtype, span = np.dtype(cell_type(kind)), _span(kind)
    update, size = update_of(operation, kind), 4 * span
    sources = (transfer.bits, transfer.replacements) if update is swap else (transfer.bits,)
    require_defined_in_global(machine, verb="added to")
    monitor.watch(machine, size=size)
    if region.stored.address:
        note_output_use(machine, False)
    changed = 0
    for lane in bits_of(transfer.lanes):
        cell = Table(region.data + transfer.positions[lane], dtype)
        old = cell.lanes(0, size // dtype.itemsize)
        new = update(old, *[_operand(each, lane, span, dtype) for each in sources])
        cell.put(0, new)
        changed |= (old ^ new).view(np.uint32).max()
        if region.marks.address:
            _pass_on_origins(machine, lane, size, operation)
        elif transfer.has_origins:
            for word in words_of(size):
                transfer.origins[word * WARP + lane] = 0
        for word in words_of(size):
            transfer.bits[word * WARP + lane] = old.view(np.uint32)[word]
    machine.changes += changed != 0 and region.index > SHARED
    if transfer.role & OBSERVES:
        note_poll(machine)


@inline
def _update_if_possible(step: Step, refused: Table) -> None:
    """Measured: where ATOM reports that it could not add floats, ptxas falls back on a loop."""
    transfer = step.machine.transfer
    if step.instruction.traits.mbarrier:
        arrive(step.machine)
    elif step.has("RN") and transfer.region.index <= SHARED:
        refused[0] |= transfer.lanes
    else:
        _update(step.machine, operation=step.modifier("operation"), kind=step.modifier("type"))


@executes("RED", "REDG", "ATOMG", "ATOMS", "ATOM")
def atomic(step: Step) -> None:
    span = _span(step.modifier("type"))
    names = [name for name in "bc" if name in step.operands]
    # POPC.INC has no operand, and counts the threads.
    operands = [step.read(name, word) for name in names for word in range(span)] or [spread(1)]
    terms = [Value(each, step.undefined_mask) for each in operands[:span]]
    begin(step, addresses_of(step), 4 * span, terms)
    for word, bits in enumerate(operands[span:]):
        step.machine.transfer.replacements.put(word * WARP, bits)
    refused = scratch(np.int64, 1)
    refused[0] = 0
    act = partial(_update_if_possible, step, refused)
    in_each_memory(step.machine, step.instruction.traits.space, step.lanes, act)

    def write(words: Callable[[int], Value]) -> None:
        found = [*map(words, range(span))]
        if step.has("CAST"):
            swapped = reduce(np.bitwise_and, map(np.equal, (each.bits for each in found), operands))
            outcome = Value(swapped, either(*(each.undefined_mask for each in found)))
            if "d" not in step.operands:
                step.write_value("u", outcome)
                return
            found = [outcome._replace(bits=spread(swapped)), *[Value(spread(0))] * (span - 1)]
        for word, value in enumerate(found):
            step.write_value("d", value, word)
        if "u" in step.operands:
            step.write_value("u", Value(~to_mask(refused[0])))

    if "d" in step.operands or "u" in step.operands:
        finish_load(step, write)


@executes("MEMBAR")
def membar(step: Step) -> None:
    monitor.fence(step.machine, step.lanes, step.modifier("scope") in ("GPU", "SYS", "VC"))


@executes("CCTL", "CCTLL")
def cctl(step: Step) -> None:
    """The emulator has no caches to fill. To empty L1 is the end of an acquire."""
    if step.modifier("operation") == "IVALL":
        bulk_stores.finish_writes(step.machine, step.lanes)
        monitor.invalidate(step.machine, step.lanes)


@executes("FENCE")
def fence(step: Step) -> None:
    proxies.fence(step.machine, step.lanes, step.has("G"))
