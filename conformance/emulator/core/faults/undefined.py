"""Undefined values that come to count, and where they came from."""

from collections.abc import Callable

from conformance.emulator import origins
from conformance.emulator.core.faults.places import Faults
from conformance.emulator.core.findings import Findings
from conformance.emulator.operands import name_of
from conformance.emulator.state import PYTHON_WORK, MachineState
from conformance.emulator.values import ALL, ORIGIN_AT, USED, from_origin
from encoder.operands import Constant
from reference_kernels import Kernel

_SPACES = {
    origins.SHARED_WORD: "shared",
    origins.LOCAL_WORD: "local",
    origins.GLOBAL_WORD: "global",
}


class UndefinedValues:
    def __init__(
        self, machine: MachineState, kernel: Kernel, faults: Faults, findings: Findings
    ) -> None:
        self._machine = machine
        self._kernel = kernel
        self._faults = faults
        self._findings = findings
        self._bad_loads: list[Callable[[], None]] = []
        """What reports each BAD_LOAD origin, by its index."""
        self._used: set[tuple[int, int]] = set()
        """The instructions that have used an undefined value, each with its origin."""

    def origin_of(self, undefined: int) -> str:
        origin = undefined >> ORIGIN_AT
        kind, index = origin & ~origins.INDEX, origin & origins.INDEX
        match kind:
            case origins.REGISTER:
                return f"{name_of(index)}, which this thread never wrote"
            case origins.SHARED_WORD | origins.LOCAL_WORD | origins.GLOBAL_WORD:
                part = "a" if undefined & ALL == ALL or undefined & USED else "part of a"
                word = f"{part} {_SPACES[kind]} word"
                return f"{word} that nothing wrote, read at {self._faults.describe(index)}"
            case origins.ABSENT_LANE:
                return f"a lane that did not run the SHFL at {self._faults.describe(index)}"
            case origins.UNMODELLED:
                return (
                    f"a result of {self._kernel.instructions[index].mnemonic} that is not modelled"
                )
            case origins.DRIVER_CONSTANT:
                return f"{Constant(0, index)}, which only the CUDA driver sets"
            case origins.INDEXED_CONSTANT:
                constant = self._kernel.instructions[index].operand("a")
            case _:
                constant = Constant(*divmod(index, 2**16))
        return f"{constant}, which this launch does not set"

    def if_used(self, report: Callable[[], None]) -> int:
        """The undefined mask of a load that is a fault only if its value comes to count."""
        if len(self._bad_loads) <= origins.INDEX:
            self._bad_loads.append(report)
        return int(from_origin(origins.BAD_LOAD + len(self._bad_loads) - 1))

    def used(self, what: str, buffer: str, lane: int, undefined: int) -> None:
        origin, at = undefined >> ORIGIN_AT, self._machine.operation.index
        self._machine.work_at_exit -= PYTHON_WORK // 8
        if origin >= origins.REPORTED or (at, origin) in self._used:
            return
        if origin >= origins.BAD_LOAD:
            self._bad_loads[origin - origins.BAD_LOAD]()
            return
        reason = f"{what} depends on {self.origin_of(undefined)}"
        if origin >= origins.DRIVER_CONSTANT:
            self._faults.stop("unsupported", reason, lane)
        if "undefined" in self._findings.allow:
            self._findings.warn(self._faults.here("undefined", reason, lane, buffer=buffer or None))
        else:
            hint = ""
            if origin & ~origins.INDEX == origins.SHARED_WORD:
                thread = self._machine.warp.first_thread + lane
                reason += (hint := self._faults.parity_hint(self._machine.block.serial, thread))
            if self._kernel.origin and not hint:
                reason += "; if that is harmless, as padding is, allow 'undefined'"
            self._findings.report(
                self._faults.here("undefined", reason, lane, buffer=buffer or None)
            )
        self._used.add((at, origin))

    def reach_global(self, verb: str, lane: int, undefined: int) -> None:
        name = self._faults.region_name()
        self.used(f"the value {verb} {name}", name, lane, undefined)
