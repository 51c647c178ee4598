"""Races, found from who touched each word between barriers and not from the order they ran in.

Two accesses to a word race if one is a write, unless both are atomic or something orders them:
they are one thread's, a barrier of their block lies between them, or they come from lanes of one
warp that have not branched apart. The last is a rule of machine code and not of CUDA. A warp's
accesses issue in order, which is why ptxas drops a `__syncwarp` where it knows a warp is whole.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from conformance.emulator.memory import Access, sparse_zeros
from conformance.emulator.values import WARP, Array, Mask
from encoder.text import format_at

if TYPE_CHECKING:
    from conformance.emulator.batch import Batch

Kind = Literal["read", "write", "atomic"]
_CLASHES: dict[Kind, tuple[Kind, ...]] = {
    "read": ("write", "atomic"),
    "write": ("write", "read", "atomic"),
    "atomic": ("write", "read"),
}
_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}
_THREAD_BITS = 10


class Shadow:
    """Stamps of past accesses to each word of one memory.

    One writer is enough, since an earlier one was ordered before it. Of the readers and of the
    atomics, the lowest and the highest are kept: if any of them races with a write, one of those
    two does.
    """

    def __init__(self, name: str, words: int, *, per_block: int | None = None) -> None:
        self.name = name
        self.words = words
        self.per_block = per_block
        self.stamps: dict[Kind, list[Array]] = {}
        self.last_epoch: dict[Kind, int] = {}

    def of(self, kind: Kind) -> list[Array]:
        if kind not in self.stamps:
            self.stamps[kind] = [
                sparse_zeros(self.words, np.int64) for _ in range(1 if kind == "write" else 2)
            ]
        return self.stamps[kind]


class RaceDetector:
    """A stamp packs, from the top: block + 1, barriers passed, thread, whether the warp had
    branched apart, and instruction. Zero means no access.
    """

    def __init__(self, batch: "Batch") -> None:
        self._batch = batch
        self._apart_at = len(batch.launch.kernel.instructions).bit_length()
        self._thread_at = self._apart_at + 1
        self._epoch_at = self._thread_at + _THREAD_BITS
        block_bits = (len(batch.launch.blocks) + 1).bit_length()
        self._block_at = 63 - block_bits
        self._blocks = (batch.block_of + batch.first + 1) << self._block_at
        self._who = self._blocks | batch.thread_of << self._thread_at
        # Flipping these bits makes the highest stamp that of the lowest block and thread.
        self._flip = (2**block_bits - 1) << self._block_at | (
            2**_THREAD_BITS - 1
        ) << self._thread_at
        self._epoch = 0
        self._rejoin()

    def _rejoin(self) -> None:
        self._strand = np.zeros(self._batch.size, np.int64)
        self._stamp = self._who | self._epoch << self._epoch_at
        self._branches = 0

    def barrier(self) -> None:
        self._epoch += 1
        if self._epoch >> self._block_at - self._epoch_at:
            raise ValueError("too many blocks and barriers to check for races; run fewer blocks")
        self._rejoin()

    def branch(self, taken: Mask, others: Mask) -> None:
        parted = taken.reshape(-1, WARP).any(axis=1) & others.reshape(-1, WARP).any(axis=1)
        if parted.any():
            lanes = np.repeat(parted, WARP)
            self._branches += 1
            self._strand[lanes & taken] = self._strand[lanes & taken] * 1_000_003 + self._branches
            self._stamp = self._stamp | lanes.astype(np.int64) << self._apart_at

    def access(
        self, shadow: Shadow, kind: Kind, access: Access, at: int, values: Sequence[Array] = ()
    ) -> None:
        """`values` are the words that a write stores, for every lane of the batch."""
        lanes = access.lanes
        stamps = (self._stamp if len(lanes) == self._batch.size else self._stamp[lanes]) | at
        # Shared memory is one block's own, so only stamps since the last barrier can matter.
        shared = shadow.per_block is not None
        oldest = stamps >> self._epoch_at << self._epoch_at if shared else 1
        clashes = [other for other in _CLASHES[kind] if other in shadow.stamps]
        clashes = [
            other for other in clashes if not shared or shadow.last_epoch[other] == self._epoch
        ]
        shadow.last_epoch[kind] = self._epoch
        for word in range(access.span):
            words = access.words + word if word else access.words
            for other in clashes:
                for earlier in self._earlier(shadow, other, words):
                    racing = self._unordered(earlier, stamps, oldest, lanes)
                    self._report(racing, shadow, kind, other, earlier, lanes, words, at)
            if kind == "write":
                (writers,) = shadow.of(kind)
                writers[words] = stamps
                winners = writers.take(words)
                racing = self._collisions(shadow, winners, stamps, lanes, words, values[word])
                self._report(racing, shadow, kind, kind, winners, lanes, words, at)
            else:
                highest, lowest = shadow.of(kind)
                np.maximum.at(highest, words, stamps)
                np.maximum.at(lowest, words, stamps ^ self._flip)

    def _earlier(self, shadow: Shadow, kind: Kind, words: Array) -> list[Array]:
        highest, *flipped = (stamps.take(words) for stamps in shadow.of(kind))
        return [highest, *(np.where(lowest == 0, 0, lowest ^ self._flip) for lowest in flipped)]

    def _lane_in_my_warp(self, stamps: Array, lanes: Array) -> Array:
        return np.asarray(lanes & -WARP | stamps >> self._thread_at & WARP - 1)

    def _same_warp(self, one: Array, other: Array) -> Array:
        return np.asarray((one ^ other) >> self._thread_at < WARP)

    def _unordered(self, earlier: Array, stamps: Array, oldest: Array | int, lanes: Array) -> Array:
        """The positions at which nothing orders the earlier access before this one."""
        at = np.flatnonzero((earlier >= oldest) & ((earlier ^ stamps) >> self._thread_at != 0))
        if not len(at):
            return at
        earlier, stamps, lanes = earlier[at], stamps[at], lanes[at]
        differs = earlier ^ stamps
        before_a_barrier = (differs >> self._block_at == 0) & (differs >> self._epoch_at != 0)
        was_whole = earlier >> self._apart_at & 1 == 0
        together = self._strand[self._lane_in_my_warp(earlier, lanes)] == self._strand[lanes]
        return at.compress(
            ~(before_a_barrier | (self._same_warp(earlier, stamps) & (was_whole | together)))
        )

    def _collisions(
        self,
        shadow: Shadow,
        winners: Array,
        stamps: Array,
        lanes: Array,
        words: Array,
        values: Array,
    ) -> Array:
        """Lanes of one instruction that store to one word. It is harmless within a warp if they
        store the same value, unless several read that word first, which is a lost update.
        """
        at = np.flatnonzero(winners != stamps)
        if not len(at):
            return at
        winners, stamps, lanes = winners[at], stamps[at], lanes[at]
        agree = values[self._lane_in_my_warp(winners, lanes)] == values[lanes]
        if "read" in shadow.stamps:
            highest, lowest = self._earlier(shadow, "read", words[at])
            recent = (highest ^ stamps) >> self._epoch_at == 0
            agree &= ~(recent & ((highest ^ lowest) >> self._thread_at != 0))
        return at.compress(~(self._same_warp(winners, stamps) & agree))

    def _report(
        self,
        racing: Array,
        shadow: Shadow,
        kind: Kind,
        other: Kind,
        earlier: Array,
        lanes: Array,
        words: Array,
        at: int,
    ) -> None:
        if not len(racing):
            return
        batch, launch, first = self._batch, self._batch.launch, racing[0]
        stamp, lane = int(earlier[first]), int(lanes[first])
        ordinal, related = (stamp >> self._block_at) - 1, stamp % 2**self._apart_at
        block, thread = launch.locate(ordinal, (stamp >> self._thread_at) % 2**_THREAD_BITS)
        same_block = ordinal == batch.first + batch.block_of[lane]
        byte = 4 * (words[first] % (shadow.per_block or shadow.words))
        reason = (
            f"this thread {_VERBS[kind]} byte {byte} of {shadow.name}, which thread {thread} "
            f"{'' if same_block else f'of block {block} '}{_VERBS[other]} at instruction {related} "
            f"({format_at(launch.kernel.instructions[related], related)}), and "
            f"{'no barrier lies between the two' if same_block else 'nothing orders two blocks'}"
        )
        raise batch.fault("race", reason, at, lane, buffer=shadow.name, related=related)
