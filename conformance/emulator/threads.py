"""Control flow: which threads run which instruction next."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from conformance.emulator.batch import Batch
from conformance.emulator.semantics.registry import Meaning
from conformance.emulator.step import Step
from conformance.emulator.values import Mask
from encoder.image import branch_target

CONTROL_FLOW = frozenset({"BRA", "EXIT", "BAR"})


class Threads:
    """Runs a batch to its end. The threads at the lowest address go first, which brings the two
    sides of a branch together again as early as can be. Barriers open when nothing else can run.
    """

    def __init__(self, batch: Batch, step_budget: int, semantics: Mapping[str, Meaning]) -> None:
        self._batch = batch
        self._program = batch.launch.kernel.instructions
        self._semantics = semantics
        self._budget = step_budget
        self._ready: dict[int, Mask] = {0: batch.exists}
        self._waiting: dict[int, Mask] = {}
        self.steps = np.zeros(batch.size, np.int64)

    def run(self) -> None:
        while self._ready or self._waiting:
            if not self._ready:
                self._open_barriers()
            start = min(self._ready)
            self._run_straight(start, self._ready.pop(start))

    def _run_straight(self, start: int, active: Mask) -> None:
        """Up to the next control-flow instruction, or to where other threads are."""
        batch, program = self._batch, self._program
        mask = None if active.all() else active
        stop = min(self._ready, default=len(program))
        for at in range(start, stop):
            instruction = program[at]
            if (monitor := batch.monitor) and monitor.copies.pending:
                for board in instruction.control.waited:
                    monitor.wait_for_copies(board, 0, active)
            step = Step(batch, at, instruction, mask)
            if instruction.form.mnemonic in CONTROL_FLOW:
                self._count(active, at + 1 - start, at)
                self._transfer(step, active)
                return
            if step.mask is mask or step.mask is None or step.mask.any():
                self._semantics[instruction.form.mnemonic](step)
        self._count(active, stop - start, stop - 1)
        self._continue(stop, active, stop - 1)

    def _count(self, active: Mask, instructions: int, at: int) -> None:
        np.add(self.steps, instructions, out=self.steps, where=active)
        if self.steps.max() > self._budget:
            reason = f"still running after {self._budget} instructions"
            if self._waiting:
                reason += f", while others wait at the barrier at instruction {min(self._waiting)}"
            reason += "; if the loop does end, raise step_budget"
            raise self._batch.fault("step-budget", reason, at, int(self.steps.argmax()))

    def _transfer(self, step: Step, active: Mask) -> None:
        at, instruction = step.at, step.instruction
        step.require_defined(step.guard_doubt, f"whether this {instruction.mnemonic} is taken")
        taken = active if step.mask is None else step.mask
        if (target := branch_target(instruction, at)) is not None:
            self._continue(target, taken, at)
            if self._batch.monitor and taken is not active:
                self._batch.monitor.races.branch(taken, active & ~taken)
        elif instruction.mnemonic == "BAR" and taken.any():
            self._waiting[at] = self._waiting.get(at, taken) | taken
        if taken is not active:
            self._continue(at + 1, active & ~taken, at)

    def _continue(self, target: int, threads: Mask, at: int) -> None:
        if not threads.any():
            return
        if not 0 <= target < len(self._program):
            reason = f"execution goes on at {16 * target:#x}, outside the program, without an EXIT"
            raise self._batch.fault("off-the-end", reason, at, int(threads.argmax()))
        self._ready[target] = self._ready.get(target, threads) | threads

    def _open_barriers(self) -> None:
        """Every thread has arrived or exited by now, and an exited thread counts as arrived."""
        waiting, self._waiting = self._waiting, {}
        self._require_one_barrier(waiting)
        if self._batch.monitor:
            self._batch.monitor.races.barrier()
        for at, threads in waiting.items():
            self._continue(at + 1, threads, at)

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
