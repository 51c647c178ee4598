"""Following one thread through a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from conformance.emulator.batch import Batch
from conformance.emulator.step import Step
from encoder.binary import SourceLine
from encoder.text.program import format_at

_RESULT_COLUMN = 52


@dataclass
class TraceStep:
    """`results` are what it left in each register that it writes, or None for an undefined value.

    `ran` is False where the thread's guard was off.
    """

    instruction: int
    text: str
    source: SourceLine | None
    ran: bool
    results: dict[str, int | bool | None] = field(default_factory=dict)
    meaning: str = ""

    def __str__(self) -> str:
        def shown(value: int | bool | None) -> str:
            return (
                "undefined"
                if value is None
                else str(value)
                if isinstance(value, bool)
                else hex(value)
            )

        results = ", ".join(f"{name} = {shown(value)}" for name, value in self.results.items())
        outcome = f"{results} {self.meaning}" if self.ran else "skipped"
        return f"{16 * self.instruction:#06x}  {self.text:<{_RESULT_COLUMN}} {outcome}".rstrip()


class Trace:
    """Pass it to `run` or `launch`. It then has that thread's `steps`, up to any fault."""

    def __init__(self, block: int | Sequence[int] = 0, thread: int | Sequence[int] = 0) -> None:
        self.block = block
        self.thread = thread
        self.steps: list[TraceStep] = []

    def following(self, batch: Batch, lane: int) -> "Follower":
        self.steps = []
        return Follower(batch, lane, self.steps)

    def __str__(self) -> str:
        lines, last = [], ""
        for step in self.steps:
            if step.source and str(step.source) != last:
                lines.append(last := str(step.source))
            lines.append(f"  {step}")
        return "\n".join(lines)


@dataclass
class Follower:
    batch: Batch
    lane: int
    steps: list[TraceStep]

    def before(self, step: Step) -> None:
        source = self.batch.launch.kernel.source_of(step.at)
        ran = step.mask is None or bool(step.mask[self.lane])
        self.steps.append(TraceStep(step.at, format_at(step.instruction, step.at), source, ran))

    def after(self, step: Step) -> None:
        record, instruction = self.steps[-1], step.instruction
        for name in instruction.writes if record.ran else ():
            bits, undefined = self.batch.register(name)
            defined = undefined is None or not undefined[self.lane]
            record.results[name] = bits[self.lane].item() if defined else None
        words = [*record.results.values()]
        if words and None not in words and (width := instruction.traits.float_result):
            (value,) = np.array(words, np.uint32).view(f"float{width}")
            record.meaning = f"({value!s})"
