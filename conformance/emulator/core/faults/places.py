"""Where a fault is: its instruction, its thread and its memory."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NoReturn

from conformance.emulator.memory.layout import GlobalBuffer
from conformance.emulator.native import bits_of
from conformance.emulator.state import LOCAL, SHARED, Block, MachineState, Warp
from conformance.emulator.values import coordinates
from conformance.fault import Coordinates, KernelFault
from conformance.views import ArrayView
from encoder.binary import SourceLine
from encoder.image import branch_target
from encoder.text.program import format_at
from reference_kernels import Kernel

_LOOP_LENGTH = 3


class Faults:
    def __init__(
        self, machine: MachineState, kernel: Kernel, buffers: Sequence[GlobalBuffer]
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._buffers = buffers

    def _source_of(self, at: int) -> SourceLine | None:
        """ptxas gives the first try of a wait any line near it, and its loop the true one."""
        program = self._kernel.instructions
        if program[at].has("TRYWAIT"):
            targets = map(branch_target, program[at:], count(at))
            loop = next((each for each in targets if each is not None), at)
            tries = enumerate(program[loop : loop + _LOOP_LENGTH], loop)
            at = next((place for place, each in tries if each.operands == program[at].operands), at)
        return self._kernel.source_of(at)

    def describe(self, at: int) -> str:
        """For naming a second instruction."""
        text, line = format_at(self._kernel.instructions[at], at), self._source_of(at)
        return f"{line} ({text})" if line else f"instruction {at} ({text})"

    def actor(self, at: int) -> str:
        """Who makes that instruction's accesses."""
        traits = self._kernel.instructions[at].traits
        if traits.multiplies_async:
            return "this product"
        return "this copy" if traits.bulk else "this thread"

    def view_of(self, region: int) -> ArrayView:
        return self._buffers[region - 1].view

    def name_of(self, region: int) -> str:
        if region > SHARED:
            return self.view_of(region).name
        return "local memory" if region == LOCAL else "shared memory"

    def block_of(self, serial: int) -> Coordinates:
        return coordinates(serial, self._kernel.grid)

    def region_name(self) -> str:
        region = self._machine.transfer.region
        if region.owner not in (0, self._machine.block.address):
            return self.memory_of(Block(region.owner).serial)
        return self.name_of(region.index)

    def memory_of(self, block: int) -> str:
        return f"the shared memory of block {self.block_of(block)}"

    def byte_of(self, lane: int) -> int:
        transfer = self._machine.transfer
        return int(transfer.positions[lane] - transfer.region.lead)

    def warps_of(self, block: Block) -> list[Warp]:
        return [block.warps.sibling(index) for index in range(self._machine.warps)]

    def at_barriers(self) -> dict[int, int]:
        """The first thread that waits at each instruction."""
        waiting: dict[int, int] = {}
        for warp in self.warps_of(self._machine.block):
            for lane in bits_of(warp.at_barrier | warp.at_named_barrier):
                waiting.setdefault(warp.places[lane] - 1, warp.first_thread + lane)
        return dict(sorted(waiting.items()))

    def parity_hint(self, block: int, thread: int, *, reads: bool = True) -> str:
        """A wrong parity shows only in what comes after its wait.

        A producer's first wait is meant to pass at once, so that is told only of one who `reads`.
        """
        room = self._machine.block
        if not room.has_mbarriers or room.serial != block:
            return ""
        wait = self._machine.phases.idle_wait(room.address, thread)
        if not wait or not (wait.is_repeat or reads):
            return ""
        when = "since its last wait there" if wait.is_repeat else "yet"
        return (
            f"; the last wait of thread {coordinates(thread, self._kernel.block)}, at "
            f"{self.describe(wait.at)}, passed though no phase had ended {when}, so its parity "
            "may be wrong"
        )

    def fault(
        self, kind: str, reason: str, at: int, block: int, thread: int, **details: Any
    ) -> KernelFault:
        return KernelFault(
            kind,
            reason,
            instruction=at,
            text=format_at(self._kernel.instructions[at], at),
            source=self._source_of(at),
            block=self.block_of(block),
            thread=coordinates(thread, self._kernel.block),
            **details,
        )

    def here(
        self, kind: str, reason: str, lane: int, at: int | None = None, **details: Any
    ) -> KernelFault:
        machine = self._machine
        at = machine.operation.index if at is None else at
        thread = machine.warp.first_thread + lane
        return self.fault(kind, reason, at, machine.block.serial, thread, **details)

    def stop(
        self, kind: str, reason: str, lane: int, at: int | None = None, **details: Any
    ) -> NoReturn:
        """For a fault that ends its block."""
        raise self.here(kind, reason, lane, at, **details)
