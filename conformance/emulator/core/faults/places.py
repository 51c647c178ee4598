"""Where a fault is: its instruction, its thread and its memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

from conformance.emulator.core.idioms import retry_of
from conformance.emulator.memory.layout import GlobalBuffer
from conformance.emulator.native import bits_of
from conformance.emulator.state import LOCAL, SHARED, Block, MachineState, Warp
from conformance.emulator.values import coordinates
from conformance.fault import Coordinates, KernelFault
from conformance.views import ArrayView
from encoder.binary import SourceLine
from encoder.bits import WORD_BYTES
from encoder.cubin import elf
from encoder.cubin.lines import read_callers, with_short_names
from encoder.text.program import format_at
from reference_kernels import Kernel


class Faults:
    def __init__(
        self, machine: MachineState, kernel: Kernel, buffers: Sequence[GlobalBuffer]
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._buffers = buffers

    @cached_property
    def _callers(self) -> dict[int, str]:
        """By instruction, in the kernel's own function."""
        file, text = elf.parse(self._kernel.origin or b""), f".text.{self._kernel.name}"
        if not (section := file.find(text)):
            return {}
        lines, _ = with_short_names(read_callers(file, text))
        ends = [*(each.first for each in lines), section.size // WORD_BYTES][1:]
        runs = zip(lines, ends, strict=True)
        return {at: str(line) for line, end in runs for at in range(line.first, end)}

    def _lines_of(self, at: int) -> tuple[SourceLine | None, str | None]:
        """With its caller, for an asynchronous instruction: those nearly always have wrappers."""
        kernel, traits = self._kernel, self._kernel.instructions[at].traits
        if traits.tests_phase:  # ptxas gives the first try any line near it.
            at = retry_of(kernel.instructions, at) or at
        line = kernel.source_of(at)
        is_wrapped = traits.bulk or traits.mbarrier or traits.tests_phase or traits.multiplies_async
        if not (line and is_wrapped and kernel.origin):
            return line, None
        caller = self._callers.get(at)
        return line, None if caller == str(line) else caller

    def describe(self, at: int) -> str:
        """For naming a second instruction."""
        text, (line, caller) = format_at(self._kernel.instructions[at], at), self._lines_of(at)
        inlined = f", inlined at {caller}" if caller else ""
        return f"{line}{inlined} ({text})" if line else f"instruction {at} ({text})"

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
        source, caller = self._lines_of(at)
        return KernelFault(
            kind,
            reason,
            instruction=at,
            text=format_at(self._kernel.instructions[at], at),
            source=source,
            caller=caller,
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
