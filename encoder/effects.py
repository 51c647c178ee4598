"""What each instruction of a program touches, and where execution goes next."""

from collections.abc import Sequence
from typing import NamedTuple

from encoder.binary import JumpTable
from encoder.bits import bits
from encoder.control import Control
from encoder.flow import successors_of
from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import PT, P, R, Scoreboards


class Effect(NamedTuple):
    unit: Unit
    reads: frozenset[str]
    writes: frozenset[str]
    guard: P
    guard_name: str
    control: Control
    successors: tuple[int, ...]
    """Indices, which may lie outside the program."""
    drains: tuple[int, int] | None = None
    """For DEPBAR: a scoreboard, and how many of its newest counts may stay outstanding."""
    late_read: str | None = None
    """For IMAD.WIDE: the high word of its addend, unless that is a factor too."""
    blocks: bool = False
    """For a BAR that is not deferred: the warp stands still until the memory queue reaches it."""


_NOTHING: frozenset[str] = frozenset()


def effects_of(
    program: Sequence[Instruction | Control], jump_tables: Sequence[JumpTable] = ()
) -> list[Effect]:
    """A bare Control stands for a word that could not be decoded."""
    # Decoding gives equal words the same operands object, and unrolled code repeats most words.
    touched: dict[tuple[int, int, tuple[str, ...]], tuple[frozenset[str], frozenset[str]]] = {}
    effects = []
    for each, successors in zip(program, successors_of(program, jump_tables), strict=True):
        if isinstance(each, Control):
            effects.append(Effect(Unit.CONTROL, _NOTHING, _NOTHING, PT, "PT", each, successors))
            continue
        form, guard = each.form, each.guard
        key = id(form), id(each.operands), each.modifiers
        if key not in touched:
            touched[key] = frozenset(each.reads), frozenset(each.writes)
        constant = guard.index == PT.index
        reads, writes = (_NOTHING, _NOTHING) if constant and guard.negated else touched[key]
        control, drains = each.control, None
        if form.mnemonic == "DEPBAR" and guard == PT:
            drains = int(each.operand("board").name[2:]), each.operand("count")
            control = control._replace(wait=control.wait | bits(*also_waited(each)))
        late = _late_read(each) if form.unit in (Unit.WIDE, Unit.HIGH) else None
        blocks = form.mnemonic == "BAR" and guard == PT and "DEFER_BLOCKING" not in each.modifiers
        touches = form.unit, reads, writes, guard, guard.name
        effects.append(Effect(*touches, control, successors, drains, late, blocks))
    return effects


def also_waited(depbar: Instruction) -> tuple[int, ...]:
    last = depbar.operands[-1]
    return last.numbers if isinstance(last, Scoreboards) else ()


def _late_read(wide: Instruction) -> str | None:
    addend = wide.operand("c")
    high = addend.names(2)[1:] if isinstance(addend, R) else ()
    return next((name for name in high if wide.reads.count(name) == 1), None)


def excludes(first: Effect, second: Effect) -> bool:
    """Whether the guards are opposites, so that no thread runs both while the predicate holds."""
    return (
        first.guard_name == second.guard_name
        and first.guard.index != PT.index
        and first.guard != second.guard
    )
