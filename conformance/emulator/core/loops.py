"""The loops around an instruction, and what decides whether a thread leaves them."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from conformance.emulator.core.access_roles import sources_of
from conformance.emulator.native import bits_of
from conformance.emulator.operands import row_of
from conformance.emulator.semantics.registry import is_control_flow
from encoder.binary import Binary
from encoder.hazards.flow import Successors, predecessors_of, reachable, successors_of
from encoder.instruction import Instruction
from encoder.operands import PT
from encoder.registers import PhysicalRegister
from encoder.traits import Space, Transfer


class Steering(NamedTuple):
    rows: tuple[int, ...]
    """The registers that a branch or an access depends on, unlike a count of the polls."""
    touches_global: bool


class Loops:
    def __init__(self, code: Binary) -> None:
        self._code = code
        self._known: dict[int, Steering] = {}

    @cached_property
    def _graph(self) -> tuple[Successors, list[list[int]]]:
        """Successors and predecessors. An indirect branch is taken to lead anywhere."""
        program = self._code.instructions
        successors = successors_of(program, self._code.jump_tables)
        for at, each in enumerate(program):
            if each.traits.transfer in (
                Transfer.INDIRECT_BRANCH,
                Transfer.INDIRECT_CALL,
                Transfer.RETURN,
            ):
                successors[at] = (*range(len(program)),)
        return successors, predecessors_of(successors)

    def around(self, place: int) -> Steering:
        if place not in self._known:
            loop = {*reachable(self._graph[0], place)} & {*reachable(self._graph[1], place)}
            self._known[place] = Steering((), False)
            self._known |= _Slice(self._code.instructions, *self._graph, loop).steering()
        return self._known[place]


def _rows(registers: Iterable[PhysicalRegister]) -> int:
    return sum({1 << row_of(each) for each in registers})


class _Slice:
    """The instructions of a loop that matter to its accesses and its exits, and what they need.

    A branch matters only if its ways lead to different ones of those. So a back-off that only
    sleeps, however it reads the clock, does not.
    """

    def __init__(
        self,
        program: Sequence[Instruction],
        successors: Successors,
        predecessors: Sequence[Sequence[int]],
        loop: set[int],
    ) -> None:
        self._body = {at: program[at] for at in loop}
        self._successors, self._predecessors = successors, predecessors
        self._branches = {at for at in loop if program[at].traits.transfer is Transfer.BRANCH}
        self._kept = {at for at in loop - self._branches if _acts(program[at])}
        self._needed = dict.fromkeys(loop, 0)
        """The rows that matter on entry to each instruction."""

    def steering(self) -> dict[int, Steering]:
        pending = {*self._kept}
        while True:
            self._follow_back(pending)
            if not (pending := {at for at in self._branches - self._kept if self._decides(at)}):
                break
            self._kept |= pending
        spaces = {each.traits.space for each in self._body.values()}
        touches_global = not spaces.isdisjoint((Space.GLOBAL, Space.GENERIC))
        distinct = {*self._needed.values()}
        listed = {rows: Steering(tuple(bits_of(rows)), touches_global) for rows in distinct}
        return {at: listed[rows] for at, rows in self._needed.items()}

    def _follow_back(self, pending: set[int]) -> None:
        while pending:
            each = self._body[at := pending.pop()]
            needed = reduce(or_, (self._needed.get(after, 0) for after in self._successors[at]), 0)
            written = _rows(each.registers_written)
            if at in self._kept or needed & written:
                self._kept.add(at)
                if each.guard == PT:
                    needed &= ~written
                needed |= _rows(sources_of(each))
            if needed != self._needed[at]:
                self._needed[at] = needed
                pending.update(self._body.keys() & self._predecessors[at])

    def _decides(self, branch: int) -> bool:
        """One that can come back to itself, as in a delay, decides too."""
        passed: set[int] = set()
        reached: set[int] = set()
        frontier = [*self._successors[branch]]
        while frontier and len(reached) < 2:
            if (at := frontier.pop()) in self._kept or at not in self._body:
                reached.add(at)
            elif at not in passed:
                passed.add(at)
                frontier += self._successors[at]
        return len(reached) > 1 or branch in passed


def _acts(each: Instruction) -> bool:
    traits = each.traits
    return bool((is_control_flow(each) and not traits.sleeps) or traits.space or traits.bulk)
