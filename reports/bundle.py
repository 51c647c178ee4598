"""Everything that a report can show. Any part may be missing."""

from dataclasses import dataclass

from reports.history import History
from reports.mutation import Campaign
from reports.perf import Timings
from reports.results import Outcome, Results


@dataclass(frozen=True)
class Bundle:
    """`timings` are the newest of `history`, with their verdicts against the pinned baselines."""

    results: Results | None
    campaign: Campaign | None
    timings: Timings | None
    history: History

    @property
    def outcome(self) -> Outcome:
        outcomes: list[Outcome] = []
        outcomes += [self.results.verdict] if self.results else []
        outcomes += ["failed" if self.campaign.survivors else "passed"] if self.campaign else []
        outcomes += [self.timings.outcome] if self.timings else []
        if "failed" in outcomes:
            return "failed"
        return "passed" if {*outcomes} == {"passed"} else "not run"
