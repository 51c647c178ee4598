"""Pinned cases first, then rounds with fresh randomness until the budget is spent."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from conformance.fuzz.controller import Controller
from conformance.fuzz.gateways import workers_of
from conformance.subjects.implementations.errors import require_good_input
from conformance.suite.harness import pins
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.profiles import load_profile
from encoder.errors import BadInput
from reference_kernels.families import families
from reports.errors import BadRecord
from reports.fuzz import FUZZ_FILE, Failure, Fuzzing
from reports.results import Results

_EXAMPLES_IN_A_ROUND = 1000
"""Of one property, on one worker."""
_SECONDS_BETWEEN_LINES = 2
_COMPLETE = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


@dataclass(frozen=True)
class Budget:
    """The most time for the campaign, and the most examples for each property."""

    seconds: float = math.inf
    examples: float = math.inf


class Campaign:
    def __init__(
        self, judged: Judged, budget: Budget, out: Path, say: Callable[[str], None]
    ) -> None:
        self._judged = judged
        self._budget = budget
        self._out = out
        self._say = say
        self._started = self._last_said = time.monotonic()
        self._rounds = 0
        self._rules = [rule for family in families() for rule in family.admission_rules]
        self._failed_pins: list[Failure] = []
        self._excused_pins: dict[str, str] = {}
        self._not_run: dict[str, str] = {}
        deadline = self._started + budget.seconds
        self._found = Controller(judged, out, deadline, _failed_last_time(out), self._show_progress)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def run(self, regressions: Path, gateways: Sequence[str], select: str | None) -> Fuzzing:
        self._out.mkdir(parents=True, exist_ok=True)
        load_profile("quick", self._out)  # Or hypothesis would litter the working folder.
        replayed = self._replay(regressions)
        self._fuzz(gateways, select)
        found = self._found
        require_good_input(found.results)
        excused, implementation = found.excused, self._judged.implementation
        declined = [
            replace(each, outcome="not offered")
            if each.test in excused and each.outcome == "passed"
            else each
            for each in found.results
        ]
        self._not_run |= dict.fromkeys(Results("", declined).unbuilt, "it refused every case")
        examples = {test: count for test, count in found.examples.items() if test not in excused}
        unreached = [test for test, count in examples.items() if not count]
        reasons = {
            test: found.skipped.get(test, "the campaign ended before its turn")
            for test in unreached
            if test not in found.failures
        }
        return Fuzzing(
            seconds=round(self._elapsed, 1),
            rounds=self._rounds,
            pinned_replayed=replayed,
            examples=examples,
            decisions={rule: found.decisions[rule] for rule in self._rules},
            every_rule_must_decide=implementation.is_reference
            and found.all_of_admission
            and not ("campaign" in self._not_run or reasons),
            failures=[*self._failed_pins, *found.failures.values()],
            not_run=self._not_run | found.skipped | reasons,
            implementation=implementation.name,
            excused=self._excused_pins | excused,
            examples_by_worker=found.by_worker,
        )

    def _replay(self, regressions: Path) -> int:
        implementation = self._judged.implementation
        replays = {path: pins.load(path, implementation) for path in pins.pinned(regressions)}
        for path, replay in replays.items():
            outcome, reason = pins.outcome_of(replay)
            known = self._judged.excuse_for(pins.gate_for(path))
            if outcome == "not run":
                self._not_run[str(path)] = reason
            elif outcome == "not offered":
                self._excused_pins[str(path)] = f"not offered: {reason}"
            elif outcome == "failed" and known:
                self._excused_pins[str(path)] = f"known failure: {known.reason}"
            elif outcome == "failed":
                self._failed_pins.append(Failure(str(path), reason))
        if replays:
            self._say(f"pinned cases: {len(replays)} replayed, {len(self._failed_pins)} failed")
        return len(replays)

    def _fuzz(self, gateways: Sequence[str], select: str | None) -> None:
        found, left = self._found, self._budget.examples
        while size := int(min(left, _EXAMPLES_IN_A_ROUND * workers_of(gateways))):
            self._rounds += 1
            self._say(f"round {self._rounds}: up to {size} examples for each property")
            status = found.run_round(size, gateways, select)
            refused = status in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.USAGE_ERROR)
            if select and refused and not found.breakdown:
                raise BadInput(f"no property matches {select!r}")
            if found.breakdown or status not in _COMPLETE:
                stopped = status == pytest.ExitCode.INTERRUPTED
                cause = found.breakdown or ("interrupted" if stopped else f"pytest status {status}")
                self._not_run["campaign"] = f"{cause}; see {self._out / 'fuzz.log'}"
                return
            left -= size
            seconds_left = self._budget.seconds - self._elapsed
            if seconds_left <= found.startup_seconds or found.finished_with >= {*found.examples}:
                return

    def _show_progress(self) -> None:
        if time.monotonic() - self._last_said >= _SECONDS_BETWEEN_LINES:
            self._last_said, found = time.monotonic(), self._found
            self._say(
                f"{self._elapsed:5.0f} s  {sum(found.examples.values())} examples, "
                f"{len(found.decisions)} of {len(self._rules)} rules decided, "
                f"{len(found.failures)} failed"
            )


def _failed_last_time(out: Path) -> list[str]:
    try:
        return [failure.test for failure in Fuzzing.load(out / FUZZ_FILE).failures]
    except (OSError, BadRecord):  # It only sets the order of the properties.
        return []
