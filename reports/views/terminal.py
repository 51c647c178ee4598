"""Results as text: a verdict for each subject, then whatever needs reading."""

import io
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from reports.bundle import Bundle
from reports.comparisons import KernelComparison, tally_of
from reports.fuzz import Fuzzing
from reports.hardware import HardwareRecord
from reports.mutation import FATES, MutationResults
from reports.perf import Timings
from reports.results import (
    GATE_ORDER,
    GateOutcome,
    Result,
    Results,
    describe_machine,
    leading_outcome,
    listing_text,
)
from reports.runs import Run
from reports.statistics import estimate
from reports.text import duration, printable, split_at_replay_line

_CELLS: dict[GateOutcome, Text] = {
    "passed": Text("pass", "green"),
    "failed": Text("FAIL", "bold red"),
    "not run": Text("not run", "yellow"),
    "known failure": Text("xfail", "yellow"),
    "not frozen": Text("not frozen", "yellow"),
    "not offered": Text("not offered", "dim"),
}


def _text(text: str) -> Text:
    """A cell that shows markup and escape codes literally, since it may come from a file."""
    return Text(printable(text))


def _columns(results: Results) -> list[str]:
    present = {result.column for result in results.results}
    return [gate for gate in GATE_ORDER if gate in present] + sorted(present - {*GATE_ORDER})


def _by_gate(
    own: list[Result], gates: list[str], cell: Callable[[list[Result]], Text]
) -> list[Text]:
    groups = ([result for result in own if result.column == gate] for gate in gates)
    return [cell(tests) if tests else Text("-") for tests in groups]


def _headed(*heads: str) -> Table:
    columns = (Column(_text(head)) for head in heads)
    return Table(*columns, box=None, pad_edge=False, collapse_padding=True)


def _table(results: Results) -> Table:
    gates = _columns(results)
    table = _headed("", *gates, "error/bound", "verdict")
    for subject, own in results.by_subject().items():
        cells = _by_gate(own, gates, lambda tests: _CELLS[leading_outcome(tests)])
        shares = [result.error_over_bound for result in own if result.error_over_bound is not None]
        largest = f"{max(shares):.2f}" if shares else "-"
        table.add_row(_text(subject), *cells, largest, _CELLS[results.verdict_of(own)])
    return table


def _cases_table(results: Results) -> Table:
    def cell(tests: list[Result]) -> Text:
        return Text(f"{sum(each.built for each in tests)}/{sum(each.refused for each in tests)}")

    asked = Results("", [each for each in results.results if each.built or each.refused])
    gates = _columns(asked)
    table = _headed("built/refused", *gates)
    for subject, own in asked.by_subject().items():
        table.add_row(_text(subject), *_by_gate(own, gates, cell))
    return table


def _explained(result: Result) -> str:
    heading = f"{result.outcome.upper()} {result.subject}, {result.column}: {result.test}"
    message, lead, command = split_at_replay_line(result.reason)
    listing = listing_text(result.failure["listing"]) if result.failure else ""
    body = "\n".join(filter(None, [message, listing])) + lead + command
    return f"{heading}\n{textwrap.indent(body, '    ')}"


def _drawn(table: Table, colour: bool = False) -> list[str]:
    page = io.StringIO()
    Console(file=page, width=160, force_terminal=colour, no_color=not colour).print(table)
    return [line.rstrip() for line in page.getvalue().splitlines()]


def summary(
    results: Results, *, failures: bool = True, colour: bool = False, whole: bool = True
) -> str:
    """A table of the gates, then their notes and failures.

    `failures` is off where pytest has printed them already. Without `whole`, this is one part of a
    longer text, and gives no verdict.
    """
    notes = {f"{each.subject}: {note}" for each in results.results for note in each.notes}
    lines = [f"note: {note}" for note in sorted(notes)]
    lines += [_explained(each) for each in results.results if failures and each.outcome == "failed"]
    for (outcome, reason), tests in results.undecided().items():
        lines.append(f"{'NOT RUN' if outcome == 'not run' else outcome} ({len(tests)}): {reason}")
    lines += results.remarks
    lines += [f"ran on {gpu}" for gpu in results.gpus] or ["nothing here ran on a GPU"]
    heading = results.verdict.upper() if whole else "gates"
    judged = f"{results.implementation}, " if results.implementation else ""
    lines.append(f"{heading} ({judged}{results.profile} profile): {results.tally}")
    tables = _drawn(_table(results), colour)
    if results.implementation and any(each.built or each.refused for each in results.results):
        tables += ["", *_drawn(_cases_table(results))]
    return "\n".join([*tables, "", *map(printable, lines), ""])


def runs_summary(runs: Sequence[Run]) -> str:
    table = Table("", "last run", "took", "", box=None, pad_edge=False)
    for run in runs:
        took = duration(run.seconds) if run.seconds else "-"
        table.add_row(_CELLS[run.outcome], _text(run.when), took, _text(run.title))
    explained = (
        f"{run.outcome.upper()} {run.title}\n{textwrap.indent(run.explanation, '    ')}"
        for run in runs
        if run.outcome != "passed"
    )
    return printable("\n".join([*_drawn(table), *explained]))


