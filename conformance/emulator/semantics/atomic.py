"""Atomics and fences. Colliding updates go in lane order, which is one that a GPU may take."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from conformance.emulator.checks import monitor
from conformance.emulator.checks.stamps import words_of
from conformance.emulator.memory import marks
from conformance.emulator.memory.data import note_output_use
from conformance.emulator.native import Table, bits_of, inline, routine, scratch
from conformance.emulator.numerics.arithmetic import extremum, result_bits, with_nan_of
from conformance.emulator.numerics.rounding import (
    BF16,
    F16,
    FloatFormat,
    half_bits,
    half_values,
    rounded,
)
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
from reference_kernels.model.subnormals import flush

Update = Callable[..., Array]
"""From what memory holds, and a thread's operands, to what it holds next."""

_TYPES = {"S32": np.int32, "S64": np.int64, **dict.fromkeys(("64", "128", "F64.RN"), np.uint64)}


def _span(kind: str) -> int:
    return WORDS.get(kind.partition(".")[0], 1)


def _add_singles(old: Array, term: Array) -> Array:
    return result_bits(flush(flush(old.view(np.float32)) + flush(term.view(np.float32))))


def _on_halves(operation: str, half: FloatFormat, old: Array, term: Array) -> Array:
    def updated(shift: int) -> Array:
        a, b = half_values(old >> shift, half), half_values(term >> shift, half)
        if operation == "ADD":
            return half_bits(rounded(a.astype(np.float64) + b, half), half)
        return half_bits(extremum(a, b, operation == "MIN", nan_wins=False), half)

    return updated(16) << 16 | updated(0)


def _add_doubles(*terms: Array) -> Array:
    old, term = (each.view(np.float64) for each in terms)
    return with_nan_of(old + term, old, term).view(np.uint64)


def _swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where((old ^ expected).max() == 0, new, old)


_ON_INTEGERS: dict[str, Update] = {
    "ADD": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "EXCH": lambda _, new: new,
    "POPC.INC": np.add,
    "INC": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "DEC": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "CAS": _swap,
    "CAST": _swap,
    "CAST.SPIN": _swap,
}


def _update_of(operation: str, kind: str) -> Update:
    """A vector is updated element by element."""
    if kind.startswith(("F16", "BF16")):
        return partial(_on_halves, operation, BF16 if kind.startswith("B") else F16)
    if kind.startswith("F"):
        return _add_doubles if kind.startswith("F64") else _add_singles
    return _ON_INTEGERS[operation]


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
    dtype, span = np.dtype(_TYPES.get(kind, np.uint32)), _span(kind)
    update, size = _update_of(operation, kind), 4 * span
    sources = (transfer.bits, transfer.replacements) if update is _swap else (transfer.bits,)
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
        monitor.invalidate(step.machine, step.lanes)
