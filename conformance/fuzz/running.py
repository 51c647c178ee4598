"""Running a fuzzing campaign, recording its verdict, and pinning what it found."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from conformance.fuzz.campaign import Budget, Campaign
from conformance.judge.recording import Recording, ResultsFolder
from conformance.suite.harness import pins
from conformance.suite.harness.judged import Judged
from encoder.errors import BadInput
from reports.fuzz import FUZZ_FILE, Fuzzing
from reports.runs import RunFile
from reports.text import of_implementation

_DEFAULT_SECONDS = 60
_RULES_TEST = "admission rules"
"""The name under which a run records that some rule never decided."""


def budget_of(seconds: float | None, examples: int | None) -> Budget:
    """The limits that were given, or a minute if there is none."""
    if seconds is not None and not 0 < seconds < math.inf:
        raise BadInput(f"--seconds must be a positive number, and is {seconds:g}")
    if not seconds and not examples:
        return Budget(seconds=_DEFAULT_SECONDS)
    return Budget(seconds or math.inf, examples or math.inf)


def run_fuzzing(
    folder: ResultsFolder,
    judged: Judged,
    budget: Budget,
    gateways: Sequence[str],
    *,
    regressions: Path,
    select: str | None = None,
    pin: bool = False,
    say: Callable[[str], None],
) -> Fuzzing:
    """Replays the cases in `regressions`, then fuzzes. `pin` adds the new failures to them."""
    name = judged.implementation.name
    file = RunFile(folder.path, "fuzz", of_implementation("", name), origin=name)
    with folder.recording(file) as recording:
        fuzzing = Campaign(judged, budget, folder.path, say).run(regressions, gateways, select)
        _finish(recording, fuzzing, regressions, selected=bool(select))
    with folder.best_effort("the campaign's record"):
        fuzzing.save(folder.path / FUZZ_FILE)
    if pin:
        _pin_failures(fuzzing, regressions, folder, say)
    return fuzzing


def _finish(recording: Recording, fuzzing: Fuzzing, regressions: Path, *, selected: bool) -> None:
    """Saves the run. If some tests were left out, their earlier failures stay."""
    failures = {each.test: each.reason for each in fuzzing.failures}
    if fuzzing.never_decided:
        failures[_RULES_TEST] = f"never the deciding rule: {', '.join(fuzzing.never_decided)}"
    ran = {test for test, count in fuzzing.examples.items() if count}
    ran.update(map(str, pins.pinned(regressions)), fuzzing.excused)
    if fuzzing.every_rule_must_decide:
        ran.add(_RULES_TEST)
    only = ran if selected or fuzzing.not_run else None
    recording.finish(fuzzing.verdict, fuzzing.tally, failures=failures, only=only)


def _pin_failures(
    fuzzing: Fuzzing, regressions: Path, folder: ResultsFolder, say: Callable[[str], None]
) -> None:
    for failure in fuzzing.failures:
        if failure.case:
            with folder.best_effort(f"the pin of {failure.test}"):
                say(f"pinned {pins.pin(Path(failure.case), regressions)}")
        elif failure.test in fuzzing.examples:
            say(f"cannot pin {failure.test}: it failed before its input was complete")
