"""How many registers a thread has at each instruction, given that USETMAXREG changes the count.

Measured: where paths with different counts meet, ptxas keeps to the least.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from encoder.hazards.conditions import Conditions
from encoder.hazards.flow import Successors
from encoder.instruction import Instruction
from encoder.operands import PT, P


class RegisterLimit(NamedTuple):
    """`setter` is the USETMAXREG that left so many, or that asked for more and `was_refused`."""

    registers: int
    setter: int | None = None
    was_refused: bool = False


def register_limits(
    program: Sequence[Instruction | None], successors: Successors, declared: int
) -> list[RegisterLimit]:
    """The least on any known path to each instruction, or else the most that is set anywhere."""
    launched = RegisterLimit(declared)
    set_by = {
        at: RegisterLimit(each.operand("count"), at)
        for at, each in enumerate(program)
        if each is not None and each.traits.sets_register_count
    }
    if not set_by:
        return [launched] * len(program)
    most = max(launched, *set_by.values(), key=_size)
    limits = [most] * len(program)
    # After a refusal, the predicates that show it are followed, since they lead back to try again.
    paths: list[tuple[int, RegisterLimit, Conditions]] = [(0, launched, frozenset())]
    seen = set()
    while paths:
        at, limit, known = path = paths.pop()
        if path in seen or not 0 <= at < len(program) or (each := program[at]) is None:
            continue
        seen.add(path)
        limits[at] = min(limit, limits[at], key=_size)
        if at in set_by and each.guard != ~PT:
            paths.append((at + 1, set_by[at], frozenset()))
            if each.traits.takes_registers:
                answer = each.operand("u")
                refused = frozenset({~answer} if answer.register else ())
                paths.append((at + 1, RegisterLimit(limit.registers, at, True), refused))
            if each.guard == PT:
                continue
        onward = _onward(each, at, successors[at], known) if known else successors[at]
        known = known and frozenset(_known_after(each, known))
        paths += [(successor, limit, known) for successor in onward]
    return limits


def _size(limit: RegisterLimit) -> tuple[int, bool]:
    return limit.registers, not limit.was_refused


def _value(predicate: object, known: Conditions) -> bool | None:
    if not isinstance(predicate, P):
        return None
    if predicate.register is None:
        return not predicate.negated
    return True if predicate in known else False if ~predicate in known else None


def _onward(
    each: Instruction, at: int, successors: tuple[int, ...], known: Conditions
) -> tuple[int, ...]:
    """A conditional transfer lists its fall-through first."""
    asks_the_warp = each.modifier("divergence", "") in ("DIV", "CONV")
    if not each.traits.transfer or asks_the_warp or successors[:1] != (at + 1,):
        return successors
    conditions = [each.guard, *(operand for operand in each.operands if isinstance(operand, P))]
    values = {_value(condition, known) for condition in conditions}
    if False in values:
        return successors[:1]
    is_decided = values == {True} and any(condition.register for condition in conditions)
    return successors[1:] if is_decided else successors


def _known_after(each: Instruction, known: Conditions) -> Iterator[P]:
    written = each.registers_written
    yield from (predicate for predicate in known if predicate.register not in written)
    if each.traits.combines_predicates and each.guard == PT:
        p, q, r = (_value(each.operand(name), known) for name in "pqr")
        result = each.operand("u")
        if p is not None and q is not None and r is not None and written == (result.register,):
            yield result if each.operand("u_table") >> 4 * p + 2 * q + r & 1 else ~result
