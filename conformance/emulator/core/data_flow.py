"""Accesses whose meaning shows only in where their values come from, or go."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

from conformance.emulator.roles import ATOMIC, STRONG, WRITES
from encoder.binary import JumpTable
from encoder.hazards.flow import predecessors_of, reachable, successors_of
from encoder.instruction import Instruction
from encoder.operands import PT, RZ, UR, R, Register
from encoder.registers import PhysicalRegister, physical
from encoder.traits import Space


class _DataFlow:
    def __init__(self, program: Sequence[Instruction], jump_tables: Sequence[JumpTable]) -> None:
        self._program = program
        self._predecessors = predecessors_of(successors_of(program, jump_tables))
        self._since_barrier = [
            [at for at in each if not program[at].traits.barrier] for each in self._predecessors
        ]
        # In a debug build most values pass through shared functions, so each is asked for often.
        self._written = [each.registers_written for each in program]
        self._writers = cache(lambda at, register: frozenset(self._find_writers(at, register)))
        self._sources = cache(self._find_sources)
        self.address_of = cache(self._find_address)

    def leading_to(self, at: int) -> list[int]:
        """The instructions from which a thread can get there without passing a barrier."""
        return reachable(self._since_barrier, at)

    def _find_writers(self, at: int, register: PhysicalRegister) -> Iterator[int]:
        """The instructions whose result that register may hold there."""
        seen, frontier = set(), [*self._predecessors[at]]
        while frontier:
            if (earlier := frontier.pop()) not in seen:
                seen.add(earlier)
                if writes := register in self._written[earlier]:
                    yield earlier
                if not writes or self._program[earlier].guard != PT:
                    frontier += self._predecessors[earlier]

    def _find_sources(self, at: int, copies_only: bool) -> set[int] | None:
        """The writers of what an instruction computes from, or None where the search ends."""
        each = self._program[at]
        sources = [source for source in each.registers_read if not source.is_predicate]
        if each.traits.space or not sources or (copies_only and len(_inputs(each)) > 1):
            return None
        return {writer for source in sources for writer in self._writers(at, source)}

    def feeding(self, at: int, register: Register, *, copies_only: bool = False) -> set[int]:
        """What its value is computed from, as far back as accesses to memory and constants."""
        seen = {writer for each in _registers(register) for writer in self._writers(at, each)}
        found, frontier = set(), [*seen]
        while frontier:
            if (sources := self._sources(writer := frontier.pop(), copies_only)) is None:
                found.add(writer)
            else:
                frontier += sources - seen
                seen |= sources
        return found

    def _find_address(self, at: int) -> Hashable:
        """It is the same for two accesses to one word, though a base is copied or loaded twice."""
        address = self._program[at].operand("address")
        added = [each for each in (address.base, getattr(address, "uniform", None)) if each]
        return frozenset(self._terms(at, added, set())), address.offset

    def _terms(self, at: int, added: Sequence[Register], seen: set[int]) -> Iterator[Hashable]:
        """What an address is made from. It may add two registers itself, or get their sum."""
        for writer in {
            w for each in added for w in self.feeding(at, each, copies_only=True)
        } - seen:
            seen.add(writer)
            each = self._program[writer]
            inputs = [*_inputs(each)]
            if len(inputs) == 2 and {*map(type, inputs)} == {R, UR} and not each.traits.space:
                yield from self._terms(writer, inputs, seen)
            else:
                yield writer if each.registers_read else _inputs(each)


def _registers(register: Register) -> list[PhysicalRegister]:
    return [] if register.index == RZ.index else [physical(register.file, register.index)]


def _inputs(each: Instruction) -> frozenset[Any]:
    sources = (operand for slot, operand in each.filled() if not slot.written)
    return frozenset(sources) - {RZ, PT}


def _may_share_memory(load: Instruction, swap: Instruction) -> bool:
    spaces = {load.traits.space, swap.traits.space}
    return Space.CONSTANT not in spaces and (len(spaces) == 1 or Space.GENERIC in spaces)


def checked_loads(program: Sequence[Instruction], jump_tables: Sequence[JumpTable]) -> set[int]:
    """Plain loads whose race with atomics is harmless, since a compare-and-swap checks their value.

    One kind gives the value that the swap expects, as in a loop that adds floats. The other looks
    at the swap's own word to see whether it is worth trying, as in a hash table or a lock.
    """
    swaps = [at for at, each in enumerate(program) if each.traits.atomic and compares(each)]
    if not swaps:
        return set()
    flow, found = _DataFlow(program, jump_tables), set()
    for at in swaps:
        swap = program[at]
        expected, word = flow.feeding(at, swap.operand("b")), flow.address_of(at)
        for earlier in flow.leading_to(at):
            load = program[earlier]
            may_be_checked = load.traits.loads and _may_share_memory(load, swap)
            if may_be_checked and (earlier in expected or flow.address_of(earlier) == word):
                found.add(earlier)
    return found


def stored_volatile_loads(
    program: Sequence[Instruction], own_roles: Sequence[int], jump_tables: Sequence[JumpTable]
) -> Iterator[tuple[int, int, bool]]:
    """Each volatile load, a store of what comes of it, and whether that updates the same word."""
    kinds = [role & (STRONG | WRITES | ATOMIC) for role in own_roles]
    if STRONG not in kinds:
        return
    flow = _DataFlow(program, jump_tables)
    for at, store in enumerate(program):
        if kinds[at] & (WRITES | ATOMIC) == WRITES and "b" in (s.name for s in store.form.slots):
            for load in flow.feeding(at, store.operand("b")):
                if kinds[load] == STRONG:
                    is_volatile = bool(kinds[at] & STRONG)
                    yield load, at, is_volatile and flow.address_of(load) == flow.address_of(at)


def compares(atomic: Instruction) -> bool:
    return any(slot.name == "c" for slot in atomic.form.slots)
