"""Which blocks are resident, and in what order they run.

Blocks run one after another, or a few at a time under a drawn schedule. One that polls in vain is
parked and more are started, so a block may wait for any other. The blocks of a cluster start, take
their turns and are parked as one; here a block without others is a cluster by itself.
"""

import random
from collections.abc import Callable
from contextlib import suppress

from conformance.emulator.checks.lessons import Restart
from conformance.emulator.checks.races import RaceFound
from conformance.emulator.core.attempt import PATIENCE, Attempt
from conformance.emulator.core.blocks import end_block, run_block, start_block
from conformance.emulator.core.clusters import BlockOrder
from conformance.emulator.core.deadlock import Deadlocks
from conformance.emulator.core.dispatcher import BLOCKED, POLLING, RUNNABLE
from conformance.emulator.native.records import address_of
from conformance.emulator.state import PYTHON_WORK, Block
from conformance.emulator.threads.polling import has_news
from conformance.fault import KernelFault

_SLICE_BITS = 21
"""The work after which compiled code returns, so that Ctrl-C is seen: about ten milliseconds."""
_SHORT_SLICE, _POLLING_SLICE = 2**12, 2**17
_DRAWN_WIDTH, _DRAWN_SLICE_BITS = 4, range(4, 22)
_WAVE = 64
"""A drawn schedule shuffles this many blocks at a time. A GPU too starts them roughly in order."""
_UPCOMING = 64 * _WAVE
_SPARE_BYTES, _MOST_BYTES = 2**25, 2**31
"""What resident blocks may take before, and after, it is sure that they wait for others."""
_POLL_PERIOD = 63
"""While other blocks can run, one that is parked and has no news polls once in so many rounds."""
_PROOF_ROUNDS, _PROOF_PERIOD = 32, 256


Cluster = list[Block]


def _place_of(cluster: Cluster) -> int:
    return min(block.serial for block in cluster)


