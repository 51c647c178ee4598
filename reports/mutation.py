"""What became of each mutant in a mutation run."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from reports.errors import BadRecord
from reports.results import Outcome
from reports.stored import Stored

MUTATION_FILE = "mutants.json"
Fate = Literal["killed", "equivalent", "survived"]
FATES: tuple[Fate, ...] = ("killed", "equivalent", "survived")


@dataclass(frozen=True)
class MutantResult:
    """One mutant. `reason` is the gate that killed it, or the rule that makes it equivalent."""

    subject: str
    kind: str
    index: int
    change: str
    fate: Fate
    reason: str = ""


@dataclass(frozen=True)
class MutationResults(Stored):
    """The fate of each mutant that was tried. `possible` counts those they were drawn from."""

    KIND: ClassVar[str] = "mutants"

    possible: int
    rules: dict[str, str]
    mutants: list[MutantResult]

    @property
    def survivors(self) -> list[MutantResult]:
        return [each for each in self.mutants if each.fate == "survived"]

    @property
    def outcome(self) -> Outcome:
        return "failed" if self.survivors else "passed"

    def reasons(self, fate: Fate) -> Counter[str]:
        return Counter(each.reason for each in self.mutants if each.fate == fate)

    def fates_by_subject(self) -> dict[str, Counter[str]]:
        fates: dict[str, Counter[str]] = {}
        for mutant in self.mutants:
            fates.setdefault(mutant.subject, Counter())[mutant.fate] += 1
        return fates

    def headline(self) -> dict[str, Any]:
        return {fate: self.reasons(fate).total() for fate in FATES}

    def validate(self) -> None:
        if unstated := self.reasons("equivalent").keys() - self.rules.keys():
            raise BadRecord(f"it does not state the rule {min(unstated)!r}")


Campaign = MutationResults
