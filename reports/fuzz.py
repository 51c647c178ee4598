"""What a fuzzing campaign found, its file format and its terminal view."""

from dataclasses import dataclass
from textwrap import indent
from typing import Any, ClassVar

from reports.results import Outcome, printable
from reports.statistics import duration
from reports.stored import Stored

FUZZ_FILE = "fuzz.json"


@dataclass(frozen=True)
class Failure:
    test: str
    """A property, or the file of a pinned case."""
    reason: str
    case: str | None = None
    """The file that holds the smallest failing input, if it could be saved."""


@dataclass(frozen=True)
class Fuzzing(Stored):
    KIND: ClassVar[str] = "fuzzing"

    seconds: float
    rounds: int
    pinned_replayed: int
    examples: dict[str, int]
    decisions: dict[str, int]
    """For each admission rule, how many shapes broke it before any other."""
    every_rule_must_decide: bool
    failures: list[Failure]
    not_run: dict[str, str]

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


def fuzz_summary(fuzzing: Fuzzing) -> str:
    lines = []
    if fuzzing.every_rule_must_decide or any(fuzzing.decisions.values()):
        lines.append(f"{'admission rule':<26}{'decided':>8}")
        lines += [f"{rule:<26}{count:>8}" for rule, count in fuzzing.decisions.items()]
        lines.append("")
    for failure in fuzzing.failures:
        saved = f"\nSaved as {failure.case}" if failure.case else ""
        lines += [f"FAILED {failure.test}", indent(failure.reason + saved, "    "), ""]
    if fuzzing.never_decided:
        lines.append(f"FAILED: never the deciding rule: {', '.join(fuzzing.never_decided)}")
    for reason in dict.fromkeys(fuzzing.not_run.values()):
        first, *others = (test for test, why in fuzzing.not_run.items() if why == reason)
        lines.append(f"NOT RUN {first}{f' and {len(others)} more' if others else ''}: {reason}")
    lines.append(f"{fuzzing.verdict.upper()} in {duration(fuzzing.seconds)}. {fuzzing.tally}")
    return printable("\n".join(lines))
