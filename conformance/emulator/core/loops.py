"""The loops around an instruction, and what decides whether a thread leaves them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from conformance.emulator.core.access_roles import sources_of
from conformance.emulator.operands import row_of
from conformance.emulator.semantics.registry import is_control_flow
from encoder.binary import Binary
from encoder.hazards.flow import Successors, predecessors_of, reachable, successors_of
from encoder.instruction import Instruction
from encoder.traits import Space, Transfer


class Steering(NamedTuple):
    rows: frozenset[int]
    """The registers that a branch or an access depends on. A count of the polls is not one."""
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
            steering = _steering_of([self._code.instructions[at] for at in loop])
            self._known |= dict.fromkeys({place, *loop}, steering)
        return self._known[place]


def _steering_of(body: Sequence[Instruction]) -> Steering:
    acting = (
        each for each in body if is_control_flow(each) or each.traits.space or each.traits.bulk
    )
    needed, count = {register for each in acting for register in sources_of(each)}, -1
    while count != len(needed):
        count = len(needed)
        for each in body:
            if not needed.isdisjoint(each.registers_written):
                needed.update(sources_of(each))
    touches_global = any(each.traits.space in (Space.GLOBAL, Space.GENERIC) for each in body)
    return Steering(frozenset(map(row_of, needed)), touches_global)
