"""What a run of the suite found, and its file format."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

FORMAT = 1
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


def verdict(results: Iterable[Result]) -> Outcome:
    """A pass needs at least one result, and every one of them to have run and passed."""
    outcomes = {result.outcome for result in results}
    if "failed" in outcomes:
        return "failed"
    return "passed" if outcomes == {"passed"} else "not run"


@dataclass(frozen=True)
class Results:
    profile: str
    results: list[Result]

    @property
    def verdict(self) -> Outcome:
        return verdict(self.results)

    def by_subject(self) -> dict[str, list[Result]]:
        subjects = sorted({result.subject for result in self.results})
        return {name: [each for each in self.results if each.subject == name] for name in subjects}

    def to_json(self) -> str:
        verdicts = {subject: verdict(results) for subject, results in self.by_subject().items()}
        head = {"format": FORMAT, "verdict": self.verdict, "verdicts": verdicts}
        return json.dumps(head | asdict(self), indent=1)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        partial.write_text(self.to_json() + "\n", encoding="utf-8")
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"it has format {stored['format']}; this release reads {FORMAT}")
            return cls(stored["profile"], [Result(**each) for each in stored["results"]])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a file of sassgate results: {error}") from error
