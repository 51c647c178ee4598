"""Loads and stores."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from conformance.emulator.checks.monitor import watch
from conformance.emulator.checks.phases import note_set_up
from conformance.emulator.checks.stamps import words_of
from conformance.emulator.memory import data
from conformance.emulator.memory.addressing import addresses_in, regions_of
from conformance.emulator.memory.constants import read_constants
from conformance.emulator.memory.layout import LOCAL_REGION, RANK_AT, SHARED_REGION
from conformance.emulator.native import inline, lowest_bit, routine
from conformance.emulator.roles import MBARRIER, OBSERVES, SPINS, STRONG
from conformance.emulator.semantics.access import (
    Addresses,
    addresses_of,
    begin,
    finish_load,
    in_each_memory,
    require_defined_in_global,
    wide_addresses,
)
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import MachineState, MemoryTransfer
from conformance.emulator.step import Step
from conformance.emulator.threads.polling import note_poll
from conformance.emulator.transfers import bits_in
from conformance.emulator.values import (
    ALL,
    USED,
    Array,
    UndefinedMask,
    Value,
    ballot,
    in_bits,
    select,
    spread,
    undefined_bits,
    within,
)
from encoder.operands import PT, UR, Constant
from encoder.table.memory import NARROW_BYTES
from encoder.traits import Space

_BYTES = NARROW_BYTES | {"32": 4, "64": 8, "128": 16}
Words = Callable[[int], Value]


def size_of(step: Step) -> int:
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
    size, kind = size_of(step), "i" if step.modifier("width").startswith("S") else "u"
    for word, (bits, undefined) in enumerate([*map(words, words_of(size))]):
        step.write_value("d", _widened(bits, undefined, f"{kind}{min(size, 4)}"), word)


@inline
def _reads_a_phase(transfer: MemoryTransfer) -> int:
    """A wait for an mbarrier compiles to a plain load, so only its address shows it."""
    position = transfer.positions[lowest_bit(transfer.lanes)]
    return transfer.region.mbarriers[position >> 2]  # type: ignore[no-any-return]


@routine
def read(machine: MachineState, *, size: int) -> None:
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


def load_from(machine: MachineState, space: Space | None, lanes: int, size: int) -> None:
    in_each_memory(machine, space, lanes, partial(read, machine, size=size))


def store_to(machine: MachineState, space: Space | None, lanes: int, size: int) -> None:
    in_each_memory(machine, space, lanes, partial(_write, machine, size=size))


@executes("LDG", "LDS", "LDL", "LD")
def load(step: Step) -> None:
    if step.has("256"):
        _load_octet(step)
    elif step.operands.get("p", PT) != PT:
        _load_or_clear(step)
    else:
        begin(step, addresses_of(step), size_of(step))
        load_from(step.machine, step.instruction.traits.space, step.lanes, size_of(step))
        finish_load(step, partial(_write_loaded, step))


def _load_or_clear(step: Step) -> None:
    loads, running = step.read("p"), step.lanes
    step.require_defined(step.take_undefined(), "whether this thread loads")
    step.lanes = running & ballot(loads)
    begin(step, addresses_of(step), size_of(step))
    load_from(step.machine, Space.GLOBAL, step.lanes, size_of(step))
    step.lanes, zero = running, Value(spread(0))
    finish_load(step, lambda words: _write_loaded(step, lambda at: select(loads, words(at), zero)))


@executes("STG", "STS", "STL", "ST")
def store(step: Step) -> None:
    if step.has("256"):
        _store_octet(step)
        return
    size = size_of(step)
    words = [step.peek("b", word) for word in words_of(size)]
    values = [
        Value(bits.astype(f"u{min(size, 4)}"), within(undefined, bits_in(size)))
        for bits, undefined in words
    ]
    begin(step, addresses_of(step), size, values)
    store_to(step.machine, step.instruction.traits.space, step.lanes, size)
    if size == 8 and step.instruction.traits.space is Space.SHARED:
        _note_any_mbarrier(step.machine)


@inline
def _note_any_mbarrier(machine: MachineState) -> None:
    if machine.operation.role & MBARRIER:
        note_set_up(machine)


class _Piece(NamedTuple):
    """One of the accesses that make up one of eight words."""

    offset: int
    operand: str
    words: range


def _pieces(step: Step, lower: str) -> Iterator[_Piece]:
    for half, operand in enumerate((lower, "upper")):
        picked = [at for at in range(4) if step.operands["mask"] >> 4 * half + at & 1]
        if len(picked) == 4:
            yield _Piece(16 * half, operand, range(4))
        else:
            for word, at in enumerate(picked):
                yield _Piece(16 * half + 4 * at, operand, range(word, word + 1))


@inline
def _require_aligned(machine: MachineState, lanes: int, low: Array, size: int) -> None:
    misaligned = lanes & ballot(low & size - 1 != 0)
    if misaligned:
        reason = f"the address of these {size} bytes is not a multiple of {size}"
        machine.faults.stop("misaligned", reason, lowest_bit(misaligned))


def _octet_addresses(step: Step) -> Callable[[_Piece], Addresses]:
    low, high, offset = addresses_of(step)
    _require_aligned(step.machine, step.lanes, low, 32)
    return lambda piece: Addresses(low, high, offset + piece.offset)


def _load_octet(step: Step) -> None:
    def write(piece: _Piece, words: Words) -> None:
        for word, value in zip(piece.words, [*map(words, range(len(piece.words)))], strict=True):
            step.write_value(piece.operand, value, word)

    addresses = _octet_addresses(step)
    for piece in _pieces(step, "d"):
        begin(step, addresses(piece), 4 * len(piece.words))
        load_from(step.machine, Space.GLOBAL, step.lanes, 4 * len(piece.words))
        finish_load(step, partial(write, piece))


def _store_octet(step: Step) -> None:
    stored = {
        each: [step.peek(each.operand, at) for at in each.words] for each in _pieces(step, "b")
    }
    addresses = _octet_addresses(step)
    for piece, values in stored.items():
        begin(step, addresses(piece), 4 * len(values), values)
        store_to(step.machine, Space.GLOBAL, step.lanes, 4 * len(values))


@executes("QSPC")
def qspc(step: Step) -> None:
    wide_addresses(step).put_in(step.machine.transfer)
    regions = regions_of(addresses := addresses_in(step.machine.transfer))
    is_own = addresses >> RANK_AT & 0xFF == step.machine.block.rank
    shared, local = regions == SHARED_REGION, regions == LOCAL_REGION
    answers = {"S": shared & is_own, "D": shared, "L": local, "G": ~(shared | local)}
    step.write("u", answers[step.modifier("space")])
    step.write_unmodelled("d")


@executes("LDC", "LDCU")
def ldc(step: Step) -> None:
    if not isinstance(step.operands["a"], Constant):  # Its address is fixed, so it is in the pool.
        _write_loaded(step, partial(step.peek, "a"))
        return
    base, undefined = step.register(step.row("a"))
    step.require_defined(undefined, "a constant address")
    begin(step, Addresses.short(base, step.field("a", 1)), size_of(step))
    lanes = ALL if isinstance(step.operands["d"], UR) else step.lanes
    read_constants(step.machine, step.field("a", 2), lanes, size=size_of(step))
    finish_load(step, partial(_write_loaded, step))
