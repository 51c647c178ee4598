"""Races, found from who touched each byte and what orders them, and not from how they ran.

Two accesses race if one is a write and nothing orders them, unless neither is plain. A volatile
store counts as an atomic, and a volatile load is a poll. An atomic of one block's scope is plain
to other blocks.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from conformance.emulator.blocks import Blocks
from conformance.emulator.history import Kind, Shadow
from conformance.emulator.memory import Access
from conformance.emulator.ordering import Ordering
from conformance.emulator.values import Array, Mask

_CLASHES: dict[Kind, tuple[Kind, ...]] = {
    "read": ("write", "atomic", "block atomic"),
    "write": ("write", "read", "atomic", "block atomic", "poll"),
    "atomic": ("write", "read", "block atomic"),
    "block atomic": ("write", "read", "atomic", "block atomic"),
    "poll": ("write",),
}
VERBS = {
    "read": "reads",
    "write": "writes",
    "atomic": "atomically updates",
    "block atomic": "updates, atomically for its block alone,",
    "poll": "reads",
}
_NO_FENCE = "nothing orders two blocks but a fence after the one and a poll before the other"
_ATOMICS = frozenset({"atomic", "block atomic"})


class StoredValues(NamedTuple):
    """What a write stores: `words` for every lane of the batch, and a way to ask which of the
    access's lanes leave memory as it was.
    """

    words: Sequence[Array]
    unchanged: Callable[[], Mask]


def _raise(stamps: Array, cells: Array, new: Array, contiguous: bool) -> None:
    if contiguous:  # As most accesses are, and several times faster.
        run = stamps[cells[0] : cells[-1] + 1]
        np.maximum(run, new, out=run)
    else:
        np.maximum.at(stamps, cells, new)


class _Touch(NamedTuple):
    """One cell for each lane, of the access being checked."""

    shadow: Shadow
    kind: Kind
    lanes: Array
    cells: Array
    at: int


class RaceDetector:
    def __init__(self, batch: Blocks, ordering: Ordering) -> None:
        self._batch = batch
        self._ordering = ordering

    def access(
        self,
        shadow: Shadow,
        kind: Kind,
        access: Access,
        at: int,
        stored: StoredValues | None = None,
    ) -> None:
        ordering, lanes = self._ordering, access.lanes
        shadow.refine(access.grain)
        parts, access = access.grain // shadow.grain, access.in_cells_of(shadow.grain)
        stamps = ordering.stamp(lanes, at)
        # Shared memory is one block's own, so only stamps since the last barrier can matter.
        shared = shadow.per_block is not None
        oldest = stamps >> ordering.epoch_at << ordering.epoch_at if shared else 1
        clashes = [
            other
            for other in _CLASHES[kind]
            if other in shadow.stamps
            and (not shared or shadow.last_generation[other] == ordering.generation)
        ]
        shadow.last_generation[kind] = ordering.generation
        if kind == "block atomic" and kind not in clashes:  # It can race with itself.
            clashes.append(kind)
        cells = access.cells
        contiguous = cells[-1] - cells[0] + 1 == len(cells) and bool((cells[1:] > cells[:-1]).all())
        for step in range(access.span):
            now = _Touch(shadow, kind, lanes, access.cells + step if step else access.cells, at)
            if not stored:
                highest, lowest = shadow.of(kind)
                _raise(highest, now.cells, stamps, contiguous)
                _raise(lowest, now.cells, stamps ^ ordering.whose, contiguous)
            for other in clashes:
                for earlier in self._earlier(shadow, other, now.cells):
                    racing = self._unordered(earlier, stamps, oldest, now, other)
                    if len(racing):
                        same = stored.unchanged()[racing] if stored and other == "write" else None
                        self._report(now, racing, other, earlier, same)
            if stored:
                (writers,) = shadow.of(kind)
                writers[now.cells] = stamps
                self._check_collisions(
                    now, writers.take(now.cells), stamps, stored.words[step // parts]
                )

    def _earlier(self, shadow: Shadow, kind: Kind, cells: Array) -> list[Array]:
        highest, *flipped = (stamps.take(cells) for stamps in shadow.of(kind))
        whose = self._ordering.whose
        return [highest, *(np.where(lowest == 0, 0, lowest ^ whose) for lowest in flipped)]

    def _unordered(
        self, earlier: Array, stamps: Array, oldest: Array | int, now: _Touch, other: Kind
    ) -> Array:
        """The positions at which nothing orders the earlier access before this one."""
        ordering = self._ordering
        if not earlier.any():
            return earlier[:0]
        whose = -1 << ordering.block_at if {now.kind, other} <= _ATOMICS else ordering.whose
        at = np.flatnonzero((earlier >= oldest) & ((earlier ^ stamps) & whose != 0))
        if not len(at):
            return at
        strong = other not in ("read", "write")
        return at.compress(~ordering.orders(earlier[at], stamps[at], now.lanes[at], strong=strong))

    def _check_collisions(self, now: _Touch, winners: Array, stamps: Array, values: Array) -> None:
        """Lanes of one instruction that store to one cell. It is harmless within a warp if they
        store the same value, unless several read that cell first, which is a lost update.
        """
        ordering, at = self._ordering, np.flatnonzero(winners != stamps)
        if not len(at):
            return
        same = values[ordering.lane_in_batch(winners[at])] == values[now.lanes[at]]
        if "read" in now.shadow.stamps:
            highest, lowest = self._earlier(now.shadow, "read", now.cells[at])
            recent = (highest ^ stamps[at]) >> ordering.epoch_at == 0
            same &= ~(recent & ((highest ^ lowest) >> ordering.thread_at != 0))
        racing = ~(ordering.same_warp(winners[at], stamps[at]) & same)
        if racing.any():
            self._report(now, at[racing], "write", winners, same[racing])

    def _report(
        self, now: _Touch, racing: Array, other: Kind, earlier: Array, same: Mask | None
    ) -> None:
        """`same` says which of the racing pairs are two stores of one value."""
        batch, launch, shadow = self._batch, self._batch.launch, now.shadow
        only_same = same is not None and same.all()
        if only_same and "same-value" in launch.allow:
            return
        first = racing[0 if same is None else same.argmin()]
        ordinal, number, related = self._ordering.locate(int(earlier[first]))
        (block, thread), lane = launch.locate(ordinal, number), int(now.lanes[first])
        same_block = ordinal == batch.first + batch.block_of[lane]
        byte = shadow.grain * now.cells[first] % (shadow.per_block or shadow.size)
        reason = (
            f"this thread {VERBS[now.kind]} byte {byte} of {shadow.name}, which thread {thread} "
            f"{'' if same_block else f'of block {block} '}{VERBS[other]} at "
            f"{launch.describe(related)}, and "
            f"{'no barrier lies between the two' if same_block else _NO_FENCE}"
        )
        if only_same:
            reason += "; both store the same value, so if that is meant, allow 'same-value'"
        raise batch.fault("race", reason, now.at, lane, buffer=shadow.name, related=related)
