"""Compiling a meaning for one shape of instruction.

A fast handler takes every source to be defined, and gives up before it has changed anything if one
is not. The careful one then runs in its place, and follows the undefined values.
"""

from typing import Any

from conformance.emulator.native import LIBRARY, leave_if
from conformance.emulator.operands import Binding
from conformance.emulator.state import LoadedOperation, MachineState, RegisterRow
from conformance.emulator.step import Step
from conformance.emulator.threads.lanes import NEEDS_CARE
from conformance.emulator.values import UndefinedMask, Value


class _FastStep(Step):
    _has_written = False

    def _guard_origins(self) -> None:
        """The dispatcher has looked at the guard."""

    def origins_of(self, row: RegisterRow) -> UndefinedMask:
        assert not self._has_written, f"{self.instruction.opcode} reads after it writes"
        leave_if(row.undefined & self.lanes, NEEDS_CARE)

    def assign(self, row: RegisterRow, value: Value, *, is_uniform: bool = False) -> None:
        self._has_written = True
        super().assign(row, value, is_uniform=is_uniform)


def handler(meaning: Any, binding: Binding, *, is_careful: bool) -> int:
    """The address of a function of the machine, the operation and the lanes that run it."""

    def write(machine: Any, operation: Any, lanes: Any) -> Any:
        kind = Step if is_careful else _FastStep
        return meaning(
            kind(
                MachineState(machine),
                LoadedOperation(operation),
                lanes,
                binding.shape,
                binding.starts,
            )
        )

    return LIBRARY.link(
        f"{meaning.name} {'careful' if is_careful else 'fast'} {binding.key}", 3, write
    )


def python_handler() -> int:
    """It has the host run the instruction."""
    return LIBRARY.link(
        "in Python", 3, lambda machine, _, lanes: MachineState(machine).host.interpret(lanes)
    )
