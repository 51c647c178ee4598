"""A second opinion on scoreboards, to tell a redundant wait from one that the check misses.

The hazard check walks forward from each instruction. This carries the set of everything that is in
flight to a fixed point over the whole program, and shares with it only the control-flow graph and
the reading of a DEPBAR's operands.
"""

from typing import NamedTuple

from encoder.arch import SM86
from encoder.form import Unit
from encoder.hazards.effects import drained_by
from encoder.hazards.flow import successors_of
from encoder.hazards.latency import is_scoreboarded
from encoder.operands import PT

IN_ORDER = (Unit.SHARED, Unit.MUFU, Unit.FP64, Unit.CONVERT_64, Unit.REDUX)
IN_ORDER += (Unit.FP64_TENSOR, Unit.SPECIAL_UNIFORM, Unit.BARRIER_RESULT)
MEMORY = (Unit.SHARED, Unit.GLOBAL)


class Pending(NamedTuple):
    """A register that `unit` has yet to write, or to read. A wait on any of `boards` ends that."""

    register: str
    is_result: bool
    unit: Unit
    boards: frozenset
    unless: object
    """The guard under which it is not in flight, while that predicate keeps its value."""


def queues_behind(pending, unit):
    if not pending.is_result and pending.unit in MEMORY:
        return unit in MEMORY
    if not pending.is_result and pending.unit in (Unit.MBARRIER, Unit.BULK):
        return unit is pending.unit
    return unit is pending.unit and unit in IN_ORDER


def boards_of(each, is_result):
    return frozenset({each.control.write, None if is_result else each.control.read} - {None})


def emptied_by(each):
    drains = drained_by(each) if each.traits.drains_scoreboards and each.guard == PT else ()
    return (*each.control.waited, *(board for board, left in drains if not left))


def clashes(pending, each):
    if pending.is_result and pending.register == each.guard.name:
        return True
    if each.guard in (~PT, pending.unless):
        return False
    overwrites = pending.register in each.writes and not queues_behind(pending, each.form.unit)
    return overwrites or (pending.is_result and pending.register in each.reads)


def after(each, state, arch):
    unit = each.form.unit
    stands_still = each.opcode == "BAR.SYNC" and each.guard == PT
    for pending in state:
        if stands_still and not pending.is_result and pending.unit in MEMORY:
            continue
        later = boards_of(each, pending.is_result) if queues_behind(pending, unit) else frozenset()
        unless = None if pending.unless and pending.unless.name in each.writes else pending.unless
        yield pending._replace(boards=pending.boards | later, unless=unless)
    if is_scoreboarded(unit, arch) and each.guard != ~PT and not stands_still:
        unless = None if each.guard.name in each.writes else ~each.guard
        for name in each.writes:
            is_early = each.traits.answers_early and name[0] == "P"
            yield Pending(name, True, unit, boards_of(each, not is_early), unless)
        for name in each.reads:
            if (name[0] == "R" or unit is Unit.BULK) and name not in each.writes:
                yield Pending(name, False, unit, boards_of(each, False), unless)


def touches_something_in_flight(program, jump_tables=(), arch=SM86):
    successors = successors_of(program, jump_tables)
    seen = {0: set()}
    work = [(0, set())]
    while work:
        at, arriving = work.pop()
        each = program[at]
        state = [p for p in arriving if p.boards.isdisjoint(emptied_by(each))]
        if any(clashes(pending, each) for pending in state):
            return True
        leaving = {*after(each, state, arch)}
        for successor in successors[at]:
            fresh = leaving - seen.get(successor, set())
            if fresh or successor not in seen:
                seen.setdefault(successor, set()).update(fresh)
                work.append((successor, fresh))
    return False