class BlockScheduler:
    def __init__(self, attempt: Attempt, report: Callable[[int], None]) -> None:
        self._attempt = attempt
        self._machine = attempt.machine
        self._launch = attempt.launch
        self._report = report
        self._random = None
        if attempt.launch.schedule is not None:
            self._random = random.Random(attempt.launch.schedule)
            self._machine.random = self._random.getrandbits(63) | 1
        self._width = _DRAWN_WIDTH if self._random else 1
        self._size = self._launch.blocks.cluster_size
        self._running: list[Cluster] = []
        self._parked: list[Cluster] = []
        self._free: list[Cluster] = []
        self._blocks: list[Block] = []
        self._deadlocks = Deadlocks(attempt)
        self._rounds = self._quiet_rounds = 0
        self._work_at_last_end = 0
        self.has_dropped_blocks = False
        """After a fault that ended them, so that others may wait for them in vain."""

    @property
    def _unstarted(self) -> int:
        return self._launch.block_count - self._machine.started

    def run(self) -> None:
        machine, reported = self._machine, 0
        while self._running or self._parked or self._unstarted:
            if len(self._running) < self._width:
                self._admit(self._width - len(self._running), _SPARE_BYTES)
            before, all_poll = (machine.finished, machine.changes), not self._running
            self._run_round()
            if self._attempt.lessons.is_due(machine.work):
                raise Restart
            if machine.work >> _SLICE_BITS > reported:
                reported = machine.work >> _SLICE_BITS
                self._report(machine.finished)
            if machine.finished > before[0]:
                self._work_at_last_end = machine.work
            is_quiet = (
                all_poll and not self._running and before == (machine.finished, machine.changes)
            )
            self._quiet_rounds = self._quiet_rounds + 1 if is_quiet else 0
            self._break_any_stall()

    def _line_up(self) -> None:
        started = self._machine.started
        self._upcoming = self._launch.blocks.clusters(started // self._size, _UPCOMING)
        for first in range(0, len(self._upcoming) if self._random else 0, _WAVE):
            wave = self._upcoming[first : first + _WAVE]
            wave[:] = self._random.sample(wave.tolist(), len(wave))  # type: ignore[union-attr]
        self._machine.upcoming = address_of(self._upcoming) - 8 * started
        self._machine.upcoming_end = started + self._upcoming.size

    def _admit(self, wanted: int, room: int) -> bool:
        """Whether any block could start. There is always room for one."""
        resident = len(self._running) + len(self._parked)
        fitting = max(room // self._attempt.cluster_bytes, 1)
        count = min(wanted, self._unstarted // self._size, fitting - resident)
        for _ in range(count):
            if self._machine.started == self._machine.upcoming_end:
                self._line_up()
            if not self._free:
                self._free.append(self._attempt.new_cluster())
                self._blocks += self._free[-1]
            self._running.append(cluster := self._free.pop())
            cluster.sort(key=lambda block: block.rank)
            for block in cluster:
                start_block(self._machine, block)
        return count > 0

    def _run_round(self) -> None:
        """The first block gets most of the time, so that a long one ends within the step budget."""
        running, parked = self._running, self._parked
        self._running, self._parked = [], []
        starts_others = len(running) <= self._width and self._size == 1
        are_blocks_short = (
            len(running) <= _WAVE and self._machine.work - self._work_at_last_end < PATIENCE // 64
        )
        is_drawn = self._random is not None and are_blocks_short
        # The odds lengthen, so that a launch of millions of atomics still takes linear time.
        self._machine.preemption_odds = 2 + self._rounds // 64 if is_drawn else 0
        for place, cluster in enumerate(running):
            if self._random and is_drawn:
                work = 1 << self._random.choice(_DRAWN_SLICE_BITS)
            else:
                work = max(2**_SLICE_BITS // (4 * len(running) if place else 1), _SHORT_SLICE)
            self._run(cluster, work, starts_others)
        # Turning the order round lets a chain of waits unwind in one round, whichever way it runs.
        self._rounds += 1
        self._machine.preemption_odds = 0
        runs_all = not running or self._rounds % _POLL_PERIOD == 0
        for cluster in sorted(parked, key=_place_of, reverse=self._rounds % 2 == 1):
            if runs_all or any(has_news(self._machine, block) for block in cluster):
                self._run(cluster, _POLLING_SLICE, False)
            else:
                self._parked.append(cluster)

    def _take_turns(self, cluster: Cluster) -> int:
        """Until the slice is over, or all have ended, or all that are left poll in vain."""
        machine, idle = self._machine, 0
        if self._random:
            self._random.shuffle(cluster)
        while idle < len(cluster):
            cluster.append(block := cluster.pop(0))
            before = machine.wakings, machine.finished
            machine.work_at_exit -= PYTHON_WORK // 4
            if not block.has_ended and run_block(machine, block, False) == RUNNABLE:
                return RUNNABLE
            idle = idle + 1 if before == (machine.wakings, machine.finished) else 0
        return BLOCKED if all(block.has_ended for block in cluster) else POLLING

    def _run(self, cluster: Cluster, work: int, starts_others: bool) -> None:
        self._machine.slice_end = self._machine.work + work
        self._machine.work_at_exit -= PYTHON_WORK // 4
        try:
            if self._size == 1:
                state = run_block(self._machine, cluster[0], starts_others)
            else:
                state = self._take_turns(cluster)
        except KernelFault as fault:
            if self._launch.finds_all and fault.kind != "step-budget" and not fault.is_inconclusive:
                self._attempt.findings.report(fault)
                for block in (each for each in cluster if not each.has_ended):
                    end_block(self._machine, block)
                self._free.append(cluster)
                self.has_dropped_blocks = True
                return
            if self._launch.checks and fault.kind not in ("deadlock", "step-budget"):
                # A value that is not there yet is often half of a race, the better message.
                self._run_past_faults(self._machine.block)
            raise
        {RUNNABLE: self._running, POLLING: self._parked}.get(state, self._free).append(cluster)

    def _run_past_faults(self, block: Block) -> None:
        """Lanes at fault stay stopped, and the rest of the block runs on to its next barrier."""
        self._machine.slice_end = self._machine.work + 2**_SLICE_BITS
        self._machine.preemption_odds = 0
        for _ in range(self._launch.threads):
            with suppress(KernelFault):
                run_block(self._machine, block, False)
                return

    def catch_up_with_trace(self) -> None:
        """After a fault elsewhere, the traced thread may not have had its turn."""
        machine, trace = self._machine, self._launch.trace
        if trace is None or trace.steps:
            return
        machine.is_blind = True
        resident = (each for each in self._blocks if each.serial == machine.traced_block)
        if (block := next(resident, None)) is None:
            kernel = self._launch.kernel
            order = BlockOrder(kernel.grid, kernel.cluster or (1, 1, 1), [machine.traced_block])
            self._upcoming = order.clusters(0, 1)
            machine.upcoming = address_of(self._upcoming) - 8 * machine.started
            for each in (cluster := self._attempt.new_cluster()):
                start_block(machine, each)
            block = next(each for each in cluster if each.serial == machine.traced_block)
        with suppress(Restart, RaceFound):
            self._run_past_faults(block)

    def _break_any_stall(self) -> None:
        resident = len(self._running) + len(self._parked)
        is_slow = self._machine.work - self._work_at_last_end > PATIENCE // 16
        if (is_slow or not self._running) and resident and self._admit(resident, _SPARE_BYTES):
            return
        if not self._parked or not self._quiet_rounds:
            return
        phase = (self._quiet_rounds - 1) % _PROOF_PERIOD
        if phase == 0:
            self._deadlocks.forget()
        blocks = sorted(self._parked, key=_place_of)
        # One block that surely waits is reason enough to start more.
        if phase >= _PROOF_ROUNDS or self._deadlocks.all_cycle(blocks[:1]):
            if phase < _PROOF_ROUNDS and self._deadlocks.is_beyond_help(blocks[0]):
                raise self._deadlocks.fault(blocks[:1], 0)
            if self._admit(resident, _MOST_BYTES):
                return
            if phase < _PROOF_ROUNDS and self._deadlocks.all_cycle(blocks[1:]):
                raise self._deadlocks.fault(blocks, self._unstarted)
