"""What became of each mutant in a mutation run."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from reports.errors import BadRecord
from reports.stored import Stored

MUTATION_FILE = "mutants.json"
Fate = Literal["killed", "equivalent", "survived"]
FATES: tuple[Fate, ...] = ("killed", "equivalent", "survived")


@dataclass(frozen=True)
class MutantResult:
    """`reason` is the gate that killed it, or the rule under which it is equivalent."""

    subject: str
    kind: str
    index: int
    change: str
    fate: Fate
    reason: str = ""


@dataclass(frozen=True)
class Campaign(Stored):
    """`possible` counts the mutants from which these were drawn."""

    KIND: ClassVar[str] = "mutants"

    possible: int
    rules: dict[str, str]
    mutants: list[MutantResult]

    @property
    def survivors(self) -> list[MutantResult]:
        return [each for each in self.mutants if each.fate == "survived"]

    def reasons(self, fate: Fate) -> Counter[str]:
        return Counter(each.reason for each in self.mutants if each.fate == fate)

    def headline(self) -> dict[str, Any]:
        return {fate: self.reasons(fate).total() for fate in FATES}

    def validate(self) -> None:
        if unstated := self.reasons("equivalent").keys() - self.rules.keys():
            raise BadRecord(f"it does not state the rule {min(unstated)!r}")
