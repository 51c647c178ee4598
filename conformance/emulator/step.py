"""One instruction, about to run on some lanes of a warp: its operands, by slot name."""

from functools import cached_property
from typing import Any

import numpy as np

from conformance.emulator import origins
from conformance.emulator.native import choose, inline, lowest_bit
from conformance.emulator.numerics.arithmetic import SIGN, result_bits, saturate
from conformance.emulator.numerics.rounding import FloatFormat, half_values
from conformance.emulator.state import LoadedOperation, MachineState, RegisterRow
from conformance.emulator.values import (
    ALL,
    GARBAGE,
    Array,
    Mask,
    UndefinedMask,
    Value,
    ballot,
    either,
    from_origin,
    joined,
    spoiling,
    spread,
    to_mask,
    undefined_bits,
    within,
)
from encoder.instruction import Instruction
from encoder.operands import PT, UP, UR, ZERO, P
from reference_kernels.model.subnormals import flush


class Step:
    """Most instructions use `read` and `write`, and then all of a result is undefined if any bit of
    a source is. One that can keep bits apart uses `peek` and `write_value`, and says so itself.

    A meaning reads all its sources before it changes anything.
    """

    def __init__(
        self,
        machine: MachineState,
        operation: LoadedOperation,
        lanes: int,
        instruction: Instruction,
        starts: dict[str, int],
    ) -> None:
        self.machine = machine
        self.operation = operation
        self.lanes = lanes
        """Those that run it."""
        self.instruction = instruction
        self.modifiers = instruction.modifiers
        self.operands: dict[str, Any] = {
            slot.name: operand for slot, operand in instruction.filled()
        }
        self.undefined_mask: UndefinedMask = None
        self._starts = starts
        self._rows, self._pool = machine.rows, machine.pool
        # A lane whose guard is undefined may or may not write, so its result is undefined.
        self.undefined_guard = self._guard_origins()

    @cached_property
    def running(self) -> Mask:
        return to_mask(self.lanes)

    @property
    def at(self) -> int:
        return self.operation.index

    @property
    def mask_row(self) -> int:
        return self.operation.mask

    def has(self, suffix: str) -> bool:
        return suffix in self.modifiers

    def modifier(self, name: str, default: str | None = None) -> str:
        """What the instruction chooses for the modifier of that name."""
        return self.instruction.modifier(name, default)

    def require_defined(self, undefined: UndefinedMask, what: str, buffer: str = "") -> None:
        if undefined is not None:
            _require_defined(self.machine, self.lanes, undefined, what, buffer)

    def require_known_lanes(self) -> None:
        self.require_defined(self.undefined_guard, "whether this lane takes part")

    @inline
    def require_whole_warp(self) -> None:
        self.require_known_lanes()
        if self.lanes != ALL:
            reason = f"{self.instruction.mnemonic} needs all 32 lanes of a warp to run it"
            self.machine.faults.stop("partial-warp", reason, lowest_bit(self.lanes))

    # Sources

    def field(self, name: str, part: int = 0) -> int:
        """What `operands.bound` keeps of an operand."""
        return self.operation.fields[self._starts[name] + part]  # type: ignore[no-any-return]

    def row(self, name: str, word: int = 0, part: int = 0) -> RegisterRow:
        offset = self.field(name, part)
        return RegisterRow(choose(offset < 0, self._pool, self._rows) + offset).sibling(word)

    def numbered_row(self, number: int) -> RegisterRow:
        return RegisterRow(self._rows).sibling(number)

    def origins_of(self, row: RegisterRow) -> UndefinedMask:
        return origins_in(row)

    def _guard_origins(self) -> UndefinedMask:
        return self.origins_of(RegisterRow(self._rows + self.operation.guard))

    def _guard_holds(self) -> Mask:
        guard = RegisterRow(self._rows + self.operation.guard)
        return to_mask(guard.bits[0] ^ self.operation.guard_flip)

    def register(self, row: RegisterRow) -> Value:
        undefined = self.origins_of(row)
        return Value(row.bits[:], undefined)

    def predicate(self, row: RegisterRow) -> Value:
        undefined = self.origins_of(row)
        return Value(to_mask(row.bits[0]), undefined)

    def peek(self, name: str, word: int = 0) -> Value:
        """One 32-bit word of a source, before any sign that the operand carries."""
        operand = self.operands[name]
        if not isinstance(operand, P):
            return self.register(self.row(name, word))
        if operand.index == PT.index:
            return Value(spread(not operand.negated, bool))
        bits, undefined = self.predicate(self.row(name))
        return Value(~bits if operand.negated else bits, undefined)

    def read(self, name: str, word: int = 0, *, only: int = ALL) -> Array:
        """The result depends on `only` those bits of it."""
        bits, undefined = self.peek(name, word)
        undefined = undefined if only == ALL else within(undefined, only)
        self.undefined_mask = either(self.undefined_mask, spoiling(undefined))
        return bits

    def take_undefined(self) -> UndefinedMask:
        """What has been read so far, for a part of the result. Later reads start afresh."""
        undefined, self.undefined_mask = self.undefined_mask, None
        return undefined

    def read_pair(self, name: str) -> Array:
        return joined(self.read(name), self.read(name, 1))

    def read_part(self, name: str, width: int) -> Array:
        """The byte or half that the operand's selector picks, which by default is the lowest."""
        selector = getattr(self.operands[name], "selector", "")
        shift, ones = width * int(selector[1]) if selector else 0, (1 << width) - 1
        return self.read(name, only=ones << shift) >> shift & ones

    def words_in(self, name: str) -> range:
        """The numbers of an operand's words."""
        slot = next(slot for slot, _ in self.instruction.filled() if slot.name == name)
        return range(slot.span(self.modifiers))

    def sign(self, name: str) -> str:
        return getattr(self.operands[name], "sign", "")

    def signed(self, name: str, top: Array) -> Array:
        """The word that holds a float's sign bit, under the operand's `|x|` and `-x`."""
        if getattr(self.operands[name], "absolute", False):
            top = top & ~SIGN
        return top ^ SIGN if self.sign(name) else top

    def read_float(self, name: str) -> Array:
        values = self.signed(name, self.read(name)).view(np.float32)
        return flush(values) if self.has("FTZ") else values

    def read_double(self, name: str) -> Array:
        top = self.signed(name, self.read(name, 1))
        return joined(self.read(name), top).view(np.float64)

    def read_half(self, name: str, of: FloatFormat) -> Array:
        """The half that the selector picks, as a binary32."""
        values = half_values(self.read_part(name, 16), of)
        return self.signed(name, values.view(np.uint32)).view(np.float32)

    # Results

    def origin(self, kind: int) -> UndefinedMask:
        """For a value that this instruction leaves undefined."""
        return spread(from_origin(kind + self.at), np.uint64)

    def is_dropped(self, name: str) -> bool:
        target = self.operands[name]
        return bool(target.index == (PT.index if isinstance(target, P) else ZERO))

    def write_unmodelled(self, name: str) -> None:
        """For a result that compilers discard, and whose meaning is not known."""
        bits = spread(GARBAGE)
        bits = bits != 0 if isinstance(self.operands[name], P) else bits
        for word in self.words_in(name):
            self.write_value(name, Value(bits, self.origin(origins.UNMODELLED)), word)

    def _target(self, name: str, word: int) -> RegisterRow:
        return RegisterRow(self._rows + self.field(name)).sibling(word)

    def write_value(self, name: str, value: Value, word: int = 0) -> None:
        if not self.is_dropped(name):
            self.assign(
                self._target(name, word), value, is_uniform=isinstance(self.operands[name], UR | UP)
            )

    def assign(self, row: RegisterRow, value: Value, *, is_uniform: bool = False) -> None:
        undefined = either(value.undefined_mask, self.undefined_guard)
        lanes, is_predicate = ALL if is_uniform else self.lanes, value.bits.dtype == np.bool_
        bits = spread(value.bits, bool if is_predicate else np.uint32)
        if self.undefined_guard is not None:  # It matters where undefined values are allowed.
            old = to_mask(row.bits[0]) if is_predicate else row.bits[:]
            bits = np.where((self.undefined_guard != 0) & ~self._guard_holds(), old, bits)
        (set_predicate if is_predicate else set_register)(row, lanes, bits, undefined)

    def write(self, name: str, bits: Array, word: int = 0) -> None:
        """An integer result is cut to its low 32 bits."""
        self.write_value(name, Value(bits, self.undefined_mask), word)

    def write_exactly(self, name: str, value: Value, word: int = 0) -> None:
        """For a result of `peek`ed sources that also depends on all that was `read`."""
        undefined = either(value.undefined_mask, self.undefined_mask)
        self.write_value(name, Value(value.bits, undefined), word)

    def write_pair(self, name: str, bits: Array) -> None:
        self.write(name, bits)
        self.write(name, bits >> 32, 1)

    def write_words(self, name: str, bits: Array) -> None:
        """One register or two, as wide as `bits` is."""
        (self.write_pair if bits.itemsize == 8 else self.write)(name, bits)

    def write_double(self, name: str, values: Array) -> None:
        self.write_pair(name, values.view(np.uint64))

    def write_float(self, name: str, values: Array) -> None:
        values = saturate(values) if self.has("SAT") else values
        self.write(name, result_bits(flush(values) if self.has("FTZ") else values))


