"""Where a fault is: its instruction, its thread and its memory."""

from collections.abc import Sequence
from typing import Any, NoReturn

from conformance.emulator.memory.layout import GlobalBuffer
from conformance.emulator.native import bits_of
from conformance.emulator.state import LOCAL, SHARED, Block, MachineState, Warp
from conformance.emulator.values import coordinates
from conformance.fault import Coordinates, KernelFault
from conformance.views import ArrayView
from encoder.text.program import format_at
from reference_kernels import Kernel


class Faults:
    def __init__(
        self, machine: MachineState, kernel: Kernel, buffers: Sequence[GlobalBuffer]
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._buffers = buffers

    def describe(self, at: int) -> str:
        """For naming a second instruction."""
        text, line = format_at(self._kernel.instructions[at], at), self._kernel.source_of(at)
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

    def fault(
        self, kind: str, reason: str, at: int, block: int, thread: int, **details: Any
    ) -> KernelFault:
        return KernelFault(
            kind,
            reason,
            instruction=at,
            text=format_at(self._kernel.instructions[at], at),
            source=self._kernel.source_of(at),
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
