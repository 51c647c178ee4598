"""The state of the blocks that run together."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from conformance.emulator.launch_memory import LaunchMemory
from conformance.emulator.memory import Access, LocalMemory, SharedMemory
from conformance.emulator.monitor import Monitor
from conformance.emulator.ordering import Fences
from conformance.emulator.races import Shadow
from conformance.emulator.values import GARBAGE, WARP, Array, Origins, Value, ballot
from conformance.fault import Coordinates, KernelFault
from encoder.arch import TensorCore
from encoder.hazards.flow import reachable, successors_of
from encoder.operands import Constant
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
        swaps = [at for at, each in enumerate(program) if {"CAS", "CAST"} & {*each.modifiers}]
        predecessors: list[list[int]] = [[] for _ in program]
        for at, successors in enumerate(
            successors_of(program, self.kernel.jump_tables) if swaps else ()
        ):
            for successor in successors:
                if program[at].mnemonic != "BAR" and 0 <= successor < len(program):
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


class Batch:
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
        self.registers: dict[str, Value] = {}
        self.shared = SharedMemory(launch.kernel, self.block_of, launch.origins)
        self.local = LocalMemory(launch.kernel, self.lanes, launch.origins)
        self.monitor = Monitor(self) if launch.checks else None

    def undefined(self, origin: str, *, of_register: bool = False) -> Value:
        number = self.launch.origins.number(origin, of_register=of_register)
        doubt = np.full(self.size, number, np.int32) if number else None
        return Value(np.full(self.size, GARBAGE, np.uint32), doubt)

    def unset_constant(self, constant: Constant) -> Value:
        kernel, origins = self.launch.kernel, self.launch.origins
        if kernel.origin and constant.bank == 0 and constant.offset < kernel.parameter_base:
            origin = (
                f"{constant}, which only the CUDA driver sets, as for a grid's barrier or for "
                "tiles of more than 32 threads"
            )
            origins.unsupported.add(origin)
            return self.undefined(origin)
        return self.undefined(f"{constant}, which this launch does not set")

    def register(self, name: str) -> Value:
        if name not in self.registers:
            bits, doubt = self.undefined(f"{name}, which this thread never wrote", of_register=True)
            is_predicate = name.startswith(("P", "UP"))
            self.registers[name] = Value(bits != 0 if is_predicate else bits, doubt)
        return self.registers[name]

    def special(self, name: str) -> Array:
        if name == "SR_LANEID":
            return self.thread_of % WARP
        if name == "SR_LMEMHIOFF":  # The lowest address of the stack.
            return np.array([self.local.first])
        if name.endswith("MASK"):
            compare = getattr(operator, name[3:5].lower())
            return ballot(compare(np.arange(WARP), self.thread_of[:, None] % WARP).reshape(-1))
        register, _, axis = name.partition(".")
        if register == "SR_TID":
            per_thread = coordinates(np.arange(self.launch.block_lanes), self.launch.kernel.block)
            return np.tile(per_thread["XYZ".index(axis)], self.blocks)
        blocks = np.array(self.launch.blocks[self.first : self.first + self.blocks])
        per_block = coordinates(blocks, self.launch.kernel.grid)
        return np.repeat(per_block["XYZ".index(axis)], self.launch.block_lanes)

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