def mutation_summary(mutation: MutationResults, *, whole: bool = True) -> str:
    table = Table("", "mutants", *FATES, box=None, pad_edge=False)
    total = Counter[str](each.fate for each in mutation.mutants)
    for subject, counts in [*mutation.fates_by_subject().items(), ("all", total)]:
        table.add_row(_text(subject), str(counts.total()), *(str(counts[fate]) for fate in FATES))
    killers = ", ".join(
        f"{gate} {count}" for gate, count in mutation.reasons("killed").most_common()
    )
    lines = [*_drawn(table), "", f"killed by: {killers}"]
    for rule, count in mutation.reasons("equivalent").most_common():
        statement = f"equivalent, {rule} ({count}): {mutation.rules[rule]}"
        lines.append(textwrap.fill(statement, 100, subsequent_indent="    "))
    lines += [
        f"SURVIVED {each.subject}, {each.index}: {each.change}" for each in mutation.survivors
    ]
    left = len(mutation.survivors)
    heading = mutation.outcome.upper() if whole else "mutants"
    return printable("\n".join([*lines, f"{heading}: {left} unexplained survivors"]))


def _median_time(samples: Sequence[float]) -> str:
    median, low, high = estimate(samples)
    return duration(median) + (f" ({duration(low)} to {duration(high)})" if low else "")


def timings_summary(record: Timings) -> str:
    timed = {timing.label: timing for timing in record.timings}
    lines = []
    for case, (outcome, reason) in record.verdicts.items():
        lines.append(f"{outcome.upper():13}{case}: {reason}")
        if timing := timed.get(case):
            details = [f"{_median_time(timing.seconds)}, {timing.route}"]
            details += [f"{timing.ratio(peer)} times the speed of {peer}" for peer in timing.peers]
            details += timing.remarks
            lines += [" " * 13 + detail for detail in details]
    lines += sorted({f"timed on {describe_machine(timing.machine)}" for timing in record.timings})
    return printable("\n".join(lines or ["nothing was timed"]))


def sweep_summary(record: Timings) -> str:
    """The cases of each shape, fastest first. A case's name ends in its tiling."""
    ranked = sorted(
        record.timings, key=lambda each: (each.case.rpartition(" ")[0], -each.ratio().median)
    )
    lines = [f"{each.case}: {each.ratio()} times the speed of {each.peer}" for each in ranked]
    timed = {timing.label for timing in record.timings}
    lines += [
        f"{case}: {verdict.reason}"
        for case, verdict in record.verdicts.items()
        if case not in timed
    ]
    lines += sorted({f"timed on {describe_machine(each.machine)}" for each in ranked})
    return printable("\n".join(lines))


def fuzz_summary(fuzzing: Fuzzing) -> str:
    lines = []
    if fuzzing.every_rule_must_decide or any(fuzzing.decisions.values()):
        lines.append(f"{'admission rule':<26}{'decided':>8}")
        lines += [f"{rule:<26}{count:>8}" for rule, count in fuzzing.decisions.items()]
        lines.append("")
    for failure in fuzzing.failures:
        saved = f"\nSaved as {failure.case}" if failure.case else ""
        lines += [f"FAILED {failure.test}", textwrap.indent(failure.reason + saved, "    "), ""]
    if fuzzing.never_decided:
        lines.append(f"FAILED: never the deciding rule: {', '.join(fuzzing.never_decided)}")
    for reason in dict.fromkeys(fuzzing.not_run.values()):
        first, *others = (test for test, why in fuzzing.not_run.items() if why == reason)
        lines.append(f"NOT RUN {first}{f' and {len(others)} more' if others else ''}: {reason}")
    lines += [f"{why} ({count})" for why, count in Counter(fuzzing.excused.values()).items()]
    lines.append(f"{fuzzing.verdict.upper()} in {duration(fuzzing.seconds)}. {fuzzing.tally}")
    return printable("\n".join(lines))


def comparisons_summary(comparisons: Sequence[KernelComparison]) -> str:
    """The tally, then by reason each kernel that did not agree bit for bit."""
    titles: dict[str, list[str]] = {}
    for each in comparisons:
        reasons = [f"compared {why}" for why in each.excuses]
        for reason in reasons if each.outcome == "passed" else [f"{each.outcome}, {each.detail}"]:
            titles.setdefault(reason, []).append(each.title)
    lines = [f"compiled kernels against the emulator: {tally_of(comparisons)}"]
    for reason, own in titles.items():
        lines += [
            textwrap.fill(", ".join(own), 100, break_on_hyphens=False),
            textwrap.indent(reason, "    "),
        ]
    return printable("\n".join(lines))


def hardware_summary(record: HardwareRecord, path: Path) -> str:
    lines = [
        *(f"{each.outcome:8}{each.assumption}: {each.detail}" for each in record.probes),
        "",
        *([comparisons_summary(record.comparisons), ""] if record.comparisons else []),
        *([summary(record.gate_results, whole=False)] if record.gates else []),
        timings_summary(record.speed),
        f"The record of {describe_machine(record.gpu)} is {path}",
        f"{record.verdict.upper()}: {record.tally}",
    ]
    return printable("\n".join(lines))


def report_summary(bundle: Bundle, written: Sequence[Path]) -> str:
    """Every part of a report. Only the last line has a verdict, so no part passes for the whole."""
    parts = []
    if bundle.results:
        parts.append(summary(bundle.results, whole=False).rstrip())
    if bundle.mutation:
        parts.append(mutation_summary(bundle.mutation, whole=False))
    if bundle.timings:
        parts.append(timings_summary(bundle.timings))
    if bundle.runs:
        parts.append(runs_summary(bundle.runs))
    parts.append(f"{bundle.outcome.upper()}; wrote {', '.join(map(str, written))}")
    return printable("\n\n".join(parts))
