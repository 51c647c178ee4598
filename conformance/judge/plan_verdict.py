"""What a search found of a plan, as plain values and as text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from conformance.fault import KernelFault
from conformance.judge.cases import Case
from conformance.judge.failures import facts_of, inputs_of, outcome_of, warning_text
from conformance.judge.searching import Search
from conformance.subjects.plans.plan import Plan
from conformance.subjects.plans.sizes import format_choices
from reference_kernels.model.contract import Buffer
from reference_kernels.problems import space_of
from reports.coverage import Coverage
from reports.files import cause_of
from reports.results import Input, Outcome
from reports.text import DERIVED_CONTROLS, replay_line

_MOST_LISTED = 6
_OPTIONAL_DATA = ("special", "masked")
"""Kinds of data that a right kernel may not be meant for."""


class SavedCase(NamedTuple):
    """A failing case, with the file that holds it, or else why it could not be saved."""

    case: Case
    path: Path | None
    why_not_saved: str | None

    @classmethod
    def save(cls, case: Case, folder: Path) -> "SavedCase":
        try:
            return cls(case, case.save(folder), None)
        except OSError as error:
            return cls(case, None, cause_of(error))

    @property
    def inputs(self) -> list[Input]:
        """Those of the contract's arguments that the kernel takes."""
        taken = [arg for arg in self.case.kernel.args or () if isinstance(arg, str)]
        return [each for each in inputs_of(self.case) if not taken or each["name"] in taken]


@dataclass(frozen=True)
class PlanVerdict:
    """The result of verifying a plan. `saved` is its smallest failure, if it failed."""

    plan: Plan
    device: str
    search: Search
    saved: SavedCase | None
    coverage: Coverage

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.search.failure)

    def facts(self) -> dict[str, Any]:
        """All of it as plain values."""
        return {
            "verdict": self.outcome,
            "contract": self.plan.contract,
            "device": self.device,
            "controls": self.search.controls,
            "seed": self.search.seed,
            "passed": self.search.passed,
            "problems": len(self.search.tried),
            "declined": self.search.declined,
            "error_over_bound": self.search.worst,
            "warnings": [*map(facts_of, self.search.warnings)],
            "unreached": {each.name: each.unreached for each in self.coverage.files},
            "failure": self._failure_facts(self.saved) if self.saved else None,
        }

    def __str__(self) -> str:
        return f"{self.outcome.upper()} {self.description}"

    @property
    def description(self) -> str:
        """The text that follows the verdict."""
        return "\n".join(self._failure_lines(self.saved) if self.saved else self._pass_lines())

    def _failure_facts(self, saved: SavedCase) -> dict[str, Any]:
        found, kernel = self.search, saved.case.kernel
        assert found.problem
        return {
            "kind": found.failure.kind
            if isinstance(found.failure, KernelFault)
            else "wrong-answer",
            "message": str(found.failure),
            "problem": found.problem.values,
            "data": found.data,
            "grid": kernel.grid,
            "block": kernel.block,
            "shared_bytes": kernel.shared_bytes + kernel.dynamic_shared_bytes,
            "inputs": saved.inputs,
            "saved": str(saved.path) if saved.path else None,
            "not_saved": saved.why_not_saved,
        }

    def _pass_lines(self) -> list[str]:
        plan, found = self.plan, self.search
        sizes = space_of(plan.contract).defaults | dict(plan.sizes)
        if found.declined:  # Then what was asked for says little of what ran.
            sizes = {name: _summary([each.values[name] for each in found.tried]) for name in sizes}
        spelled = " ".join(f"{name}={format_choices(each)}" for name, each in sizes.items())
        count = f"{len(found.tried)} problem{'s' if len(found.tried) > 1 else ''}"
        declined = f", and {found.declined} were declined" if found.declined else ""
        return [
            f"on the {self.device}: {found.passed} examples{declined} (--seed {found.seed})",
            f"  {plan.contract} at {spelled}: {count}",
            f"  the largest error was {found.worst:.1%} of its bound",
            *([f"  {DERIVED_CONTROLS}"] if found.controls == "derived" else []),
            *(f"  {each}" for each in self.coverage.remarks),
            *map(warning_text, found.warnings),
        ]

    def _failure_lines(self, saved: SavedCase) -> list[str]:
        found, kernel = self.search, saved.case.kernel
        assert kernel.contract
        buffers = (each for each in kernel.contract.arguments if isinstance(each, Buffer))
        poisoned = {each.name for each in buffers if each.use == "overwritten"}
        lines = [
            f"on the {self.device}, shrunk to {found.problem} (--seed {found.seed})",
            str(found.failure),
            f"Launched with grid {kernel.grid} and block {kernel.block} on {found.data}:",
        ]
        lines += [
            f"  {each['name']}: {each['type']} {each['values']}".replace("\n", "\n    ")
            for each in saved.inputs
            if each["name"] not in poisoned
        ]
        if (kind := found.kind_of_data) in _OPTIONAL_DATA:
            lines.append(f"If such data is none of its business, leave {kind} out of `data`.")
        if saved.path:
            allowed = "".join(f" --allow {name}" for name in self.plan.allow)
            return [
                *lines,
                replay_line(saved.path) + allowed + (" --strict" if self.plan.strict else ""),
            ]
        return [*lines, f"It was not saved: {saved.why_not_saved}"]


def _summary(values: list[Any]) -> Any:
    """The distinct values, or the range that they span if there are many."""
    distinct = sorted(set(values))
    return range(distinct[0], distinct[-1] + 1) if len(distinct) > _MOST_LISTED else distinct
