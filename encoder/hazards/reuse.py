"""Operands that are taken from the reuse cache after their register has changed.

Measured on GPUs by Huerta et al. ("Analyzing Modern NVIDIA GPU cores"): the cache has a place for
each of the two banks in each of the three operand positions. A `.reuse` flag keeps what was read
there, until the next read of that bank in that position. A write does not reach the cache.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from encoder.control import FOURTH_REUSE
from encoder.hazards.effects import Effect, excludes
from encoder.instruction import Instruction
from encoder.registers import PhysicalRegister

_FURTHEST = 16
"""How many instructions on a cached operand is followed."""


class StaleOperand(NamedTuple):
    """`keeper` caches the register, `writer` overwrites it, and `reader` gets the old value."""

    keeper: int
    writer: int
    reader: int
    register: PhysicalRegister


def _read_in(each: Instruction, flag: int) -> list[PhysicalRegister]:
    """The registers in the position of that reuse flag."""
    return [
        register
        for slot, operand in each.filled()
        if slot.reuse == flag
        for register in slot.registers(operand, each.modifiers)
    ]


def stale_operands(
    program: Sequence[Instruction | None], effects: Sequence[Effect], keeper: int
) -> Iterator[StaleOperand]:
    first = program[keeper]
    assert first
    for flag in (1, 2, 4, FOURTH_REUSE):
        for register in _read_in(first, flag) if first.control.reuse & flag else ():
            if register in effects[keeper].reads:
                yield from _followed(program, effects, keeper, flag, register)


def _followed(
    program: Sequence[Instruction | None],
    effects: Sequence[Effect],
    keeper: int,
    flag: int,
    register: PhysicalRegister,
) -> Iterator[StaleOperand]:
    """In straight code, for as long as the warp does not yield."""
    writer = None
    for at in range(keeper, min(keeper + _FURTHEST, len(program) - 1)):
        effect, following = effects[at], program[at + 1]
        if effect.control.yields or effect.successors != (at + 1,) or following is None:
            return
        if writer is None and register in effect.writes:
            writer = at
        read = _read_in(following, flag) if following.form.reuse_mask else following.registers_read
        if any(each.is_general and each.index % 2 == register.index % 2 for each in read):
            is_hit = following.form.reuse_mask and register in read
            if is_hit and writer is not None and not excludes(effects[writer], effects[at + 1]):
                yield StaleOperand(keeper, writer, at + 1, register)
            return
