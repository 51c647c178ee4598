"""Compiling a run of instructions that only compute, in a hot loop, as one function.

The meanings are the same. Values pass between them in the CPU's registers and immediates fold
away, which makes the run about three times as fast. It changes nothing until its end, so if it
meets an undefined source it gives up, and the instructions run one by one.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from conformance.emulator.native import LIBRARY, leave_if
from conformance.emulator.operands import TRUE_ROWS, Binding, row_of
from conformance.emulator.semantics import BUILT_IN
from conformance.emulator.state import LoadedOperation, MachineState, RegisterRow
from conformance.emulator.step import Step, set_predicate, set_register
from conformance.emulator.threads.lanes import NEEDS_CARE
from conformance.emulator.values import Array, Value, ballot, spread, to_mask
from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import Named, P

_UNITS = {Unit.ALU, Unit.EARLY_ALU, Unit.FMA, Unit.WIDE, Unit.HIGH, Unit.PAIR, Unit.FP64}
_UNITS |= {Unit.HALF, Unit.HALF_FMA, Unit.HALF_ALU, Unit.HALF_MMA, Unit.ALU_64, Unit.PACKED}


def can_fuse(instruction: Instruction) -> bool:
    """These write only their own lanes, never fault, and do not ask where or when they run."""
    reads_clock = any(
        isinstance(each, Named) and "SR_" in each.name for each in instruction.operands
    )
    traits = instruction.traits
    return instruction.form.unit in _UNITS and not (
        traits.tensor or traits.reads_own_address or reads_clock
    )


class _RunRegisters:
    """What the run has read and written so far. A row here holds an offset, not an address."""

    def __init__(self, machine: MachineState, lanes: int, immediates: dict[int, int]) -> None:
        self._bases = machine.rows, machine.pool
        self._lanes = lanes
        self._immediates = immediates
        self._values: dict[int, Array] = {}
        self._written: dict[int, int] = {}
        """The lanes, which are the very object `_lanes` if no guard held any back."""

    def _row(self, offset: int) -> RegisterRow:
        return RegisterRow(self._bases[offset < 0] + offset)

    def _held(self, offset: int, is_predicate: bool) -> Array:
        if offset not in self._values:
            row = self._row(offset)
            self._values[offset] = to_mask(row.bits[0]) if is_predicate else row.bits[:]
        return self._values[offset]

    def read(self, offset: int, lanes: int, *, is_predicate: bool) -> Array:
        if offset in self._immediates:
            return spread(self._immediates[offset])
        if (written := self._written.get(offset, 0)) is not self._lanes:
            leave_if(self._row(offset).undefined & lanes & ~written, NEEDS_CARE)
        return self._held(offset, is_predicate)

    def write(self, offset: int, lanes: int, bits: Array, passes: Array | None) -> None:
        written = self._written.get(offset, 0)
        if passes is None:
            self._values[offset], self._written[offset] = bits, self._lanes
        else:
            self._values[offset] = np.where(passes, bits, self._held(offset, bits.dtype == bool))
            self._written[offset] = written if written is self._lanes else written | lanes

    def store(self) -> None:
        for offset, lanes in self._written.items():
            bits = self._values[offset]
            (set_predicate if bits.dtype == bool else set_register)(
                self._row(offset), lanes, bits, None
            )


class _FusedStep(Step):
    def __init__(
        self,
        first: tuple[MachineState, LoadedOperation, int],
        registers: _RunRegisters,
        part: "Part",
    ) -> None:
        machine, operation, lanes = first
        self._registers, self._fields, self._passes = registers, part.fields, None
        if row_of(part.guard) not in TRUE_ROWS or part.guard.negated:
            holds = registers.read(row_of(part.guard) * RegisterRow.SIZE, lanes, is_predicate=True)
            self._passes = ~holds if part.guard.negated else holds
            lanes &= ballot(self._passes)
        super().__init__(machine, operation, lanes, part.binding.shape, part.binding.starts)

    @property
    def mask_row(self) -> int:
        """An instruction that has one is not fused."""
        return 0

    def _guard_origins(self) -> None:
        """It has been read, so it is defined."""

    def row(self, name: str, word: int = 0, part: int = 0) -> RegisterRow:
        return RegisterRow(self._fields[self._starts[name] + part]).sibling(word)

    def _target(self, name: str, word: int) -> RegisterRow:
        return self.row(name, word)

    def numbered_row(self, number: int) -> RegisterRow:
        return RegisterRow(0).sibling(number)

    def register(self, row: RegisterRow) -> Value:
        return Value(self._registers.read(row.address, self.lanes, is_predicate=False))

    def predicate(self, row: RegisterRow) -> Value:
        return Value(self._registers.read(row.address, self.lanes, is_predicate=True))

    def assign(self, row: RegisterRow, value: Value, *, is_uniform: bool = False) -> None:
        if value.undefined_mask is not None:
            leave_if(self.lanes, NEEDS_CARE)
        bits = spread(value.bits, bool if value.bits.dtype == bool else np.uint32)
        self._registers.write(row.address, self.lanes, bits, self._passes)


class Part(NamedTuple):
    """One instruction of the run, with its fields as its program has them."""

    binding: Binding
    guard: P
    fields: Sequence[int]


def fused(parts: Sequence[Part], immediates: dict[int, int]) -> int:
    """The address of a handler for them all. `immediates` are rows of the pool, by offset."""

    def write(*words: Any) -> None:
        machine, operation, lanes = MachineState(words[0]), LoadedOperation(words[1]), words[2]
        registers = _RunRegisters(machine, lanes, immediates)
        steps = []
        for part in parts:
            steps.append(_FusedStep((machine, operation, lanes), registers, part))
            BUILT_IN[part.binding.shape.mnemonic](steps[-1])
        registers.store()
        for at, step in enumerate(steps):
            if step.lanes is not lanes:  # No one asks of an instruction that has no guard.
                machine.guard_held[operation.index + at] |= step.lanes

    described = [(part.binding.key, str(part.guard), *part.fields) for part in parts]
    digest = hashlib.sha256(repr((described, immediates)).encode()).hexdigest()
    return LIBRARY.link(f"fused {digest}", 3, write)
