"""The loop that runs a batch's threads."""

from collections.abc import Mapping

import numpy as np

from conformance.emulator.batch import Batch
from conformance.emulator.control_flow import CONTROL_FLOW
from conformance.emulator.convergence import WARPSYNC
from conformance.emulator.semantics.registry import Meaning
from conformance.emulator.step import Step
from conformance.emulator.threads import Threads
from conformance.emulator.trace import Follower
from conformance.emulator.values import Array, Mask, leaders


class Interpreter(Threads):
    """Runs a batch to its end.

    The threads at the lowest address go first, which brings the two sides of a branch together
    again as early as can be. Those that wait go on when none can run.
    """

    def __init__(
        self,
        batch: Batch,
        step_budget: int,
        semantics: Mapping[str, Meaning],
        follower: Follower | None = None,
    ) -> None:
        super().__init__(batch)
        self._semantics = semantics
        self._budget = step_budget
        self._follower = follower
        self.steps = np.zeros(batch.size, np.int64)

    def run(self) -> None:
        while self._ready or self._unblock():
            start = min(self._ready, default=None)
            if start is not None:
                self._run_straight(start, self._ready.pop(start))

    def _run_straight(self, start: int, active: Mask) -> None:
        """Up to the next control-flow instruction, or to where other threads are."""
        batch, program = self._batch, self._program
        mask = None if active.all() else active
        follower = self._follower if self._follower and active[self._follower.lane] else None
        stop = min((at for at in self._ready if at > start), default=len(program))
        for at in range(start, stop):
            instruction = program[at]
            if (monitor := batch.monitor) and monitor.copies.pending:
                for board in instruction.control.waited:
                    monitor.wait_for_copies(board, 0, active)
            step = Step(batch, at, instruction, mask)
            if follower:
                follower.before(step)
            if transfer := CONTROL_FLOW.get(instruction.form.mnemonic):
                self._count(active, at + 1 - start, at)
                transfer(self, step, active)
                return
            if step.mask is mask or step.mask is None or step.mask.any():
                self._semantics[instruction.form.mnemonic](step)
            if follower:
                follower.after(step)
        self._count(active, stop - start, stop - 1)
        self.go(stop, active, stop - 1)

    def _count(self, active: Mask, instructions: int, at: int) -> None:
        np.add(self.steps, instructions, out=self.steps, where=active)
        if self.steps.max() > self._budget:
            reason = f"still running after {self._budget} instructions"
            if waiting := self.barriers.waiting:
                reason += f", while others wait at the barrier at instruction {min(waiting)}"
            reason += "; if the loop does end, raise step_budget"
            started = self._batch.first + self._batch.blocks
            if started < len(self._batch.launch.blocks):
                reason += f"; blocks beyond the first {started} start later, so none can be awaited"
            raise self._batch.fault("step-budget", reason, at, int(self.steps.argmax()))

    def _unblock(self) -> bool:
        """Whether any thread is left."""
        if self._reconverge(self.alive & ~self._yielded):
            return True
        for at, threads in self.barriers.open(self.alive).items():
            self.go(at + 1, threads, at)
        for target, threads in self._asleep.items():
            self._queue(self._ready, target, threads, target)
        self._asleep, self._yielded, self._loops = {}, np.zeros_like(self.alive), 0
        # A BSYNC gives up on lanes that are themselves blocked, so only a WARPSYNC can hang.
        if self._ready or self._reconverge(np.zeros_like(self.alive)):
            return True
        for at, threads in self.convergence.waiting.get(WARPSYNC, {}).items():
            reason = "this WARPSYNC can never complete, since lanes of its mask wait elsewhere"
            raise self._batch.fault("deadlock", reason, at, int(threads.argmax()))
        return False

    def _reconverge(self, expected: Mask) -> bool:
        release = self.convergence.release(self.alive, expected)
        if release is None:
            return False
        if monitor := self._batch.monitor:
            rest = np.logical_or.reduce([*release.lanes.values()])
            monitor.ordering.meet(rest, release.awaited)
            # Those that met at different addresses go on apart.
            for threads in [*release.lanes.values()][1:]:
                rest = rest & ~threads
                monitor.ordering.part(threads, rest)
        for at, threads in release.lanes.items():
            if self._program[at].has("EXCLUSIVE"):
                self._run_in_turns(at + 1, threads, release.awaited)
            else:
                self.go(at + 1, threads, at)
        return True

    def _run_in_turns(self, start: int, threads: Mask, masks: Array) -> None:
        """One mask of each warp at a time, so that what follows sees no other lanes."""
        while threads.any():
            turn = threads & (masks == masks[leaders(threads)])
            self._run_straight(start, turn)
            threads = threads & ~turn
