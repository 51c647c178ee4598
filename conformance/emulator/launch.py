"""What every batch of one run shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from conformance.emulator.history import Fences, Shadow
from conformance.emulator.launch_memory import LaunchMemory
from conformance.emulator.memory import Access
from conformance.emulator.values import Array, Origins
from conformance.fault import Coordinates
from encoder.arch import TensorCore
from encoder.arch.limits import WARP
from encoder.hazards.flow import reachable, successors_of
from encoder.text.program import format_at
from reference_kernels import Kernel


def coordinates(linear: Array | int, sizes: Sequence[int]) -> tuple[Array, Array, Array]:
    rest, x = np.divmod(linear, sizes[0])
    z, y = np.divmod(rest, sizes[1])
    return x, y, z


def _plain(point: tuple[Array, Array, Array]) -> Coordinates:
    return int(point[0]), int(point[1]), int(point[2])


@dataclass
class Launch:
    """What every batch of one run shares. `blocks` are the linear numbers of those that run."""

    kernel: Kernel
    blocks: Sequence[int]
    memory: LaunchMemory
    tensor_core: TensorCore
    checks: bool
    allow: frozenset[str]
    origins: Origins
    shadows: dict[int, Shadow] = field(default_factory=dict)
    """By the address of a buffer."""
    fences: Fences | None = None
    first_accesses: dict[tuple[int, str], Access] = field(default_factory=dict)
    """The first access of each instruction to each memory, from which the notes are made."""

    @property
    def block_lanes(self) -> int:
        """A block's threads, rounded up to whole warps."""
        return -(-math.prod(self.kernel.block) // WARP) * WARP

    @cached_property
    def seed_loads(self) -> frozenset[int]:
        """The instructions that lead to a compare-and-swap with no barrier between.

        A loop of those starts from a plain load, whose race is harmless since the swap checks it.
        """
        program = self.kernel.instructions
        swaps = [at for at, each in enumerate(program) if each.has("CAS") or each.has("CAST")]
        predecessors: list[list[int]] = [[] for _ in program]
        for at, successors in enumerate(
            successors_of(program, self.kernel.jump_tables) if swaps else ()
        ):
            for successor in successors:
                if not program[at].traits.barrier and 0 <= successor < len(program):
                    predecessors[successor].append(at)
        return frozenset(reachable(predecessors, *swaps))

    def describe(self, at: int) -> str:
        """For naming a second instruction in a fault."""
        text, line = format_at(self.kernel.instructions[at], at), self.kernel.source_of(at)
        return f"{line} ({text})" if line else f"instruction {at} ({text})"

    def sample(self, at: int, memory: str, access: Access) -> None:
        """Keeps one block's share of an instruction's first access."""
        if (at, memory) not in self.first_accesses:
            block_end = (access.lanes[0] // self.block_lanes + 1) * self.block_lanes
            count = np.searchsorted(access.lanes, block_end)
            lanes, cells = access.lanes[:count].copy(), access.cells[:count].copy()
            self.first_accesses[at, memory] = access._replace(lanes=lanes, cells=cells).in_words()

    def locate(self, ordinal: int, thread: int) -> tuple[Coordinates, Coordinates]:
        """The block that runs in that place, and a thread in it."""
        block = coordinates(self.blocks[ordinal], self.kernel.grid)
        return _plain(block), _plain(coordinates(thread, self.kernel.block))
