"""Proving that blocks which poll will do so for ever.

While global memory does not change, a block that comes back to a state it was in has entered a
cycle. Registers that cannot steer its loops, such as a count of the polls, are left out of it.
"""

import ctypes
import hashlib
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.loops import Loops
from conformance.emulator.native import bits_of, lowest_bit
from conformance.emulator.state import PYTHON_WORK, Block, MachineState, Region, RegisterRow, Warp
from conformance.fault import KernelFault
from encoder.arch.limits import WARP
from reference_kernels import Kernel

_MOST_NAMED = 6


def _places(warp: Warp) -> bytes:
    return ctypes.string_at(warp.places.address, 4 * WARP)


@lru_cache(maxsize=1024)
def _distinct(places: bytes, lanes: int) -> tuple[int, ...]:
    """Where those lanes go on. Thousands of warps ask the same."""
    return (*sorted({*np.frombuffer(places, np.int32)[[*bits_of(lanes)]].tolist()}),)


class Deadlocks:
    def __init__(self, machine: MachineState, kernel: Kernel, faults: Faults) -> None:
        self._machine = machine
        self._loops = Loops(kernel)
        self._faults = faults
        self._seen: defaultdict[int, set[bytes]] = defaultdict(set)
        self._cycling: set[int] = set()

    def forget(self) -> None:
        self._seen.clear()
        self._cycling.clear()

    def all_cycle(self, blocks: Sequence[Block]) -> bool:
        """Asked after each round in which all of them polled, and memory did not change."""
        for block in blocks:
            if block.address not in self._cycling:
                if (state := self._state(block)) in self._seen[block.address]:
                    self._cycling.add(block.address)
                self._seen[block.address].add(state)
        return all(block.address in self._cycling for block in blocks)

    def is_beyond_help(self, block: Block) -> bool:
        """Whether no other block can end its cycle."""
        return not any(
            self._loops.around(place).touches_global
            for warp in self._faults.warps_of(block)
            for place in _distinct(_places(warp), warp.alive)
        )

    def _state(self, block: Block) -> bytes:
        machine, state = self._machine, hashlib.blake2b()
        state.update(ctypes.string_at(block.shared.data, block.shared.size))
        state.update(ctypes.string_at(block.local.data, block.local.stride * machine.threads))
        for warp in self._faults.warps_of(block):
            alive, places, rows = warp.alive, _places(warp), warp.rows
            state.update(struct.pack("II", alive, warp.ready) + places)
            for place in _distinct(places, alive):
                for row in self._loops.around(place).rows:
                    state.update(ctypes.string_at(rows + row * RegisterRow.SIZE, 4 * WARP))
        machine.work_at_exit -= PYTHON_WORK // 4 * machine.warps
        return state.digest()

    def fault(self, blocks: Sequence[Block], unstarted: int) -> KernelFault:
        """It says what each warp waits for, and names once those that wait for the same."""
        faults, groups, describe = self._faults, defaultdict(list), cache(self._faults.describe)

        def waits_of(warp: Warp) -> Iterator[str]:
            if warp.ready:
                region = Region(warp.poll_region)
                place = f"byte {warp.poll_position - region.lead} of {faults.name_of(region.index)}"
                yield f"polls {place} at {describe(warp.poll_at)}"
            for following in _distinct(_places(warp), warp.alive & ~warp.ready):
                yield f"waits at {describe(following - 1)}"

        warps = [(block, warp) for block in blocks for warp in faults.warps_of(block) if warp.alive]
        for block, warp in warps:
            groups[" and ".join(waits_of(warp))].append((block, warp))
        reason = "no warp can go on, since nothing is left to change what they poll:"
        for waits, ((block, warp), *others) in [*groups.items()][:_MOST_NAMED]:
            like = f", like {len(others)} more," if others else ""
            who = f"warp {warp.first_thread // WARP} of block {faults.block_of(block.serial)}"
            reason += f"\n  {who}{like} {waits}"
        if rest := sum(map(len, [*groups.values()][_MOST_NAMED:])):
            reason += f"\n  and {rest} more warps wait elsewhere"
        if unstarted:
            reason += (
                f"\n  {unstarted} blocks have not started, since {len(blocks)} are all that can be "
                "resident at once"
            )
        block, warp = next((block, warp) for block, warp in warps if warp.ready)
        thread = warp.first_thread + lowest_bit(warp.ready)
        buffer = faults.name_of(Region(warp.poll_region).index)
        return faults.fault("deadlock", reason, warp.poll_at, block.serial, thread, buffer=buffer)
