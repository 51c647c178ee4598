"""Threads that wait for the rest of their block."""

from functools import reduce
from itertools import combinations

import numpy as np

from conformance.emulator.batch import Batch
from conformance.emulator.values import Mask, Value, select

COUNT, VERDICT = "a barrier's count", "a barrier's verdict"
"""The hidden registers in which BAR.RED leaves its results for B2R."""


class Barriers:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._program = batch.launch.kernel.instructions
        self._votes = np.zeros(batch.size, np.bool_)
        self.waiting: dict[int, Mask] = {}

    def arrive(self, at: int, lanes: Mask, votes: Mask | None = None) -> None:
        self.waiting[at] = self.waiting.get(at, lanes) | lanes
        if votes is not None:
            self._votes = np.where(lanes, votes, self._votes)

    def open(self, alive: Mask) -> dict[int, Mask]:
        """Lets go of the blocks whose threads have all arrived or exited."""
        if not self.waiting:
            return {}
        batch = self._batch
        here = reduce(np.logical_or, self.waiting.values())
        late = (alive & ~here).reshape(batch.blocks, -1).any(axis=1)
        passing = np.repeat(~late, batch.launch.block_lanes)
        opened = {at: each for at, lanes in self.waiting.items() if (each := lanes & passing).any()}
        if opened:
            self.waiting = {
                at: each for at, lanes in self.waiting.items() if (each := lanes & ~passing).any()
            }
            self._require_one_barrier(opened)
            for at, lanes in opened.items():
                self._reduce(self._program[at].modifier("reduction", ""), lanes, here)
            if batch.monitor:
                batch.monitor.ordering.barrier(passing, everywhere=not late.any())
        return opened

    def _reduce(self, reduction: str, lanes: Mask, here: Mask) -> None:
        if reduction:
            batch = self._batch
            ayes, present = (
                np.bincount(batch.block_of[each], minlength=batch.blocks)[batch.block_of]
                for each in (here & self._votes, here)
            )
            verdict = ayes == present if reduction == "AND" else ayes > 0
            for name, result in ((COUNT, ayes), (VERDICT, verdict)):
                value = Value(result.astype(np.uint32))
                batch.registers[name] = select(lanes, value, batch.register(name))

    def _require_one_barrier(self, waiting: dict[int, Mask]) -> None:
        batch = self._batch
        for (at, threads), (other, others) in combinations(waiting.items(), 2):
            mine, theirs = (self._program[each].operand("barrier") for each in (at, other))
            stuck = threads & np.isin(batch.block_of, batch.block_of[others])
            if mine != theirs and stuck.any():
                reason = (
                    f"barrier {mine} can never complete, since other threads of the block wait at "
                    f"barrier {theirs}, at instruction {other}"
                )
                raise batch.fault("deadlock", reason, at, int(stuck.argmax()), related=other)
