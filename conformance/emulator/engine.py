"""Running a whole launch."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from conformance.emulator.checks.traffic import Note, Samples
from conformance.emulator.core.clusters import BlockOrder
from conformance.emulator.core.launch import Launch
from conformance.emulator.core.program import program_of, replaced_in
from conformance.emulator.core.running import run_launch
from conformance.emulator.counts import Counts, Line, line_counts
from conformance.emulator.memory.layout import LaunchMemory, Reach
from conformance.emulator.semantics import SEMANTICS
from conformance.emulator.semantics.registry import Meaning
from conformance.emulator.trace import Trace
from conformance.fault import KernelFault
from encoder import EncodingError
from encoder.arch import TENSOR_CORES, get_arch
from encoder.errors import BadInput
from encoder.image import words
from encoder.text.unknown import explained, opcodes_of
from reference_kernels import Kernel
from reference_kernels.model.options import choice, integer, integers
from reference_kernels.model.structs import LaunchArgument

ALLOWANCES = ("undefined", "same-value")
"""What a kernel may be let off: using undefined values, and stores of one value that race."""


@dataclass(frozen=True)
class Execution:
    """Counts from a run, its `warnings`, and what it `printed`. `reach` is by buffer name."""

    blocks: int
    thread_instructions: int
    reach: dict[str, Reach]
    _samples: Samples = field(default_factory=Samples, repr=False, compare=False)
    is_contended: bool = field(default=False, repr=False, compare=False)
    """Whether threads met at a word in an order that another schedule may change."""
    warnings: tuple[KernelFault, ...] = field(default=(), compare=False)
    printed: str = ""
    code: Kernel | None = field(default=None, repr=False, compare=False)
    counts: Counts | None = field(default=None, repr=False, compare=False)

    @cached_property
    def lines(self) -> dict[Line, int]:
        """Thread-instructions by `(file, line)`, with 0 for a line that has code and never ran."""
        return line_counts(self.code, self.counts) if self.code and self.counts else {}

    @cached_property
    def traffic(self) -> list[Note]:
        """The cost of every memory instruction, in the first block to run it."""
        return self._samples.notes()

    @property
    def notes(self) -> list[Note]:
        """The accesses that cost more than they need to."""
        return [note for note in self.traffic if note.cost > note.least]


def execute(
    kernel: Kernel,
    arguments: Sequence[LaunchArgument],
    *,
    blocks: Iterable[Sequence[int]] | None = None,
    tensor_core: str | None = None,
    step_budget: int | None = None,
    checks: bool = True,
    allow: Collection[str] = (),
    trace: Trace | None = None,
    semantics: Mapping[str, Meaning] = SEMANTICS,
    progress: Callable[[int, int], None] | None = None,
    schedule: int | None = None,
    strict: bool = False,
    find_all: bool = False,
) -> Execution:
    """Run the kernel's bytes on arrays, scalars and structs, which are not checked first.

    `blocks` are the coordinates of the only blocks to run, each with its cluster. `tensor_core` is
    the architecture whose tensor arithmetic to use, if not the kernel's own. `checks` turns on the
    search for races and for copies that are used in flight. `allow` has some of ALLOWANCES, and
    `trace` records one thread.
    `progress` is told how many blocks are done, and of how many. `schedule` is a seed
    from which the order of warps and blocks is drawn. `strict` makes faults of warnings, and
    `find_all` goes on past faults.

    A meaning in `semantics` that is not the built-in one runs in Python, on one warp at a time.
    With `checks` it may see the start of a launch more than once.
    """
    core = TENSOR_CORES[choice("tensor_core", tensor_core or kernel.arch, TENSOR_CORES)]
    numbers = None if blocks is None else _numbers(blocks, kernel.grid)
    chosen = BlockOrder(kernel.grid, kernel.cluster or (1, 1, 1), numbers)
    require_known_instructions(kernel)
    if step_budget is not None and (step_budget := integer("step_budget", step_budget)) < 1:
        raise BadInput(f"step_budget must be at least 1, and is {step_budget}")

    memory = LaunchMemory(kernel, arguments)
    if memory.image != kernel.image:
        kernel = replace(kernel, image=bytes(memory.image))
        require_known_instructions(kernel)
    launch = Launch(
        kernel=kernel,
        program=program_of(
            kernel.image,
            get_arch(kernel.arch),
            kernel.jump_tables,
            replaced_in(semantics),
            kernel.source_facts,
        ),
        semantics=semantics,
        blocks=chosen,
        memory=memory,
        tensor_core=core,
        checks=bool(checks),
        allow=allowances(allow),
        strict=bool(strict),
        finds_all=bool(find_all),
        step_budget=step_budget,
        schedule=None if schedule is None else _seed_of(schedule),
        trace=trace,
        traced=(-1, -1) if trace is None else _traced(trace, kernel, chosen),
        progress=progress,
    )
    outcome = run_launch(launch)
    return Execution(
        chosen.count,
        outcome.thread_instructions,
        outcome.reach,
        outcome.samples,
        outcome.is_contended,
        outcome.warnings,
        outcome.printed,
        kernel,
        outcome.counts,
    )


def _seed_of(schedule: object) -> int:
    if (seed := integer("schedule", schedule)) < 0:
        raise BadInput(f"schedule must be a seed of 0 or more, and is {seed}")
    return seed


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


def _traced(trace: Trace, kernel: Kernel, blocks: BlockOrder) -> tuple[int, int]:
    if not isinstance(trace, Trace):
        raise BadInput(f"trace must be a Trace, and is {type(trace).__name__}")
    block = _number("block", trace.block, "grid", kernel.grid)
    if block not in blocks:
        raise BadInput(f"block {trace.block} is to be traced, and is not among those that run")
    return block, _number("thread", trace.thread, "block", kernel.block)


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
