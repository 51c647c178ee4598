"""What every access to memory does: from its address operand to the places that it touches."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from conformance.emulator import origins
from conformance.emulator.memory.addressing import locate_local, locate_shared, locate_wide
from conformance.emulator.native import inline, lowest_bit, routine
from conformance.emulator.state import SHARED, MachineState, MemoryTransfer
from conformance.emulator.step import Step
from conformance.emulator.transfers import bits_in, spoil, word_count
from conformance.emulator.values import (
    ALL,
    USED,
    Array,
    UndefinedMask,
    Value,
    ballot,
    either,
    from_origin,
    joined,
    spread,
    undefined_bits,
)
from encoder.arch.limits import WARP
from encoder.operands import WideAddress
from encoder.traits import Space

# The fields of an address.
_BASE, _OFFSET, UNIFORM = range(3)


class Addresses(NamedTuple):
    """Two words for each lane, and an offset for all."""

    low: Array
    high: Array
    offset: int

    def put_in(self, transfer: MemoryTransfer) -> None:
        transfer.low[:], transfer.high[:], transfer.offset = self

    @classmethod
    def short(cls, bits: Array, offset: int) -> "Addresses":
        return cls(bits, bits.view(np.int32) >> 31, offset)


def scratch_addresses(step: Step, name: str, space: Space) -> Addresses:
    operand = step.operands[name]
    bits, undefined = step.register(step.row(name))
    bits = bits * operand.scale
    if operand.uniform:
        uniform = step.register(step.row(name, part=UNIFORM))
        bits, undefined = bits + uniform.bits, either(undefined, uniform.undefined_mask)
    undefined = either(undefined, step.undefined_guard)
    step.require_defined(undefined, f"a {space.value} address", f"{space.value} memory")
    return Addresses.short(bits, step.field(name, _OFFSET))


def wide_addresses(step: Step) -> Addresses:
    operand = step.operands["address"]
    parts = [_BASE, UNIFORM] if isinstance(operand, WideAddress) or operand.uniform else [_BASE]
    is_narrow = not isinstance(operand, WideAddress) and operand.is_narrow
    words = [
        Value(spread(0))
        if is_narrow and (part, word) == (_BASE, 1)
        else step.register(step.row("address", word, part))
        for part in parts
        for word in (0, 1)
    ]
    undefined = either(step.undefined_guard, *(each.undefined_mask for each in words))
    step.require_defined(undefined, "a global address")
    low, high = words[0].bits, words[1].bits
    if not isinstance(operand, WideAddress) and operand.uniform:
        whole = joined(low, high) + joined(words[2].bits, words[3].bits)
        low, high = spread(whole), spread(whole >> 32)
    return Addresses(low, high, step.field("address", _OFFSET))


def addresses_of(step: Step) -> Addresses:
    space = step.instruction.traits.space
    if space in (Space.SHARED, Space.LOCAL):
        return scratch_addresses(step, "address", space)
    return wide_addresses(step)


def begin(step: Step, addresses: Addresses, size: int, values: Sequence[Value] = ()) -> None:
    """Sets up the machine's transfer, with the words that it is to store."""
    transfer = step.machine.transfer
    transfer.at, transfer.role, transfer.size = step.at, step.operation.role, size
    transfer.has_origins = False
    addresses.put_in(transfer)
    for word, (bits, undefined) in enumerate(values):
        transfer.bits.put(word * WARP, bits)
        if undefined is not None:
            spoil(transfer, word, ALL, undefined)


@inline
def in_each_memory(
    machine: MachineState, space: Space | None, lanes: int, act: Callable[[], None]
) -> None:
    """Acts once for each memory that the lanes point into, which is nearly always one."""
    if space is Space.SHARED:
        locate_shared(machine, lanes)
        _act_on_any(machine, act)
    elif space is Space.LOCAL:
        locate_local(machine, lanes)
        _act_on_any(machine, act)
    else:
        while lanes:
            lanes = locate_wide(machine, lanes, space is Space.GENERIC)
            _act_on_any(machine, act)


@inline
def _act_on_any(machine: MachineState, act: Callable[[], None]) -> None:
    """In a launch that goes on past faults, no lane may be left."""
    if machine.transfer.lanes:
        act()


@routine
def require_defined_in_global(machine: MachineState, *, verb: str) -> None:
    """Shared and local memory can hold an undefined value, and the caller's buffers cannot.

    A word that is partly defined, and has only been copied, is taken to have padding in it.
    """
    transfer = machine.transfer
    if transfer.has_origins and transfer.region.index > SHARED:
        whole = bits_in(transfer.size)
        for word in range(word_count(transfer.size)):
            undefined = transfer.origins.lanes(word * WARP, WARP)
            spoiled = transfer.lanes & ballot(undefined != 0)
            is_copied = (undefined & USED == 0) & (undefined_bits(undefined) != whole)
            padded = spoiled & ballot(
                is_copied & (undefined < from_origin(origins.DRIVER_CONSTANT))
            )
            if spoiled & ~padded:
                lane = lowest_bit(spoiled & ~padded)
                machine.undefined_values.reach_global(verb, lane, undefined[lane])
            if padded:
                machine.warnings.padding(lowest_bit(padded), undefined[lowest_bit(padded)])


@inline
def finish_load(step: Step, write: Callable[[Callable[[int], Value]], None]) -> None:
    """Has `write` make the results from the transfer's words, which are seldom undefined."""
    transfer = step.machine.transfer
    if transfer.has_origins:
        write(lambda word: _word(step, word, transfer.origins.lanes(word * WARP, WARP)))
    else:
        write(lambda word: _word(step, word, None))


def _word(step: Step, word: int, undefined: UndefinedMask) -> Value:
    return Value(step.machine.transfer.bits.lanes(word * WARP, WARP), undefined)