def origins_in(row: RegisterRow) -> UndefinedMask:
    bits = np.where(to_mask(row.partly_undefined), row.undefined_bits[:], ALL)
    return np.where(to_mask(row.undefined), joined(bits, row.origins[:]), 0)


@inline
def set_register(row: RegisterRow, lanes: int, bits: Array, undefined: UndefinedMask) -> None:
    if lanes == ALL:
        row.bits[:] = bits
    else:
        row.bits[:] = np.where(to_mask(lanes), bits, row.bits[:])
    _set_origins(row, lanes, undefined)


def set_predicate(row: RegisterRow, lanes: int, holds: Mask, undefined: UndefinedMask) -> None:
    row.bits[0] = row.bits[0] & ~lanes | ballot(holds) & lanes
    _set_origins(row, lanes, spoiling(undefined))


@inline
def _set_origins(row: RegisterRow, lanes: int, undefined: UndefinedMask) -> None:
    row.undefined &= ~lanes
    if undefined is not None:
        spoiled = ballot(undefined != 0) & lanes
        if spoiled:
            row.undefined |= spoiled
            bits, chosen = undefined_bits(undefined), to_mask(spoiled)
            row.partly_undefined = row.partly_undefined & ~spoiled | ballot(bits != ALL) & spoiled
            row.origins[:] = np.where(chosen, undefined >> 32, row.origins[:])
            row.undefined_bits[:] = np.where(chosen, bits, row.undefined_bits[:])


@inline
def _require_defined(
    machine: MachineState, lanes: int, undefined: UndefinedMask, what: str, buffer: str
) -> None:
    spoiled = ballot(undefined != 0) & lanes
    if spoiled:
        machine.undefined_values.used(
            what, buffer, lowest_bit(spoiled), undefined[lowest_bit(spoiled)]
        )
