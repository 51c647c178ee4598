"""What a thread's predicates must be, given that it ran an instruction, and where that leads it."""

from collections.abc import Sequence

from encoder.hazards.effects import Effect, RegisterSet
from encoder.operands import P

Conditions = frozenset[P]
"""Predicates, negated or not, that are true."""


def implied_by_guard(
    effects: Sequence[Effect], predecessors: Sequence[Sequence[int]], start: int
) -> Conditions:
    """What holds just after `start`, in a thread that ran it.

    That is its guard. It is also P, if the guard was last cleared unless P, and since then only
    set if P: hand-scheduled code turns a tile's loads off so, and then branches around their use.
    """
    first = effects[start]
    if first.guard_register is None:
        return frozenset()
    known, at = {first.guard}, start
    setters: set[P] = set()
    written: RegisterSet = frozenset()
    while not first.guard.negated and predecessors[at] == [at - 1]:
        earlier = effects[at := at - 1]
        written |= earlier.writes
        if first.guard_register not in earlier.writes:
            continue
        if earlier.guard_register is None or earlier.guard_register in written:
            break
        if earlier.clears and setters <= {~earlier.guard}:
            known.add(~earlier.guard)
            break
        setters.add(earlier.guard)
    return still_true(frozenset(known), first)


def still_true(known: Conditions, after: Effect) -> Conditions:
    return frozenset(each for each in known if each.register not in after.writes)


def successors_given(known: Conditions, effect: Effect) -> tuple[int, ...]:
    """Where a thread may go from the instruction. A branch lists its fall-through first.

    Where lanes may part, ptxas waits on both sides, so there both count.
    """
    if effect.follows_guard and effect.guard in known:
        return effect.successors[1:]
    if effect.follows_guard and ~effect.guard in known:
        return effect.successors[:1]
    return effect.successors
