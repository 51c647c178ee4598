"""A kernel's instructions as an array of operations."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from itertools import accumulate, groupby
from operator import or_
from typing import Any

import numpy as np

from conformance.emulator.checks.ordering import GLOBAL_PROXIED, SHARED_PROXIED
from conformance.emulator.core.access_roles import own_role, roles_of
from conformance.emulator.core.driver_calls import ARGUMENT_REGISTERS
from conformance.emulator.core.fusing import Part, can_fuse, fused
from conformance.emulator.core.handlers import handler, python_handler
from conformance.emulator.native.records import address_of
from conformance.emulator.operands import (
    BARRIER_COUNT,
    BARRIER_VERDICT,
    FIRST_ROWS,
    POOL_BIAS,
    RETURN_ADDRESS,
    Binding,
    Pooled,
    bind,
    row_of,
)
from conformance.emulator.roles import REPLICATED, STRONG
from conformance.emulator.semantics import BUILT_IN, CONTROL_FLOW
from conformance.emulator.semantics.registry import CompiledMeaning, Meaning, is_control_flow
from conformance.emulator.state import LoadedOperation, RegisterRow
from conformance.emulator.values import ALL
from encoder.arch import Arch
from encoder.arch.limits import MAX_REGISTERS
from encoder.binary import JumpTable, SourceFacts
from encoder.control import SAFE
from encoder.form import Unit
from encoder.image import branch_target, words
from encoder.instruction import Instruction, decode
from encoder.operands import R
from encoder.registers import RegisterFile
from encoder.traits import Bulk, Space, Traits

_WORK = {
    Unit.HALF_FMA: 30,
    Unit.HALF_MMA: 30,
    Unit.FP64: 4,
    Unit.FP64_TENSOR: 150,
    Unit.TENSOR: 250,
    Unit.SHORT_TENSOR: 150,
    Unit.SMALL_TENSOR: 60,
    Unit.MUFU: 15,
    Unit.CONVERT_64: 8,
    Unit.SHARED: 25,
    Unit.MBARRIER: 25,
    Unit.GLOBAL: 25,
    Unit.BULK: 250,
    Unit.WARPGROUP: 400,
    Unit.WARP: 8,
    Unit.CONTROL: 8,
}
"""Roughly the time that each takes here, where one for most is some five nanoseconds."""
_SYNCHRONISING = Unit.MBARRIER, Unit.BULK, Unit.WARPGROUP
_BRANCH_WORK = 3
_LONGEST_FUSED = 24
_COLUMNS = LoadedOperation.SIZE // 8
_FIELDS = vars(LoadedOperation)["fields"].offset // 8


Replaced = tuple[tuple[str, CompiledMeaning | None], ...]
"""The mnemonics whose meanings are not the built-in ones. None is for one that runs in Python."""


def replaced_in(semantics: Mapping[str, Meaning]) -> Replaced:
    if semantics.items() <= BUILT_IN.items():  # As nearly always, and quicker to see.
        return ()
    return tuple(
        (name, meaning if isinstance(meaning, CompiledMeaning) else None)
        for name, meaning in semantics.items()
        if meaning is not BUILT_IN.get(name) and name not in CONTROL_FLOW
    )


def _async_sources(traits: Traits) -> int:
    """As `MachineState.async_sources`."""
    from_shared = traits.multiplies_async or traits.bulk in (Bulk.STORE, Bulk.ACROSS)
    from_global = traits.bulk is Bulk.LOAD or traits.reduces
    return from_shared << SHARED_PROXIED | from_global << GLOBAL_PROXIED


class _Prepared:
    """All that follows from one word, whatever program it is in."""

    def __init__(self, instruction: Instruction) -> None:
        self.instruction = instruction
        self.binding = bind(instruction)
        self.is_control = is_control_flow(instruction)
        self.role = own_role(instruction)
        is_branch = instruction.traits.transfer
        self.work = _BRANCH_WORK if is_branch else _WORK.get(instruction.form.unit, 1)
        guard = instruction.guard
        registers = instruction.registers_read + instruction.registers_written
        self.rows = {*map(row_of, registers), row_of(guard)}
        if instruction.has("RESULT"):
            self.rows |= {BARRIER_COUNT, BARRIER_VERDICT}
        if any(slot.name == "word" for slot in instruction.form.slots):
            self.rows |= {*RETURN_ADDRESS.values()}
        if instruction.modifier("origin", "") == "ABS":
            self.rows |= {row_of(R(each)) for each in ARGUMENT_REGISTERS}
        traits, names = instruction.traits, {slot.name for slot in instruction.form.slots}
        self.counts_threads = traits.barrier and "threads" in names
        calls_driver = instruction.modifier("origin", "") == "ABS"
        self.is_access = bool(traits.space or traits.bulk or traits.clears_shared or calls_driver)
        self.synchronises = (
            instruction.form.unit in _SYNCHRONISING
            or traits.arrives_in_cluster
            or traits.counts_bytes
        )
        self.async_sources = _async_sources(traits)
        acts = (
            self.is_control or self.synchronises or traits.takes_registers or traits.frees_registers
        )
        self.only_computes = not acts and traits.space in (None, Space.CONSTANT)
        self.guard = row_of(guard) * RegisterRow.SIZE, ALL if guard.negated else 0
        self.always_runs = bool(instruction.modifier("divergence", ""))
        self.handlers = [0, 0]

    def link(self, is_careful: bool) -> int:
        meaning = BUILT_IN[self.instruction.mnemonic]
        self.handlers[is_careful] = handler(meaning, self.binding, is_careful=is_careful)
        return self.handlers[is_careful]


@lru_cache(maxsize=1 << 15)
def _prepared(word: int, arch: Arch) -> _Prepared:
    return _Prepared(decode(word, arch))


def _column(name: str) -> int:
    return int(vars(LoadedOperation)[name].offset) // 8


def _with_replicas(instruction: Instruction, role: int) -> int:
    traits = instruction.traits
    return role | REPLICATED if traits.stores and traits.space is Space.SHARED else role


def _after_next(marks: Sequence[bool]) -> Any:
    """For each instruction, the index after the first marked one from there on, or the end."""
    ends = [at + 1 for at, is_marked in enumerate(marks) if is_marked] + [len(marks)]
    return np.repeat(ends, np.diff(ends, prepend=0))


class Program:
    """Launches share it. They change nothing but to fill in handlers."""

    def __init__(
        self,
        prepared: Sequence[_Prepared],
        jump_tables: Sequence[JumpTable] = (),
        replaced: Replaced = (),
        facts: SourceFacts | None = None,
    ) -> None:
        self.instructions = instructions = [each.instruction for each in prepared]
        self._prepared = prepared
        self._meanings = BUILT_IN | dict(replaced)
        self._pool: dict[Pooled, int] = {}
        self._pool_entries: list[tuple[int, int]] = []
        # One more operation marks the end.
        self._table = np.zeros((len(prepared) + 1, _COLUMNS), np.int64)
        self.first = LoadedOperation(address_of(self._table))
        self.roles = roles_of(instructions, [each.role for each in prepared], jump_tables)
        if facts and facts.hides_threads:
            self.roles = [*map(_with_replicas, instructions, self.roles)]
        *numbers, self.accesses = accumulate((each.is_access for each in prepared), initial=0)

        self._fill("index", np.arange(len(self._table)))
        self._fill("work", [*accumulate((each.work for each in prepared), initial=0)])
        self._fill("role", self.roles)
        self._fill("access_number", numbers)
        self._fill("run_end", _after_next([each.is_control for each in prepared]))
        self._fill("strong_end", _after_next([bool(role & STRONG) for role in self.roles]))
        self._fill("waits", [each.control.wait for each in instructions])
        self._fill("always_runs", [each.always_runs for each in prepared])
        self._fill("only_computes", [each.only_computes for each in prepared])
        self._number_collectives()
        masks = self._take_in(facts or SourceFacts())
        self._table[:-1, _column("guard") : _column("guard_flip") + 1] = [e.guard for e in prepared]
        self._table[:-1, : _column("careful_handler") + 1] = [
            each.handlers if self._is_built_in(each.instruction) else [0, 0] for each in prepared
        ]
        for row, each in zip(self._table, prepared, strict=False):
            fields = [self._placed(field) for field in each.binding.fields]
            row[_FIELDS : _FIELDS + len(fields)] = fields
        self.pool_entries = np.array(self._pool_entries, np.int64)

        self.has_counted_barriers = any(each.counts_threads for each in {*prepared})
        self.synchronises = any(each.synchronises for each in {*prepared})
        """Whether it has mbarriers of SM90's kind, bulk copies, wgmma or a cluster barrier."""
        self.async_sources = reduce(or_, (each.async_sources for each in {*prepared}))
        rows = {row for each in {*prepared} for row in each.rows} | masks
        if None in self._meanings.values():  # Such a meaning may name any register.
            rows |= {*range(FIRST_ROWS[RegisterFile.GENERAL] + MAX_REGISTERS)}
        self.used_rows = np.array(sorted(rows), np.int64)
        self.row_count = max(*rows, BARRIER_VERDICT) + 1

    def _number_collectives(self) -> None:
        """Those that begin the same instructions get the same number."""
        numbers: dict[tuple[str, ...], int] = {}
        for at, each in enumerate(self.instructions):
            if each.traits.collective:
                body = self.instructions[at + 1 : branch_target(each, at)]
                key = (*(str(inner.scheduled(SAFE)) for inner in body),)
                self._table[at, _column("call_site")] = numbers.setdefault(key, at + 1)

    def _take_in(self, facts: SourceFacts) -> set[int]:
        """Returns the rows that hold masks. The code may have changed since it was compiled."""
        inside, rows = range(len(self.instructions)), set()
        for at, register in facts.masks:
            if at in inside and 0 <= register < MAX_REGISTERS:
                rows.add(row := row_of(R(register)))
                self._table[at, _column("mask")] = row * RegisterRow.SIZE
        for at, site in facts.syncthreads:
            if at in inside:
                self._table[at, _column("call_site")] = site % 2**32
        self.array_bounds = np.zeros((len(inside) if facts.shared_arrays else 0, 2), np.int64)
        for at, _, first, end in facts.shared_arrays:
            if at in inside:
                self.array_bounds[at] = first % 2**32, end % 2**32
        return rows

    def _is_built_in(self, instruction: Instruction) -> bool:
        return self._meanings[instruction.mnemonic] is BUILT_IN[instruction.mnemonic]

    def _fill(self, name: str, values: Any) -> None:
        self._table[: len(values), _column(name)] = values

    def _placed(self, field: int | Pooled) -> int:
        if isinstance(field, int):
            return field
        if field not in self._pool:
            self._pool[field] = len(self._pool_entries) * RegisterRow.SIZE - POOL_BIAS
            value, count, bank = field
            self._pool_entries += [
                (-1, value >> 32 * word & ALL) if bank is None else (bank, value + 4 * word)
                for word in range(count)
            ]
        return self._pool[field]

    def fuse(self, start: int, end: int) -> None:
        def is_fusible(at: int) -> bool:
            instruction = self.instructions[at]
            has_mask = self._table[at, _column("mask")]
            return can_fuse(instruction) and self._is_built_in(instruction) and not has_mask

        for run in ([*group] for fits, group in groupby(range(start, end), is_fusible) if fits):
            for at in range(0, len(run) - 1, _LONGEST_FUSED):
                self._fuse(run[at : at + _LONGEST_FUSED])

    def _fuse(self, run: Sequence[int]) -> None:
        parts, immediates = [], {}
        for each in (self._prepared[at] for at in run):
            fields = [*map(self._placed, each.binding.fields)]
            parts.append(Part(each.binding, each.instruction.guard, fields))
            for offset, field in zip(fields, each.binding.fields, strict=True):
                if isinstance(field, Pooled) and field.bank is None:
                    for word in range(field.words):
                        immediates[offset + word * RegisterRow.SIZE] = (
                            field.value >> 32 * word & ALL
                        )
        first, address = self.first.sibling(run[0]), fused(parts, immediates)
        first.fused_end, first.fused = first.sibling(len(run)).address, address

    def link(self, at: int, is_careful: bool) -> None:
        column = _column("careful_handler" if is_careful else "handler")
        prepared, instruction = self._prepared[at], self.instructions[at]
        if self._is_built_in(instruction):
            address = prepared.link(is_careful)
        elif meaning := self._meanings[instruction.mnemonic]:
            address = handler(meaning, prepared.binding, is_careful=is_careful)
        else:
            address = python_handler()
        self._table[at, column] = address


@lru_cache(maxsize=64)
def program_of(
    image: bytes,
    arch: Arch,
    jump_tables: tuple[JumpTable, ...],
    replaced: Replaced,
    facts: SourceFacts | None,
) -> Program:
    """For an image that is known to decode."""
    return Program([_prepared(word, arch) for word in words(image)], jump_tables, replaced, facts)


def alone(instruction: Instruction) -> tuple[Program, Binding]:
    """A program of one instruction, which need not be one that can be encoded."""
    prepared = _Prepared(instruction)
    return Program([prepared]), prepared.binding
