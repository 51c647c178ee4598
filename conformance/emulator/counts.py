"""How often each instruction ran, and from that each line of source."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conformance.emulator.values import Array
from encoder import Binary
from encoder.arch import get_arch
from encoder.bits import WORD_BYTES
from encoder.cubin.code import unpadded
from encoder.instruction import Instruction
from encoder.operands import PT
from encoder.registers import physical
from encoder.traits import Space, Transfer

Line = tuple[str, int]
"""A file's name, and a line's number in it."""


class Counts(NamedTuple):
    """For each instruction: how many threads `reached` it, and whether its guard ever `held`."""

    reached: Array
    held: Array

    def plus(self, other: "Counts") -> "Counts":
        return Counts(self.reached + other.reached, self.held | other.held)


def line_counts(code: Binary, counts: Counts) -> dict[Line, int]:
    """Thread-instructions for each line that has code.

    A short branch is compiled to guarded instructions, which threads reach whichever way they go.
    If it was never taken, its line gets 0, and those count for the line of its condition.
    """
    length = len(unpadded(code.image, get_arch(code.arch))) // WORD_BYTES
    starts = [each.first for each in code.source_lines]
    places: defaultdict[Line, list[int]] = defaultdict(list)
    for each, end in zip(code.source_lines, [*starts[1:], length], strict=False):
        if own := range(each.first, min(end, length)):
            places[each.file, each.line] += own
    lines = {line: int(counts.reached[own].sum()) for line, own in sorted(places.items())}
    line_of = {at: line for line, own in places.items() for at in own}
    skipped = {
        line: line_of[condition]
        for line, own in places.items()
        if (condition := _condition_that_skipped(code.instructions, own, counts)) in line_of
    }
    for line, decided_at in skipped.items():
        if decided_at not in skipped:
            lines[decided_at] += lines[line]
            lines[line] = 0
    return lines


def _condition_that_skipped(
    program: Sequence[Instruction], own: Sequence[int], counts: Counts
) -> int:
    """The instruction of another line that kept this line from having any effect, or else -1."""
    reached = [at for at in own if counts.reached[at]]
    guarded = [at for at in reached if program[at].guard != PT]
    if not guarded or np.any(counts.held[guarded]):
        return -1
    if any(program[at].traits.transfer is Transfer.BRANCH for at in guarded):
        return -1
    # The compiler may compute a skipped store's address and value all the same.
    if others := [program[at] for at in reached if at not in guarded]:
        skips_an_effect = any(_has_effect(program[at]) and program[at].reads for at in guarded)
        if not skips_an_effect or any(map(_has_effect, others)):
            return -1
    conditions = [_writer_of_guard(program, at) for at in guarded]
    return conditions[0] if {*conditions}.isdisjoint(own) else -1


def _has_effect(instruction: Instruction) -> bool:
    traits = instruction.traits
    touches_memory = traits.space not in (None, Space.CONSTANT)
    return bool(traits.transfer or traits.barrier or (touches_memory and not traits.loads))


def _writer_of_guard(program: Sequence[Instruction], at: int) -> int:
    guard = physical(program[at].guard.file, program[at].guard.index)
    return next((each for each in range(at)[::-1] if guard in program[each].registers_written), -1)
