"""All the results in one folder, as one bundle."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reports.bundle import Bundle
from reports.coverage import read_coverage
from reports.fuzz import FUZZ_FILE, Fuzzing
from reports.hardware import HardwareRecord
from reports.history import History
from reports.mutation import MUTATION_FILE, MutationResults
from reports.perf import Timing, Timings, Verdict
from reports.results import RESULTS_FILE, Result, Results
from reports.runs import Run, read_runs
from reports.text import of_implementation


def newest_timings(past: History, records: Sequence[HardwareRecord]) -> list[Timing]:
    """The newest timing of each case, whether from the history or from a hardware record."""
    timings = [*(each for record in records for each in record.speed.timings), *past.latest()]
    newest = {each.key: each for each in sorted(timings, key=lambda each: each.date)}
    return [each for each in timings if newest[each.key] is each]


def gather(out: Path, past: History, records: Sequence[HardwareRecord], judged: Timings) -> Bundle:
    """Reads the results in `out`. The verdicts in `judged` replace the earlier ones."""
    parts = [Results.load(out / RESULTS_FILE)] if (out / RESULTS_FILE).exists() else []
    parts += [record.results for record in records]

    timings, verdicts = [*judged.timings], dict(judged.verdicts)
    for record in records:
        speed = record.speed
        timed = {each.label for each in speed.timings}
        timings += [each for each in speed.timings if each.label not in verdicts]
        for case, verdict in speed.verdicts.items():
            if case not in verdicts or case not in timed:
                verdicts[case] = verdict

    in_history = {each.label for each in past.latest()}
    runs = [_judged_anew(run, in_history, judged.verdicts) for run in read_runs(out)]
    if (out / FUZZ_FILE).exists() and not any(run.command == "fuzz" for run in runs):
        fuzzing = Fuzzing.load(out / FUZZ_FILE)  # From a release that kept no runs.
        runs.append(Run("fuzz", "", fuzzing.verdict, "", fuzzing.seconds, fuzzing.tally))
    return Bundle(
        _joined(parts) if parts else None,
        MutationResults.load(out / MUTATION_FILE) if (out / MUTATION_FILE).exists() else None,
        Timings(timings, verdicts) if verdicts else None,
        past,
        [*runs, *(record.run for record in records)],
        read_coverage(out),
    )


def _joined(parts: Sequence[Results]) -> Results:
    """The results of several runs. If their implementations differ, each has rows of its own."""
    names = {part.implementation for part in parts}
    shared = names.pop() if len(names) == 1 else ""
    results = [
        each if shared else _told_apart(each, part.implementation)
        for part in parts
        for each in part.results
    ]
    return Results(parts[0].profile, results, shared, [w for part in parts for w in part.warnings])


def _told_apart(result: Result, name: str) -> Result:
    test, subject, function = (
        of_implementation(each, name) for each in (result.test, result.subject, result.function)
    )
    return replace(result, test=test, subject=subject, function=function)


def _judged_anew(run: Run, in_history: set[str], verdicts: dict[str, Verdict]) -> Run:
    if not run.timed or run.subject not in in_history:
        return run
    verdict = verdicts.get(run.subject, Verdict("measured", "its speed was not judged"))
    return replace(run, outcome=verdict.as_outcome, detail=verdict.reason)
