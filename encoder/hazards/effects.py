"""What each instruction of a program touches, and where execution goes next."""

from collections.abc import Sequence
from typing import NamedTuple

from encoder.binary import JumpTable
from encoder.control import SAFE, Control
from encoder.form import Unit
from encoder.hazards.flow import successors_of
from encoder.instruction import Instruction
from encoder.operands import PT, P, R, Scoreboards

Drains = tuple[tuple[int, int], ...]
"""For DEPBAR: scoreboards, each with how many of its newest counts may stay outstanding."""


class Effect(NamedTuple):
    unit: Unit
    reads: frozenset[str]
    writes: frozenset[str]
    guard: P
    guard_name: str
    control: Control
    successors: tuple[int, ...]
    """Indices, which may lie outside the program."""
    drains: Drains = ()
    late_read: str | None = None
    """For IMAD.WIDE: the high word of its addend, unless that is a factor too."""
    blocks: bool = False
    """For a BAR that is not deferred: the warp stands still until the memory queue reaches it."""
    loads_local: bool = False


_NOTHING: frozenset[str] = frozenset()


def effects_of(
    program: Sequence[Instruction | None], jump_tables: Sequence[JumpTable] = ()
) -> list[Effect]:
    """None stands for a word that is not understood. It touches nothing, and ends every path."""
    # Decoding gives equal words the same operands object, and unrolled code repeats most words.
    touched: dict[tuple[int, int, tuple[str, ...]], tuple[frozenset[str], frozenset[str]]] = {}
    effects = []
    for each, successors in zip(program, successors_of(program, jump_tables), strict=True):
        if each is None:
            effects.append(Effect(Unit.CONTROL, _NOTHING, _NOTHING, PT, "PT", SAFE, successors))
            continue
        form, guard = each.form, each.guard
        key = id(form), id(each.operands), each.modifiers
        if key not in touched:
            touched[key] = frozenset(each.reads), frozenset(each.writes)
        constant = guard.index == PT.index
        reads, writes = (_NOTHING, _NOTHING) if constant and guard.negated else touched[key]
        drains: Drains = ()
        if form.mnemonic == "DEPBAR" and guard == PT:
            drains = drained_by(each)
        late = _late_read(each) if form.unit in (Unit.WIDE, Unit.HIGH) else None
        blocks = form.mnemonic == "BAR" and guard == PT and "DEFER_BLOCKING" not in each.modifiers
        touches = form.unit, reads, writes, guard, guard.name
        local = form.mnemonic == "LDL"
        effects.append(Effect(*touches, each.control, successors, drains, late, blocks, local))
    return effects


def drained_by(depbar: Instruction) -> Drains:
    last = depbar.operands[-1]
    emptied = last.numbers if isinstance(last, Scoreboards) else ()
    counted = int(depbar.operand("board").name[2:]), depbar.operand("count")
    return (counted, *((board, 0) for board in emptied))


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
