"""Proving that blocks which poll will do so for ever.

While global memory does not change, a block that comes back to a state it was in has entered a
cycle. Registers that cannot steer its loops, such as a count of the polls, are left out of it.
"""

import ctypes
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from conformance.emulator.core.access_roles import sources_of
from conformance.emulator.core.faults import Faults
from conformance.emulator.native import bits_of, lowest_bit
from conformance.emulator.operands import row_of
from conformance.emulator.semantics.registry import is_control_flow
from conformance.emulator.state import PYTHON_WORK, Block, MachineState, Region, RegisterRow, Warp
from conformance.fault import KernelFault
from encoder.arch.limits import WARP
from encoder.hazards.flow import Successors, reachable, successors_of
from encoder.traits import Transfer
from reference_kernels import Kernel

_MOST_NAMED = 6


class Deadlocks:
    def __init__(self, machine: MachineState, kernel: Kernel, faults: Faults) -> None:
        self._machine = machine
        self._kernel = kernel
        self._faults = faults
        self._steering: dict[int, list[int]] = {}
        self._seen: defaultdict[int, set[bytes]] = defaultdict(set)
        self._cycling: set[int] = set()
        self._first_steps: dict[int, int] = {}

    def forget(self) -> None:
        self._seen.clear()
        self._cycling.clear()
        self._first_steps.clear()

    def all_cycle(self, blocks: Sequence[Block]) -> bool:
        """Asked after each round in which all of them polled, and memory did not change."""
        for block in blocks:
            if block.warps.address not in self._first_steps:
                self._first_steps |= {
                    each.address: each.steps for each in self._faults.warps_of(block)
                }
            elif block.address not in self._cycling:
                if (state := self._state(block)) in self._seen[block.address]:
                    self._cycling.add(block.address)
                self._seen[block.address].add(state)
        return all(block.address in self._cycling for block in blocks)

    @cached_property
    def _graph(self) -> tuple[Successors, list[list[int]]]:
        """Successors and predecessors. An indirect branch is taken to lead anywhere."""
        program = self._kernel.instructions
        successors = successors_of(program, self._kernel.jump_tables)
        predecessors: list[list[int]] = [[] for _ in program]
        for at, each in enumerate(program):
            if each.traits.transfer in (Transfer.INDIRECT_BRANCH, Transfer.RETURN):
                successors[at] = (*range(len(program)),)
            for successor in successors[at]:
                if 0 <= successor < len(program):
                    predecessors[successor].append(at)
        return successors, predecessors

    def _steering_rows(self, place: int) -> list[int]:
        """What a branch or an access depends on, in the loops around an instruction."""
        if place not in self._steering:
            loop = {*reachable(self._graph[0], place)} & {*reachable(self._graph[1], place)}
            body = [self._kernel.instructions[at] for at in loop]
            acting = (each for each in body if is_control_flow(each) or each.traits.space)
            needed, count = {register for each in acting for register in sources_of(each)}, -1
            while count != len(needed):
                count = len(needed)
                for each in body:
                    if not needed.isdisjoint(each.registers_written):
                        needed.update(sources_of(each))
            self._steering[place] = sorted(map(row_of, needed))
        return self._steering[place]

    def _state(self, block: Block) -> bytes:
        state = hashlib.blake2b()
        state.update(ctypes.string_at(block.shared.data, block.shared.size))
        state.update(ctypes.string_at(block.local.data, block.local.stride * self._machine.threads))
        for warp in self._faults.warps_of(block):
            if warp.steps == self._first_steps[warp.address]:
                continue
            self._machine.work_at_exit -= PYTHON_WORK
            places = warp.places[:].tolist()
            state.update(repr((warp.address, warp.alive, warp.ready, places)).encode())
            for place in {places[lane] for lane in bits_of(warp.alive)}:
                for row in self._steering_rows(place):
                    state.update(ctypes.string_at(warp.rows + row * RegisterRow.SIZE, 4 * WARP))
        return state.digest()

    def _waits(self, warp: Warp, describe: Callable[[int], str]) -> Iterator[str]:
        faults = self._faults
        if warp.ready:
            region = Region(warp.poll_region)
            place = f"byte {warp.poll_position - region.lead} of {faults.name_of(region.index)}"
            yield f"polls {place} at {describe(warp.poll_at)}"
        places = warp.places[:].tolist()
        for at in sorted({places[lane] - 1 for lane in bits_of(warp.alive & ~warp.ready)}):
            yield f"waits at {describe(at)}"

    def fault(self, blocks: Sequence[Block], unstarted: int) -> KernelFault:
        """It says what each warp waits for, and names once those that wait for the same."""
        faults, groups, describe = self._faults, defaultdict(list), cache(self._faults.describe)
        warps = [(block, warp) for block in blocks for warp in faults.warps_of(block) if warp.alive]
        for block, warp in warps:
            groups[" and ".join(self._waits(warp, describe))].append(
                (block.serial, warp.first_thread // WARP)
            )
        reason = "no warp can go on, since nothing is left to change what they poll:"
        for waits, ((serial, index), *others) in [*groups.items()][:_MOST_NAMED]:
            like = f", like {len(others)} more," if others else ""
            reason += f"\n  warp {index} of block {faults.block_of(serial)}{like} {waits}"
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
