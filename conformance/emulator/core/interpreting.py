"""The slow path, on which a caller's own meaning runs in Python, on NumPy arrays."""

from collections.abc import Callable
from typing import Any

from conformance.emulator.core.handlers import handler
from conformance.emulator.core.program import Program, alone
from conformance.emulator.native import call_at
from conformance.emulator.state import MachineState, RegisterRow
from conformance.emulator.step import Step
from conformance.emulator.threads.lanes import NEEDS_CARE
from conformance.emulator.values import UndefinedMask
from encoder.instruction import Instruction


class Rebound:
    """An instruction whose operands a meaning has changed, with a pool of its own."""

    def __init__(self, instruction: Instruction, fill: Callable[[Program], int]) -> None:
        self.program, self.binding = alone(instruction)
        self.pool = fill(self.program)


class PythonStep(Step):
    """A meaning may change `operands`, and may call a built-in one, which then runs compiled."""

    def __init__(
        self,
        machine: MachineState,
        lanes: int,
        instruction: Instruction,
        rebound: Callable[[Instruction], Rebound],
    ) -> None:
        super().__init__(machine, machine.operation, lanes, instruction, {})
        self._rebound = rebound
        self._operands: tuple[Any, ...] | None = None

    def _binding(self) -> Rebound:
        if (operands := (*self.operands.values(),)) != self._operands:
            self._operands = operands
            self._bound = self._rebound(self.instruction._replace(operands=operands))
            self._pool = self._bound.pool
        return self._bound

    def field(self, name: str, part: int = 0) -> int:
        bound = self._binding()
        return bound.program.first.fields[bound.binding.starts[name] + part]  # type: ignore[no-any-return]

    def origins_of(self, row: RegisterRow) -> UndefinedMask:
        return super().origins_of(row) if row.undefined else None

    def run_compiled(self, meaning: Callable[..., Any]) -> None:
        machine, bound = self.machine, self._binding()
        operation, pool = bound.program.first, machine.pool
        for name in ("index", "role", "access_number"):
            setattr(operation, name, getattr(self.operation, name))
        machine.pool = bound.pool
        try:
            for is_careful in (self.undefined_guard is not None, True):
                address = handler(meaning, bound.binding, is_careful=is_careful)
                if call_at(address, machine, operation, self.lanes) != NEEDS_CARE:
                    break
        finally:
            machine.pool = pool
