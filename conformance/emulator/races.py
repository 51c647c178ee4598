"""Races, found from who touched each byte and what orders them, and not from how they ran.

Two accesses race if one is a write and nothing orders them, unless neither is plain. A volatile
store counts as an atomic, and a volatile load is a poll.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from conformance.emulator.memory import Access, sparse_zeros
from conformance.emulator.ordering import Ordering
from conformance.emulator.values import WARP, Array

if TYPE_CHECKING:
    from conformance.emulator.batch import Batch

Kind = Literal["read", "write", "atomic", "poll"]
_CLASHES: dict[Kind, tuple[Kind, ...]] = {
    "read": ("write", "atomic"),
    "write": ("write", "read", "atomic", "poll"),
    "atomic": ("write", "read"),
    "poll": ("write",),
}
VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates", "poll": "reads"}


class Shadow:
    """Stamps of past accesses to each cell of one memory, where zero means none.

    One writer is enough, since an earlier one was ordered before it. Of each other kind, the
    lowest and the highest are kept: if any of them races with a write, one of those two does.
    """

    def __init__(self, name: str, size: int, *, per_block: int | None = None) -> None:
        self.name = name
        self.size = size
        self.per_block = per_block
        self.grain = 4
        self.stamps: dict[Kind, list[Array]] = {}
        self.last_generation: dict[Kind, int] = {}

    def of(self, kind: Kind) -> list[Array]:
        if kind not in self.stamps:
            cells, copies = -(-self.size // self.grain), 1 if kind == "write" else 2
            self.stamps[kind] = [sparse_zeros(cells, np.int64) for _ in range(copies)]
        return self.stamps[kind]

    def refine(self, grain: int) -> None:
        """Cells are words until something narrower is touched."""
        if grain < self.grain:
            for arrays in self.stamps.values():
                arrays[:] = (np.repeat(stamps, self.grain // grain) for stamps in arrays)
            self.grain = grain


class RaceDetector:
    def __init__(self, batch: "Batch", ordering: Ordering) -> None:
        self._batch = batch
        self._ordering = ordering

    def access(
        self, shadow: Shadow, kind: Kind, access: Access, at: int, values: Sequence[Array] = ()
    ) -> None:
        """`values` are the words that a write stores, for every lane of the batch."""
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
        for step in range(access.span):
            cells = access.cells + step if step else access.cells
            for other in clashes:
                for earlier in self._earlier(shadow, other, cells):
                    racing = self._unordered(earlier, stamps, oldest, lanes)
                    self._report(racing, shadow, kind, other, earlier, lanes, cells, at)
            if kind == "write":
                (writers,) = shadow.of(kind)
                writers[cells] = stamps
                winners = writers.take(cells)
                racing = self._collisions(
                    shadow, winners, stamps, lanes, cells, values[step // parts]
                )
                self._report(racing, shadow, kind, kind, winners, lanes, cells, at)
            else:
                highest, lowest = shadow.of(kind)
                np.maximum.at(highest, cells, stamps)
                np.maximum.at(lowest, cells, stamps ^ ordering.whose)

    def _earlier(self, shadow: Shadow, kind: Kind, cells: Array) -> list[Array]:
        highest, *flipped = (stamps.take(cells) for stamps in shadow.of(kind))
        whose = self._ordering.whose
        return [highest, *(np.where(lowest == 0, 0, lowest ^ whose) for lowest in flipped)]

    def _unordered(self, earlier: Array, stamps: Array, oldest: Array | int, lanes: Array) -> Array:
        """The positions at which nothing orders the earlier access before this one."""
        ordering = self._ordering
        at = np.flatnonzero((earlier >= oldest) & ((earlier ^ stamps) & ordering.whose != 0))
        return at.compress(~ordering.orders(earlier[at], stamps[at], lanes[at])) if len(at) else at

    def _collisions(
        self,
        shadow: Shadow,
        winners: Array,
        stamps: Array,
        lanes: Array,
        cells: Array,
        values: Array,
    ) -> Array:
        """Lanes of one instruction that store to one cell. It is harmless within a warp if they
        store the same value, unless several read that cell first, which is a lost update.
        """
        ordering, at = self._ordering, np.flatnonzero(winners != stamps)
        if not len(at):
            return at
        winners, stamps, lanes = winners[at], stamps[at], lanes[at]
        agree = values[lanes & -WARP | ordering.lane_in_warp(winners)] == values[lanes]
        if "read" in shadow.stamps:
            highest, lowest = self._earlier(shadow, "read", cells[at])
            recent = (highest ^ stamps) >> ordering.epoch_at == 0
            agree &= ~(recent & ((highest ^ lowest) >> ordering.thread_at != 0))
        return at.compress(~(ordering.same_warp(winners, stamps) & agree))

    def _report(
        self,
        racing: Array,
        shadow: Shadow,
        kind: Kind,
        other: Kind,
        earlier: Array,
        lanes: Array,
        cells: Array,
        at: int,
    ) -> None:
        if not len(racing):
            return
        batch, launch, first = self._batch, self._batch.launch, racing[0]
        ordinal, number, related = self._ordering.locate(int(earlier[first]))
        (block, thread), lane = launch.locate(ordinal, number), int(lanes[first])
        same_block = ordinal == batch.first + batch.block_of[lane]
        byte = shadow.grain * cells[first] % (shadow.per_block or shadow.size)
        reason = (
            f"this thread {VERBS[kind]} byte {byte} of {shadow.name}, which thread {thread} "
            f"{'' if same_block else f'of block {block} '}{VERBS[other]} at "
            f"{launch.describe(related)}, and "
            f"{'no barrier lies between the two' if same_block else 'nothing orders two blocks'}"
        )
        raise batch.fault("race", reason, at, lane, buffer=shadow.name, related=related)
