"""Running a whole launch, a batch of blocks at a time, so that working memory stays flat."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conformance.emulator.batch import Batch
from conformance.emulator.interpreter import Interpreter
from conformance.emulator.launch import Launch
from conformance.emulator.launch_memory import LaunchMemory
from conformance.emulator.memory import Access, Reach, SharedMemory
from conformance.emulator.semantics import SEMANTICS
from conformance.emulator.semantics.registry import Meaning
from conformance.emulator.trace import Trace
from conformance.emulator.traffic import Note, bank_conflicts, sectors
from conformance.emulator.values import Origins
from conformance.fault import KernelFault
from encoder import EncodingError
from encoder.arch import TENSOR_CORES
from encoder.errors import BadInput
from encoder.image import words
from encoder.text.unknown import explained, opcodes_of
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument
from reference_kernels.model.options import choice, integer, integers

_BATCH_LANES = 2**14
_BATCH_SCRATCH_BYTES = 2**22
LOOP_STEPS = 250_000
"""The default step budget of a thread, on top of the program's length."""
ALLOWANCES = ("undefined", "same-value")
"""What a kernel may be let off: using undefined values, and stores of one value that race."""


@dataclass(frozen=True)
class Execution:
    """Counts from a run. `reach` is by buffer name."""

    blocks: int
    thread_instructions: int
    reach: dict[str, Reach]
    _first_accesses: Mapping[tuple[int, str], Access] = field(default_factory=dict, repr=False)

    @cached_property
    def traffic(self) -> list[Note]:
        """The cost of every memory instruction, in the first block to run it."""
        return [
            (bank_conflicts if memory == SharedMemory.name else sectors)(at, access)
            for (at, memory), access in self._first_accesses.items()
        ]

    @property
    def notes(self) -> list[Note]:
        """The accesses that cost more than they need to."""
        return [note for note in self.traffic if note.cost > note.least]


def execute(
    kernel: Kernel,
    arguments: Sequence[Argument],
    *,
    blocks: Iterable[Sequence[int]] | None = None,
    tensor_core: str | None = None,
    step_budget: int | None = None,
    checks: bool = True,
    allow: Collection[str] = (),
    trace: Trace | None = None,
    semantics: Mapping[str, Meaning] = SEMANTICS,
    progress: Callable[[int, int], None] | None = None,
) -> Execution:
    """Run the kernel's bytes on flat arrays and scalars, which are not checked first.

    `blocks` are the coordinates of the only blocks to run. `tensor_core` is the architecture
    whose HMMA arithmetic to use, if not the kernel's own. `checks` turns on the search for races
    and for copies that are used in flight. `allow` has some of ALLOWANCES, and `trace` records
    one thread. `progress` is told how many blocks are done, and of how many.
    """
    core = TENSOR_CORES[choice("tensor_core", tensor_core or kernel.arch, TENSOR_CORES)]
    chosen = range(math.prod(kernel.grid)) if blocks is None else _numbers(blocks, kernel.grid)
    require_known_instructions(kernel)
    length = len(kernel.instructions)
    budget = length + LOOP_STEPS if step_budget is None else integer("step_budget", step_budget)
    if budget < 1:
        raise BadInput(f"step_budget must be at least 1, and is {budget}")

    memory = LaunchMemory(kernel, arguments)
    if memory.image != kernel.image:
        kernel = replace(kernel, image=bytes(memory.image))
    allowed = allowances(allow)
    origins = Origins(tracked="undefined" not in allowed)
    launch = Launch(kernel, chosen, memory, core, checks, allowed, origins)
    scratch = SharedMemory.bytes_of(kernel) + kernel.local_bytes * launch.block_lanes
    at_once = max(
        min(_BATCH_LANES // launch.block_lanes, _BATCH_SCRATCH_BYTES // (scratch or 1)), 1
    )
    traced = -1 if trace is None else _lane_of(trace, launch)
    thread_instructions = 0
    with np.errstate(all="ignore"):
        for first in range(0, len(chosen), at_once):
            if progress:
                progress(first, len(chosen))
            batch = Batch(launch, first, min(at_once, len(chosen) - first))
            lane = traced - first * launch.block_lanes
            follower = trace.following(batch, lane) if trace and 0 <= lane < batch.size else None
            interpreter = Interpreter(batch, budget, semantics, follower)
            interpreter.run()
            batch.monitor = None  # The two refer to each other, which would delay freeing them.
            thread_instructions += int(interpreter.steps.sum())
    reach = {buffer.name: buffer.reach for buffer in memory.buffers.values()}
    return Execution(len(chosen), thread_instructions, reach, launch.first_accesses)


def allowances(allow: object) -> frozenset[str]:
    """One name or several, of the findings that the emulator is to let pass."""
    names = allow if isinstance(allow, Iterable) and not isinstance(allow, str) else [allow]
    return frozenset(choice("allow", name, ALLOWANCES) for name in names)


def require_known_instructions(kernel: Kernel) -> None:
    try:
        program = kernel.instructions
    except EncodingError as error:
        at, source = error.index, kernel.source_of(error.index or 0)
        unknown = [] if at is None else [[*words(kernel.image)][at]]
        reason = explained(
            str(error), next(iter(opcodes_of(unknown, kernel.code_arch).values()), None)
        )
        raise KernelFault("unknown-instruction", reason, instruction=at, source=source) from error
    if not program:
        raise KernelFault("off-the-end", "the image is empty, so there is no EXIT")


def _lane_of(trace: Trace, launch: Launch) -> int:
    """Counted from the first block that runs."""
    if not isinstance(trace, Trace):
        raise BadInput(f"trace must be a Trace, and is {type(trace).__name__}")
    block = _number("block", trace.block, "grid", launch.kernel.grid)
    if block not in launch.blocks:
        raise BadInput(f"block {trace.block} is to be traced, and is not among those that run")
    thread = _number("thread", trace.thread, "block", launch.kernel.block)
    return launch.blocks.index(block) * launch.block_lanes + thread


def _number(name: str, point: int | Sequence[int], within: str, sizes: Sequence[int]) -> int:
    given = [*integers(name, point)]
    x, y, z, *extra = given + [0] * (3 - len(given))
    if extra or not all(0 <= each < size for each, size in zip((x, y, z), sizes, strict=True)):
        raise BadInput(f"{name} {tuple(given)} is outside the {within} {tuple(sizes)}")
    return (z * sizes[1] + y) * sizes[0] + x


def _numbers(blocks: Iterable[Sequence[int]], grid: Sequence[int]) -> list[int]:
    numbers = {_number("block", block, "grid", grid) for block in blocks}
    if not numbers:
        raise BadInput("blocks is empty, so nothing would run")
    return sorted(numbers)
