"""What orders two accesses by different threads.

- A barrier of their block lies between them.
- They are lanes of one warp, and ran together at some time between the two: they had not branched
  apart, or had met again at a BSYNC or a WARPSYNC. That is a rule of machine code and not of CUDA.
  A warp's accesses issue in order, which is why ptxas drops a `__syncwarp` in a whole warp.
- A fence follows the first, and the block of the second has polled, with an atomic or a volatile
  load. Whether that poll saw the right flag is not checked.
"""

from typing import NamedTuple

import numpy as np

from conformance.emulator.blocks import Blocks
from conformance.emulator.history import Fences
from conformance.emulator.values import Array, Mask, ballot, to_lanes
from encoder.arch.limits import WARP
from encoder.errors import BadInput

THREAD_BITS = 10
_EPOCH_BITS = 18


class _Parting(NamedTuple):
    """A branch that sent the lanes `one` and `other` of each warp different ways.

    `before` is who was with whom, where the lanes that ran the branch were not all together.
    """

    tick: int
    one: Array
    other: Array
    before: Array | None


class Ordering:
    """A stamp packs, from the top: block + 1, epoch, thread, tick and instruction.

    The epoch counts the block's barriers, and the tick the partings and fences since the last.
    """

    def __init__(self, batch: Blocks) -> None:
        self._batch = batch
        block_bits = (len(batch.launch.blocks) + 1).bit_length()
        self.tick_at = len(batch.launch.kernel.instructions).bit_length()
        self.block_at = 63 - block_bits
        spare = self.block_at - THREAD_BITS - self.tick_at
        self.thread_at = self.tick_at + max(spare - _EPOCH_BITS, spare // 3)
        self.epoch_at = self.thread_at + THREAD_BITS
        self._thread_mask = (2**THREAD_BITS - 1) << self.thread_at
        self.whose = (2**block_bits - 1) << self.block_at | self._thread_mask
        """The bits that say which block and thread a stamp is from."""
        self.generation = 0
        """How many barriers every block has passed."""

        self._stamps = (batch.block_of + batch.first + 1) << self.block_at
        self._stamps |= batch.thread_of << self.thread_at
        self._barriers = 0
        self._has_polled = np.zeros(batch.blocks, np.bool_)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._with = np.full(self._batch.size, 2**WARP - 1, np.uint32)
        self._partings: list[_Parting] = []
        self._tick, self._tick_is_used = 0, False

    def stamp(self, lanes: Array, at: int) -> Array:
        self._tick_is_used = True
        stamps = self._stamps if len(lanes) == self._batch.size else self._stamps[lanes]
        return np.asarray(stamps | (self._tick << self.tick_at | at))

    def _close_tick(self) -> int:
        """The last tick with an access. Once they run out, all later accesses count as earlier."""
        last = self._tick - (not self._tick_is_used)
        if self._tick_is_used and self._tick + 1 < 1 << self.thread_at - self.tick_at:
            self._tick, self._tick_is_used = self._tick + 1, False
        return last

    # Events

    def barrier(self, lanes: Mask, *, everywhere: bool) -> None:
        """`lanes` are all those of the blocks that pass it."""
        self._barriers += 1
        if self._barriers >> self.block_at - self.epoch_at:
            raise BadInput(f"races are checked across at most {self._barriers - 1} barriers here")
        if everywhere:
            self._stamps = self._stamps + (1 << self.epoch_at)
            self.generation += 1
            self._start_afresh()
        else:
            self._stamps = self._stamps + (lanes.astype(np.int64) << self.epoch_at)
            self._with = np.where(lanes, np.uint32(2**WARP - 1), self._with)

    def part(self, one: Mask, other: Mask) -> None:
        bits, other_bits = ballot(one), ballot(other)
        if not np.logical_and(bits, other_bits).any():
            return
        separated = np.where(one, to_lanes(other_bits), to_lanes(bits)) * (one | other)
        before = self._with if (separated & ~self._with).any() else None
        self._partings.append(_Parting(self._close_tick(), bits, other_bits, before))
        self._with = self._with & ~separated

    def meet(self, lanes: Mask, awaited: Array) -> None:
        self._with = self._with | (awaited & to_lanes(ballot(lanes))) * lanes

    def poll(self, lanes: Array) -> None:
        self._has_polled[self._batch.block_of[lanes]] = True

    def fence(self, lanes: Array, *, device: bool) -> None:
        batch, launch = self._batch, self._batch.launch
        fences = launch.fences or Fences(len(launch.blocks), launch.block_lanes // WARP)
        launch.fences = fences
        stamps = self.stamp(lanes, 2**self.tick_at - 1) & ~self._thread_mask
        self._close_tick()
        warps = batch.first * fences.block_warps + lanes // WARP
        fences.in_block[warps] = stamps
        if device:
            fences.in_device[warps] = stamps
            fences.by_block[batch.first + batch.block_of[lanes]] = stamps

    # Questions

    def locate(self, stamp: int) -> tuple[int, int, int]:
        """The place of its block in the launch, its thread and its instruction."""
        thread = (stamp >> self.thread_at) % 2**THREAD_BITS
        return (stamp >> self.block_at) - 1, thread, stamp % 2**self.tick_at

    def same_warp(self, one: Array, other: Array) -> Array:
        return np.asarray((one ^ other) >> self.thread_at < WARP)

    def lane_in_batch(self, stamps: Array) -> Array:
        blocks = (stamps >> self.block_at) - 1 - self._batch.first
        return np.asarray(blocks * self._batch.launch.block_lanes + self._thread(stamps))

    def _thread(self, stamps: Array) -> Array:
        return np.asarray((stamps & self._thread_mask) >> self.thread_at)

    def orders(self, earlier: Array, stamps: Array, lanes: Array, *, strong: bool) -> Mask:
        """Whether each earlier access comes before the one that `lanes` make now.

        If it is `strong`, it may be the very flag that was polled, so its fence may precede it.
        """
        differs = earlier ^ stamps
        same_block = differs >> self.block_at == 0
        ordered: Mask = same_block & (differs >> self.epoch_at != 0)
        in_warp = np.flatnonzero(self.same_warp(earlier, stamps))
        ordered[in_warp] = self._were_together(earlier[in_warp], lanes[in_warp])
        if fences := self._batch.launch.fences:
            polled = self._has_polled[self._batch.block_of[lanes]]
            ordered |= polled & self._is_fenced(fences, earlier, same_block, strong)
        return ordered

    def _were_together(self, earlier: Array, lanes: Array) -> Mask:
        theirs, mine, warps = self._thread(earlier) % WARP, lanes & WARP - 1, lanes // WARP
        ticks = earlier % 2**self.thread_at >> self.tick_at
        together: Mask = self._with[lanes] >> theirs & 1 == 1
        for tick, one, other, before in reversed(self._partings):
            if together.all() or tick < ticks[~together].min():
                break
            both_ran = (one | other)[warps] >> theirs & (one | other)[warps] >> mine
            were_with = both_ran if before is None else both_ran & before[lanes] >> theirs
            parted = one[warps] >> theirs ^ one[warps] >> mine
            together |= (were_with & parted & 1 == 1) & (ticks <= tick)
        return together

    def _is_fenced(self, fences: Fences, earlier: Array, same_block: Mask, strong: bool) -> Mask:
        blocks, when = (earlier >> self.block_at) - 1, earlier & ~self._thread_mask
        warps = blocks * fences.block_warps + self._thread(earlier) // WARP
        last = np.where(same_block, fences.in_block[warps], fences.in_device[warps])
        by_its_warp = last != 0 if strong else when <= last
        after_a_barrier = when >> self.epoch_at < fences.by_block[blocks] >> self.epoch_at
        if strong:
            after_a_barrier = fences.by_block[blocks] != 0
        return np.asarray(by_its_warp | after_a_barrier)
