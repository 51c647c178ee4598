"""Where each thread of a batch is, and whether it can run."""

import numpy as np

from conformance.emulator.barriers import Barriers
from conformance.emulator.batch import Batch
from conformance.emulator.convergence import Convergence
from conformance.emulator.values import Mask

_TURN = 1000
"""How many backward branches are taken before others get a turn, in case a loop waits for them."""


class Threads:
    """The threads that are ready, asleep or waiting, by the instruction that they are at."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._program = batch.launch.kernel.instructions
        self._ready: dict[int, Mask] = {0: batch.exists}
        self._asleep: dict[int, Mask] = {}
        self._yielded = np.zeros(batch.size, np.bool_)
        self._loops = 0
        self.alive = batch.exists
        self.barriers = Barriers(batch)
        self.convergence = Convergence(batch)

    def go(self, target: int, threads: Mask, at: int) -> None:
        """Sends threads on from the instruction `at`."""
        if not threads.any():
            return
        self._loops += target <= at
        if has_had_its_turn := self._loops > _TURN:
            self._loops = 0
        self._queue(self._asleep if has_had_its_turn else self._ready, target, threads, at)

    def give_way(self, threads: Mask, at: int) -> None:
        """As on the hardware, no BSYNC waits for a thread that has yielded."""
        self._yielded = self._yielded | threads
        self._queue(self._asleep, at + 1, threads, at)

    def _queue(self, queue: dict[int, Mask], target: int, threads: Mask, at: int) -> None:
        if not 0 <= target < len(self._program):
            reason = f"execution goes on at {16 * target:#x}, outside the program, without an EXIT"
            raise self._batch.fault("off-the-end", reason, at, int(threads.argmax()))
        queue[target] = queue.get(target, threads) | threads
