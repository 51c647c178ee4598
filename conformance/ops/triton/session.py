"""One stretch of Triton code on our devices, and what its launches found."""

import sys
import warnings
from dataclasses import dataclass, field
from typing import Any

from conformance.emulator import Execution
from conformance.fault import KernelFault, distinct
from conformance.gpu.device import GpuExecution
from conformance.judge.coverage import LineTally
from reports.text import printable


@dataclass
class Tuning:
    """Each autotuned kernel runs only its configuration number `turn`, modulo how many it has.

    `turns` becomes how many turns it takes to run them all, and `chosen` describes those of this.
    """

    turn: int
    turns: int = 1
    chosen: dict[str, None] = field(default_factory=dict)


@dataclass
class TritonSession:
    """What `emulate_triton` gives: the `warnings`, `printed` text and `lines` of all its launches.

    `options` are those of `conformance.run`.
    """

    arch: str
    options: dict[str, Any] = field(default_factory=dict)
    tuning: Tuning | None = field(default=None, repr=False)
    """Set by `verify_op`, which reports warnings itself."""
    warnings: tuple[KernelFault, ...] = ()
    printed: str = ""
    tuned: set[object] = field(default_factory=set, repr=False)
    """Each autotuner, with each key that it has met."""
    _tally: LineTally = field(default_factory=LineTally, repr=False)

    @property
    def lines(self) -> dict[tuple[str, int], int]:
        return self._tally.lines

    def show(self, printed: str) -> None:
        self.printed += printed
        sys.stdout.write(printable(printed))

    def saw(self, execution: Execution | GpuExecution) -> None:
        known, self.warnings = self.warnings, distinct([*self.warnings, *execution.warnings])
        self.show(execution.printed)
        self._tally.add([execution])
        for warning in () if self.tuning else self.warnings[len(known) :]:
            warnings.warn(printable(warning), RuntimeWarning, stacklevel=1)


SESSIONS: list[TritonSession] = []
"""The last is the active one. Triton has one driver for all threads, so this is global too."""
