"""The lanes and the memories of the blocks that run together."""

import math

import numpy as np

from conformance.emulator.launch import Launch
from conformance.emulator.memory import LocalMemory, SharedMemory
from conformance.fault import KernelFault
from encoder.text.program import format_at


class Blocks:
    """Every array here has one element for each lane: block after block, warp after warp."""

    def __init__(self, launch: Launch, first: int, count: int) -> None:
        self.launch = launch
        self.first = first
        self.blocks = count
        self.size = count * launch.block_lanes
        self.lanes = np.arange(self.size)
        self.block_of = np.repeat(self.lanes[:count], launch.block_lanes)
        self.thread_of = self.lanes - self.block_of * launch.block_lanes
        self.exists = self.thread_of < math.prod(launch.kernel.block)
        self.shared = SharedMemory(launch.kernel, self.block_of, launch.origins)
        self.local = LocalMemory(launch.kernel, self.lanes, launch.origins)

    def fault(
        self,
        kind: str,
        reason: str,
        at: int,
        lane: int,
        *,
        buffer: str | None = None,
        related: int | None = None,
    ) -> KernelFault:
        program = self.launch.kernel.instructions
        block, thread = self.launch.locate(self.first + self.block_of[lane], self.thread_of[lane])
        return KernelFault(
            kind,
            reason,
            instruction=at,
            text=format_at(program[at], at),
            source=self.launch.kernel.source_of(at),
            block=block,
            thread=thread,
            buffer=buffer,
            related=related,
        )
