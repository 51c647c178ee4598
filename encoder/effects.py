"""What each instruction of a program touches, and where execution goes next."""

from collections.abc import Sequence
from typing import NamedTuple

from encoder.control import Control
from encoder.form import Unit
from encoder.image import branch_target
from encoder.instruction import Instruction
from encoder.operands import PT, RZ, P, R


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


_NOTHING: frozenset[str] = frozenset()


def effects_of(program: Sequence[Instruction | Control]) -> list[Effect]:
    """A bare Control stands for a word that could not be decoded."""
    # Decoding gives equal words the same operands object, and unrolled code repeats most words.
    touched: dict[tuple[int, int, tuple[str, ...]], tuple[frozenset[str], frozenset[str]]] = {}
    effects = []
    for index, each in enumerate(program):
        if isinstance(each, Control):
            effects.append(Effect(Unit.CONTROL, _NOTHING, _NOTHING, PT, "PT", each, (index + 1,)))
            continue
        form, guard = each.form, each.guard
        key = id(form), id(each.operands), each.modifiers
        if key not in touched:
            touched[key] = frozenset(each.reads), frozenset(each.writes)
        constant = guard.index == PT.index
        reads, writes = (_NOTHING, _NOTHING) if constant and guard.negated else touched[key]
        successors: tuple[int, ...] = (index + 1,)
        drains = None
        if form.unit is Unit.CONTROL and not (constant and guard.negated):
            if form.mnemonic == "DEPBAR" and constant:
                drains = int(each.operand("board").name[2:]), each.operand("count")
            elif form.mnemonic in ("BRA", "EXIT"):
                target = branch_target(each, index)
                successors = (() if constant else successors) + (
                    () if target is None else (target,)
                )
        late = _late_read(each) if form.unit is Unit.WIDE else None
        effects.append(
            Effect(
                form.unit, reads, writes, guard, guard.name, each.control, successors, drains, late
            )
        )
    return effects


def _late_read(wide: Instruction) -> str | None:
    last = wide.reads[-1:]
    is_addend = isinstance(wide.operands[-1], R) and wide.operands[-1] != RZ
    return last[0] if is_addend and wide.reads.count(last[0]) == 1 else None


def reachable(effects: Sequence[Effect]) -> list[int]:
    seen: set[int] = set()
    frontier = [0]
    while frontier:
        at = frontier.pop()
        if at not in seen and 0 <= at < len(effects):
            seen.add(at)
            frontier += effects[at].successors
    return sorted(seen)


def excludes(first: Effect, second: Effect) -> bool:
    """Whether the guards are opposites, so that no thread runs both while the predicate holds."""
    return first.guard.index == second.guard.index != PT.index and first.guard != second.guard
