"""Following one thread through a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from conformance.emulator.native import lowest_bit
from conformance.emulator.operands import row_of
from conformance.emulator.state import MachineState, RegisterRow
from encoder.binary import Binary, SourceLine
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

    def __str__(self) -> str:
        lines, last = [], ""
        for step in self.steps:
            if step.source and str(step.source) != last:
                lines.append(last := str(step.source))
            lines.append(f"  {step}")
        return "\n".join(lines)


class Follower:
    """It fills a trace anew, as the traced thread's warp runs."""

    def __init__(self, machine: MachineState, code: Binary, trace: Trace) -> None:
        self._machine = machine
        self._code = code
        self._steps = trace.steps = []

    def before(self, ran: bool) -> None:
        at, code = self._machine.operation.index, self._code
        text = format_at(code.instructions[at], at)
        self._steps.append(TraceStep(at, text, code.source_of(at), ran))

    def after(self) -> None:
        record, lane = self._steps[-1], lowest_bit(self._machine.warp.traced)
        instruction = self._code.instructions[record.instruction]
        for register in instruction.registers_written if record.ran else ():
            row = RegisterRow(self._machine.rows).sibling(row_of(register))
            value = bool(row.bits[0] >> lane & 1) if register.is_predicate else row.bits[lane]
            record.results[register.name] = None if row.undefined >> lane & 1 else value
        words = [*record.results.values()]
        if words and None not in words and (width := instruction.traits.float_result):
            (value,) = np.array(words, np.uint32).view(f"float{width}")
            record.meaning = f"({value!s})"
