"""What each instruction of a program touches, and where execution goes next."""

from collections.abc import Sequence
from typing import NamedTuple

from encoder.binary import JumpTable
from encoder.control import SAFE, Control
from encoder.form import Unit
from encoder.hazards.flow import successors_of
from encoder.instruction import Instruction
from encoder.operands import PT, RZ, P, R, Scoreboards
from encoder.registers import PhysicalRegister
from encoder.traits import Space, Transfer

RegisterSet = frozenset[PhysicalRegister]
Drains = tuple[tuple[int, int], ...]
"""For DEPBAR: scoreboards, each with how many of its newest counts may stay outstanding."""


class Effect(NamedTuple):
    """All that the hazard rules need to know of one instruction."""

    unit: Unit
    reads: RegisterSet
    writes: RegisterSet
    guard: P
    guard_register: PhysicalRegister | None
    """None for PT."""
    control: Control
    successors: tuple[int, ...]
    """Indices, which may lie outside the program."""
    drains: Drains = ()
    addend: RegisterSet = frozenset()
    """For IMAD.WIDE: the words of C that are not factors too."""
    blocks: bool = False
    """For a BAR that waits at once: the warp stands still until the memory queue reaches it."""
    loads_local: bool = False
    calls: bool = False
    answers_early: bool = False
    copies: bool = False
    follows_guard: bool = False
    """For BRA.U, if its guard alone decides. The lanes are taken to agree on that."""
    clears: bool = False
    """Whether it makes false every predicate that it writes."""
    meets: bool = False
    """For a BAR that every thread waits at, at once or later."""
    fenced: RegisterSet = frozenset()
    """For WARPGROUP.ARRIVE: the registers that it hands to products. Measured: ptxas waits for a
    load of one here at the latest, and never on the product."""


_NOTHING: RegisterSet = frozenset()


def effects_of(
    program: Sequence[Instruction | None], jump_tables: Sequence[JumpTable] = ()
) -> list[Effect]:
    """The effect of each instruction.

    None stands for a word that is not understood. It touches nothing, and ends every path.
    """
    # Decoding gives equal words the same operands object, and unrolled code repeats most words.
    touched: dict[tuple[int, int, tuple[str, ...]], tuple[RegisterSet, RegisterSet]] = {}
    effects = []
    for each, successors in zip(program, successors_of(program, jump_tables), strict=True):
        if each is None:
            effects.append(Effect(Unit.CONTROL, _NOTHING, _NOTHING, PT, None, SAFE, successors))
            continue
        form, traits, guard = each.form, each.form.traits, each.guard
        key = id(form), id(each.operands), each.modifiers
        if key not in touched:
            touched[key] = frozenset(each.registers_read), frozenset(each.registers_written)
        constant = guard.index == PT.index
        reads, writes = (_NOTHING, _NOTHING) if constant and guard.negated else touched[key]
        drains: Drains = ()
        if traits.drains_scoreboards and guard == PT:
            drains = drained_by(each)
        addend = _addend(each) if form.unit in (Unit.WIDE, Unit.HIGH) else _NOTHING
        meets = traits.barrier and guard == PT and not each.has("ARV")
        blocks = meets and not each.has("DEFER_BLOCKING")
        effects.append(
            Effect(
                form.unit, reads, writes, guard, guard.register, each.control, successors, drains,
                addend, blocks, meets=meets,
                loads_local=traits.loads and traits.space is Space.LOCAL,
                calls=traits.transfer is Transfer.CALL,
                answers_early=traits.answers_early,
                copies=traits.copies_async,
                follows_guard=traits.transfer is Transfer.BRANCH and _follows_guard(each),
                clears=traits.unpacks_predicates and each.operand("a") == RZ,
            )
        )  # fmt: skip
    for at, each in enumerate(program):
        if each is not None and each.traits.fences_products and each.guard == PT:
            effects[at] = effects[at]._replace(fenced=_fenced_by(at, program, effects))
    return effects


def _fenced_by(
    fence: int, program: Sequence[Instruction | None], effects: Sequence[Effect]
) -> RegisterSet:
    """The general registers of the products that follow, up to the next fence."""
    fenced: set[PhysicalRegister] = set()
    frontier, seen = [*effects[fence].successors], set()
    while frontier:
        at = frontier.pop()
        if at in seen or not 0 <= at < len(program) or (each := program[at]) is None:
            continue
        seen.add(at)
        if each.traits.multiplies_async:
            fenced |= effects[at].reads | effects[at].writes
        if not each.traits.fences_products:
            frontier += effects[at].successors
    return frozenset(each for each in fenced if each.is_general)


def drained_by(depbar: Instruction) -> Drains:
    """The scoreboards that a DEPBAR waits on."""
    last = depbar.operands[-1]
    emptied = last.numbers if isinstance(last, Scoreboards) else ()
    drains = tuple((board, 0) for board in emptied)
    if depbar.has("LE"):
        return (int(depbar.operand("board").name[2:]), depbar.operand("count")), *drains
    return drains


def _follows_guard(branch: Instruction) -> bool:
    others = [each for each in branch.operands if isinstance(each, P) and each != PT]
    return branch.modifier("divergence", "") == "U" and not branch.has("ANY") and not others


def _addend(wide: Instruction) -> RegisterSet:
    addend = wide.operand("c")
    words = addend.registers(2) if isinstance(addend, R) else ()
    return frozenset(each for each in words if wide.registers_read.count(each) == 1)


def excludes(first: Effect, second: Effect) -> bool:
    """Whether the guards are opposites, so that no thread runs both while the predicate holds."""
    return (
        first.guard_register is not None
        and first.guard_register is second.guard_register
        and first.guard != second.guard
    )
