"""Proving that blocks which poll will do so for ever.

While global memory does not change, a block that comes back to a state it was in has entered a
cycle. Registers that cannot steer its loops, such as a count of the polls, are left out of it.
"""

import ctypes
import hashlib
import struct
from collections import defaultdict
from collections.abc import Sequence

from conformance.emulator.core.attempt import Attempt
from conformance.emulator.core.faults.hangs import Hangs, distinct_places, places_of
from conformance.emulator.core.loops import Loops
from conformance.emulator.state import PYTHON_WORK, Block, RegisterRow
from conformance.fault import KernelFault
from encoder.arch.limits import WARP


class Deadlocks:
    """Each of the `clusters` that it is asked about is a list of blocks."""

    def __init__(self, attempt: Attempt) -> None:
        self._machine, self._faults = attempt.machine, attempt.faults
        self._loops = Loops(attempt.launch.kernel)
        self._hangs = Hangs(
            attempt.machine, attempt.launch.kernel, attempt.faults, attempt.lessons.mbarriers
        )
        self._seen: defaultdict[int, set[bytes]] = defaultdict(set)
        self._cycling: set[int] = set()

    def forget(self) -> None:
        self._seen.clear()
        self._cycling.clear()

    def all_cycle(self, clusters: Sequence[Sequence[Block]]) -> bool:
        """Asked after each round in which all of them polled, and memory did not change."""
        keyed = {cluster[0].cluster.address: cluster for cluster in clusters}
        for key, cluster in keyed.items():
            if key not in self._cycling:
                if (state := b"".join(sorted(map(self._state, cluster)))) in self._seen[key]:
                    self._cycling.add(key)
                self._seen[key].add(state)
        return keyed.keys() <= self._cycling

    def is_beyond_help(self, cluster: Sequence[Block]) -> bool:
        """Whether no other block can end its cycle."""
        return not any(
            self._loops.around(place).touches_global
            for block in cluster
            for warp in self._faults.warps_of(block)
            for place in distinct_places(places_of(warp), warp.alive)
        )

    def _state(self, block: Block) -> bytes:
        machine, state = self._machine, hashlib.blake2b()
        state.update(ctypes.string_at(block.shared.data, block.shared.size))
        state.update(ctypes.string_at(block.local.data, block.local.stride * machine.threads))
        for warp in self._faults.warps_of(block):
            alive, places, rows = warp.alive, places_of(warp), warp.rows
            state.update(struct.pack("II", alive, warp.ready) + places)
            for place in distinct_places(places, alive):
                for row in self._loops.around(place).rows:
                    state.update(ctypes.string_at(rows + row * RegisterRow.SIZE, 4 * WARP))
        machine.work_at_exit -= PYTHON_WORK // 4 * machine.warps
        return state.digest()

    def fault(self, clusters: Sequence[Sequence[Block]], unstarted: int) -> KernelFault:
        blocks = sorted(
            (block for each in clusters for block in each), key=lambda each: each.serial
        )
        return self._hangs.fault(blocks, unstarted)
