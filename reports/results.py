"""What a run of the suite found, and its file format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from reports.stored import Stored

RESULTS_FILE = "results.json"
Outcome = Literal["passed", "failed", "not run"]
EXIT_STATUS: dict[Outcome, int] = {"passed": 0, "failed": 1, "not run": 3}


@dataclass(frozen=True)
class Result:
    """One test, which counts toward one gate of one subject."""

    test: str
    subject: str
    gate: str
    outcome: Outcome
    seconds: float = 0.0
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    error_over_bound: float | None = None
    route: str = ""
    """Empty unless it ran on a GPU, by the `native` route (our bytes) or as `ptx`."""
    gpu: dict[str, Any] | None = None
    """Who the GPU is, and under `telemetry` what NVML said of it after the test."""

    @property
    def column(self) -> str:
        """A pass as PTX must never be mistaken for a pass of the native bytes."""
        return f"{self.gate}:{self.route}" if self.route else self.gate


def describe_machine(machine: dict[str, Any]) -> str:
    if "arch" not in machine:
        return f"{machine['name']} ({machine['driver']})"
    if machine["stand_in"]:
        return f"a stand-in for {machine['arch']}, NOT a GPU"
    return f"{machine['name']} ({machine['arch']}, CUDA {machine['driver']})"


def verdict(results: Iterable[Result]) -> Outcome:
    """A pass needs at least one result, and every one of them to have run and passed."""
    outcomes = {result.outcome for result in results}
    if "failed" in outcomes:
        return "failed"
    return "passed" if outcomes == {"passed"} else "not run"


@dataclass(frozen=True)
class Results(Stored):
    KIND: ClassVar[str] = "results"

    profile: str
    results: list[Result]

    @property
    def verdict(self) -> Outcome:
        return verdict(self.results)

    @property
    def gpus(self) -> list[str]:
        return sorted({describe_machine(result.gpu) for result in self.results if result.gpu})

    def by_subject(self) -> dict[str, list[Result]]:
        subjects = sorted({result.subject for result in self.results})
        return {name: [each for each in self.results if each.subject == name] for name in subjects}

    def headline(self) -> dict[str, Any]:
        verdicts = {subject: verdict(results) for subject, results in self.by_subject().items()}
        return {"verdict": self.verdict, "verdicts": verdicts}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["profile"], [Result(**each) for each in fields["results"]])
