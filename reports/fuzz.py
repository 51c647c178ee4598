"""What a fuzzing campaign found."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar

from reports.results import Outcome
from reports.stored import Stored

FUZZ_FILE = "fuzz.json"


@dataclass(frozen=True)
class FuzzFailure:
    """A property or a pinned case that failed."""

    test: str
    """A property, or the file of a pinned case."""
    reason: str
    case: str | None = None
    """The file that holds the smallest failing input, if it could be saved."""


@dataclass(frozen=True)
class Fuzzing(Stored):
    KIND: ClassVar[str] = "fuzzing"
    FORMAT: ClassVar[int] = 2

    seconds: float
    rounds: int
    pinned_replayed: int
    examples: dict[str, int]
    decisions: dict[str, int]
    """For each admission rule, how many shapes broke it before any other."""
    every_rule_must_decide: bool
    failures: list[FuzzFailure]
    not_run: dict[str, str]
    implementation: str = ""
    """Empty for the reference kernels."""
    excused: dict[str, str] = field(default_factory=dict)
    """What it does not offer, and its known failures, each with the reason."""
    examples_by_worker: dict[str, int] = field(default_factory=dict)

    @property
    def never_decided(self) -> list[str]:
        unused = [rule for rule, count in self.decisions.items() if not count]
        return unused if self.every_rule_must_decide else []

    @property
    def verdict(self) -> Outcome:
        if self.failures or self.never_decided:
            return "failed"
        return "not run" if self.not_run or not self.examples else "passed"

    @property
    def tally(self) -> str:
        return (
            f"Properties: {len(self.examples)}, examples: {sum(self.examples.values())}, "
            f"pinned cases: {self.pinned_replayed}, failures: {len(self.failures)}."
        )

    def headline(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "never_decided": self.never_decided}


Failure = FuzzFailure


def fuzz_summary(fuzzing: Fuzzing) -> str:
    return str(import_module("reports.views.terminal").fuzz_summary(fuzzing))
