"""Everything that a report can show. Any part may be missing."""

from dataclasses import dataclass, field

from reports.history import History
from reports.mutation import Campaign
from reports.perf import Timings
from reports.results import Outcome, Results, worst
from reports.runs import Run


@dataclass(frozen=True)
class Bundle:
    """`timings` are the newest of `history`, with their verdicts against the pinned baselines."""

    results: Results | None
    campaign: Campaign | None
    timings: Timings | None
    history: History
    runs: list[Run] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        outcomes = [run.outcome for run in self.runs]
        outcomes += [self.results.verdict] if self.results else []
        outcomes += ["failed" if self.campaign.survivors else "passed"] if self.campaign else []
        outcomes += [self.timings.outcome] if self.timings else []
        return worst(outcomes)
