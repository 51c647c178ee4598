"""What `verify_op` says of an op that passed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from conformance.fault import KernelFault, distinct
from conformance.gpu.device import GpuExecution
from conformance.judge.coverage import LineTally
from conformance.judge.failures import warning_text
from conformance.ops.op import Example, JudgedCall
from reports.text import DERIVED_CONTROLS


@dataclass
class OpVerdict:
    """`passed` counts examples, and `tried` has their sizes. Printed, it says all that it holds.

    `allowed_for` describes each rounding beyond FP32's that the bounds had room for, and `unjudged`
    counts the elements for which the reference had no answer. `configurations` is the most that
    any autotuned kernel ran.
    """

    name: str
    device: str
    seed: int
    launches: int = 0
    configurations: int = 1
    unjudged: int = 0
    allowed_for: list[str] = field(default_factory=list)
    warnings: tuple[KernelFault, ...] = ()
    tried: list[dict[str, int]] = field(default_factory=list, repr=False)
    tally: LineTally = field(default_factory=LineTally, repr=False)
    is_tolerance_given: bool = field(default=False, repr=False)
    _is_normwise: bool = field(default=False, repr=False)
    _has_derived_controls: bool = field(default=False, repr=False)

    @property
    def passed(self) -> int:
        return len(self.tried)

    @property
    def lines(self) -> dict[tuple[str, int], int]:
        """Thread-instructions by `(file, line)`, over all the examples."""
        return self.tally.lines

    @property
    def unreached(self) -> list[tuple[str, int]]:
        return [line for line, count in self.lines.items() if not count]

    def add(self, example: Example, judged: Sequence[JudgedCall]) -> None:
        self.tried.append(example.sizes)
        self.configurations = max(self.configurations, len(judged))
        for call, reference, bounds, narrowings in judged:
            executions = [each.execution for each in call.scope.launches]
            self.launches += len(executions)
            self._is_normwise |= reference.is_opaque and bool(narrowings)
            self.unjudged += sum(int(bounds.unjudged(at).sum()) for at in range(len(call.outputs)))
            self.allowed_for = sorted({*self.allowed_for, *map(str, narrowings)})
            self.warnings = distinct([*self.warnings, *(w for e in executions for w in e.warnings)])
            self.tally.add(executions)
            self._has_derived_controls |= any(
                isinstance(each, GpuExecution) and each.controls == "derived" for each in executions
            )

    @property
    def remarks(self) -> list[str]:
        """What limits the worth of the pass."""
        why = "as asked" if self.is_tolerance_given else "which the tensor cores were fed"
        remarks = [f"the bounds allow for {each}, {why}" for each in self.allowed_for]
        if self._is_normwise:
            remarks.append(
                "they are relative to the largest answer, since the reference's steps could not "
                "be followed; one in NumPy would get a bound for each element"
            )
        if not self.launches:
            remarks.append("the op launched no kernel, so only its host code was tested")
        if self.unjudged:
            remarks.append(
                f"{self.unjudged} elements were not judged, since the reference gave NaN or "
                "overflowed there; a range on an input may help"
            )
        remarks += [DERIVED_CONTROLS] if self._has_derived_controls else []
        return [*remarks, *self.tally.coverage().remarks, *map(warning_text, self.warnings)]

    @property
    def description(self) -> str:
        """The text that follows the verdict."""
        columns = {name: [each[name] for each in self.tried] for name in self.tried[0]}
        spans = [
            f"{name}={min(own)}" + (f"..{max(own)}" if max(own) > min(own) else "")
            for name, own in columns.items()
        ]
        tuned = f", each in {self.configurations} configurations" if self.configurations > 1 else ""
        lines = [
            f"{self.name} on the {self.device}: {self.passed} examples{tuned} (seed={self.seed})",
            f"{self.launches} launches{' at ' if spans else ''}{', '.join(spans)}",
            *self.remarks,
        ]
        return "\n  ".join(lines)

    def __str__(self) -> str:
        return f"PASSED {self.description}"
