"""A deadlock of warps that poll: what each waits for, and what each barrier still lacks."""

import ctypes
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice

import numpy as np

from conformance.emulator.core.faults.places import Faults
from conformance.emulator.native import Table, bits_of, lowest_bit
from conformance.emulator.semantics import mbarrier, syncs
from conformance.emulator.state import SHARED, Block, MachineState, Region, Warp
from conformance.emulator.threads.clusters import missing_warps
from conformance.emulator.threads.warpgroups import partition_of
from conformance.fault import KernelFault
from encoder.arch.limits import WARP
from reference_kernels import Kernel

_MOST_NAMED = 6
_MOST_BARRIERS = 32


def places_of(warp: Warp) -> bytes:
    return ctypes.string_at(warp.places.address, 4 * WARP)


@lru_cache(maxsize=1024)
def distinct_places(places: bytes, lanes: int) -> tuple[int, ...]:
    """Where those lanes go on. Thousands of warps ask the same."""
    return (*sorted({*np.frombuffer(places, np.int32)[[*bits_of(lanes)]].tolist()}),)


class Hangs:
    """`phase_words` are the words of shared memory that hold a phase before SM90."""

    def __init__(
        self, machine: MachineState, kernel: Kernel, faults: Faults, phase_words: Collection[int]
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._faults = faults
        self._phase_words = phase_words
        self._describe = cache(faults.describe)

    def _wants(self, block: Block, warp: Warp) -> str:
        instruction = self._kernel.instructions[warp.poll_at]
        if instruction.traits.waits_for_products:
            return "waits for the rest of its warpgroup to issue the same products"
        if instruction.traits.waits_for_cluster:
            return (
                f"waits for {missing_warps(self._machine, block, warp)} more warps of its cluster"
            )
        if instruction.traits.takes_registers:
            more = instruction.operand("count") - warp.registers
            spare = block.spare_registers[partition_of(warp)]
            return f"waits for {more} more registers a thread, where the pool has {spare},"
        region, position = Region(warp.poll_region), warp.poll_position
        if region.index == SHARED and position & -8 in self._mbarriers(block):
            return f"waits for the mbarrier at byte {position & -8}"
        return f"polls byte {position - region.lead} of {self._faults.name_of(region.index)}"

    def _waits_of(self, block: Block, warp: Warp) -> Iterator[str]:
        if warp.ready:
            yield f"{self._wants(block, warp)} at {self._describe(warp.poll_at)}"
        for following in distinct_places(places_of(warp), warp.alive & ~warp.ready):
            yield f"waits at {self._describe(following - 1)}"

    def _mbarriers(self, block: Block) -> list[int]:
        """The position of each that is in use."""
        known = self._machine.phases.of_block(block.address).items()
        in_use = (position for position, each in known if each.invalidated_at is None)
        return sorted({*in_use, *(4 * word - 4 for word in self._phase_words)})

    def _barriers_of(self, block: Block) -> Iterator[str]:
        whose = f"of block {self._faults.block_of(block.serial)}"
        for position in self._mbarriers(block):
            word = Table(block.shared.data + position, np.int64)[0]
            if self._phase_words:
                count, pending, size = *mbarrier.counts_in(word % 2**32, word >> 32), 0
            else:
                count, pending, size = syncs.counts_in(word)
            in_bytes = f"and {size} bytes" if size >= 0 else f"and has had {-size} bytes too many"
            yield (
                f"the mbarrier at byte {position} {whose}, in a phase of parity {int(word < 0)}, "
                f"lacks {pending} of its {count} arrivals {in_bytes}"
            )
        for number, (come, count) in self._machine.barriers.pending(block).items():
            yield f"barrier {number} {whose} has {come} of its {count} threads"

    def fault(self, blocks: Sequence[Block], unstarted: int) -> KernelFault:
        """It names once the warps that wait for the same, and the barriers of the first blocks."""
        faults, groups = self._faults, defaultdict(list)
        warps = [(block, warp) for block in blocks for warp in faults.warps_of(block) if warp.alive]
        for block, warp in warps:
            groups[" and ".join(self._waits_of(block, warp))].append((block, warp))
        lines = ["no warp can go on, since nothing is left to change what they poll:"]
        for waits, ((block, warp), *others) in [*groups.items()][:_MOST_NAMED]:
            like = f", like {len(others)} more," if others else ""
            who = f"warp {warp.first_thread // WARP} of block {faults.block_of(block.serial)}"
            lines.append(f"{who}{like} {waits}")
        if rest := sum(map(len, [*groups.values()][_MOST_NAMED:])):
            lines.append(f"and {rest} more warps wait elsewhere")
        named = {each[0][0].address: each[0][0] for each in [*groups.values()][:_MOST_NAMED]}
        barriers = (line for block in named.values() for line in self._barriers_of(block))
        lines += islice(barriers, _MOST_BARRIERS)
        if unstarted:
            lines.append(
                f"{unstarted} blocks have not started, since {len(blocks)} are all that can be "
                "resident at once"
            )
        block, warp = next((block, warp) for block, warp in warps if warp.ready)
        thread = warp.first_thread + lowest_bit(warp.ready)
        buffer = faults.name_of(Region(warp.poll_region).index) if warp.poll_region else None
        place = warp.poll_at, block.serial, thread
        return faults.fault("deadlock", "\n  ".join(lines), *place, buffer=buffer)
