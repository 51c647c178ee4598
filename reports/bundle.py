"""Everything that a report can show. Any part may be missing."""

from dataclasses import dataclass, field

from reports.coverage import Coverage
from reports.history import History
from reports.mutation import MutationResults
from reports.perf import Timings
from reports.results import Outcome, Results, worst
from reports.runs import Run


@dataclass(frozen=True)
class Bundle:
    """The results in one folder. `timings` are the newest, judged against the pinned baselines."""

    results: Results | None
    mutation: MutationResults | None
    timings: Timings | None
    history: History
    runs: list[Run] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        outcomes = [run.outcome for run in self.runs]
        outcomes += [self.results.verdict] if self.results else []
        outcomes += [self.mutation.outcome] if self.mutation else []
        outcomes += [self.timings.outcome] if self.timings else []
        return worst(outcomes)
