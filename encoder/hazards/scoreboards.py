"""Variable latencies: what touches an instruction's registers before a wait has released them.

A scoreboard is a counter that several instructions may share. Three more rules keep ptxas's code
free of false alarms:

A. Waiting for an instruction's result also frees its sources.
B. A unit works in order, so a wait on one instruction frees the sources of those before it in
   that unit and, except for global memory, completes their results. For sources, shared and global
   memory count as one unit. Bulk copies only read their sources in order.
C. For the same reason an instruction may overwrite what an earlier one of its unit has yet to read
   or write. A global load is only seen to do that to the sources of another global load, and a
   local one also to those of a shared access or a copy.

A barrier is not a wait. But one without DEFER_BLOCKING, which ptxas emits up to CUDA 12.2, frees
the sources of the accesses before it. `drained` has two cases in which time stands for a wait.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from encoder.control import SCOREBOARDS
from encoder.form import Unit
from encoder.hazards import latency
from encoder.hazards.conditions import Conditions, still_true, successors_given
from encoder.hazards.effects import Effect, excludes
from encoder.registers import PhysicalRegister

Cover = tuple[int, ...]
"""For each scoreboard: -1 if waiting on it proves nothing, else how many newer counts it has."""


class Conflict(NamedTuple):
    """Instruction `second` touches a register that `first` has yet to release.

    `boards` are the scoreboards on which a wait at `second` would settle it.
    """

    kind: str
    first: int
    second: int
    register: PhysicalRegister
    boards: tuple[int, ...]


def unreleased(
    effects: Sequence[Effect], start: int, deepest_drain: int, known: Conditions
) -> Iterator[Conflict]:
    """Walk forward from one scoreboarded instruction, for its results and then for its sources.

    `deepest_drain` is the largest count in any DEPBAR, past which counts need not be told apart.
    """
    paths = partial(walk, effects, start, deepest_drain, known=known)
    yield from paths(latency.RESULT_QUEUES, of_results=True)
    yield from paths(latency.SOURCE_QUEUES, of_results=False)


def walk(
    effects: Sequence[Effect],
    start: int,
    deepest: int,
    queues: latency.Queues,
    *,
    of_results: bool,
    known: Conditions = frozenset(),
) -> Iterator[Conflict]:
    """The first conflicts on each path from `start`, with its results or else its sources.

    Paths that a thread cannot take, given what is `known` of its predicates, are left out.
    """
    first = effects[start]
    early = frozenset(each for each in first.writes if first.answers_early and each.is_predicate)
    if of_results:
        held = first.writes - early
    elif first.unit is Unit.BULK:
        held = first.reads
    else:  # Other units read predicates and uniform registers at issue.
        held = frozenset(each for each in first.reads - first.writes if each.is_general) | early
    if not held or (first.blocks and not of_results):
        return
    queue = queues.get(first.unit, ())

    def counted(cover: Cover, by: Effect) -> Cover:
        counts = list(cover)
        for board in {by.control.write, None if of_results else by.control.read}:
            if board is not None and board in SCOREBOARDS:
                counts[board] = min(counts[board] + 1, deepest)
        return tuple(counts)

    paths = [(at, held, counted((-1,) * 6, first), True, known) for at in first.successors]
    seen = set()
    while paths:
        at, held, cover, guard_holds, known = path = paths.pop()
        if path in seen:
            continue
        seen.add(path)
        while held and 0 <= at < len(effects):
            second = effects[at]
            if (second.control.wait or second.drains) and _releases(second, cover):
                break
            if second.blocks and not of_results and Unit.SHARED in queue:
                break
            if second.fenced and of_results and not held.isdisjoint(second.fenced):
                boards = tuple(board for board in SCOREBOARDS if cover[board] >= 0)
                for register in held & second.fenced:
                    yield Conflict("fence-before-wait", start, at, register, boards)
                break
            same_queue = second.unit in queue
            if (
                not (held.isdisjoint(second.writes) and held.isdisjoint(second.reads))
                or second.guard_register in held
            ):
                apart = guard_holds and excludes(first, second)
                used = held & (
                    {second.guard_register} if apart else second.reads | {second.guard_register}
                )
                read = used if of_results else used & early
                may_overwrite = (
                    second.unit is Unit.SHARED
                    or (first.writes and second.unit is first.unit)
                    or (second.loads_local and (first.unit is Unit.SHARED or first.copies))
                )
                written = (
                    frozenset()
                    if (same_queue and may_overwrite) or apart
                    else held & second.writes - read
                )
                boards = tuple(board for board in SCOREBOARDS if cover[board] >= 0)
                for register in read:
                    yield Conflict("read-before-wait", start, at, register, boards)
                for register in written:
                    kind = "write-before-wait" if of_results else "overwrite-before-wait"
                    yield Conflict(kind, start, at, register, boards)
                if read or written:
                    break  # The one wait that settles this settles what follows too.
                if (
                    same_queue
                    and not apart
                    and (second.guard_register is None or second.guard == first.guard)
                ):
                    # From here on, the later instruction's own walk stands for this one.
                    held = held - second.writes - (frozenset() if of_results else second.reads)
            if same_queue:
                cover = counted(cover, second)
            guard_holds = guard_holds and first.guard_register not in second.writes
            known = known and still_true(known, second)
            if second.successors != (at + 1,):
                onward = successors_given(known, second)
                paths += [(successor, held, cover, guard_holds, known) for successor in onward]
                break
            at += 1


def _releases(waiter: Effect, cover: Cover) -> bool:
    if any(cover[board] >= left for board, left in waiter.drains):
        return True
    wait = waiter.control.wait
    return any(wait >> board & 1 and newer >= 0 for board, newer in enumerate(cover))
