"""Results as text: a verdict for each subject, then whatever needs reading."""

import io
import textwrap
from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from reports.mutation import FATES, Campaign
from reports.perf import Timings
from reports.results import Outcome, Result, Results, describe_machine, verdict
from reports.statistics import estimate

_GATE_ORDER = ("encoding", "admission", "structure", "digest", "hazards", "bounds", "numerics")
_CELLS: dict[Outcome, Text] = {
    "passed": Text("pass", "green"),
    "failed": Text("FAIL", "bold red"),
    "not run": Text("not run", "yellow"),
}


def gates_of(results: Results) -> list[str]:
    present = {result.column for result in results.results}
    return [gate for gate in _GATE_ORDER if gate in present] + sorted(present - {*_GATE_ORDER})


def _table(results: Results) -> Table:
    gates = gates_of(results)
    table = Table(
        "",
        *gates,
        "error/bound",
        "verdict",
        box=None,
        pad_edge=False,
        collapse_padding=True,
    )
    for subject, own in results.by_subject().items():
        by_gate = [[result for result in own if result.column == gate] for gate in gates]
        shares = [result.error_over_bound for result in own if result.error_over_bound is not None]
        cells = [_CELLS[verdict(tests)] if tests else Text("-") for tests in by_gate]
        table.add_row(
            Text(subject), *cells, f"{max(shares):.2f}" if shares else "-", _CELLS[verdict(own)]
        )
    return table


def _explained(result: Result) -> str:
    heading = f"{result.outcome.upper()} {result.subject}, {result.column}: {result.test}"
    return f"{heading}\n{textwrap.indent(result.reason, '    ')}"


def _drawn(table: Table, colour: bool = False) -> list[str]:
    page = io.StringIO()
    Console(file=page, width=160, force_terminal=colour, no_color=not colour).print(table)
    return [line.rstrip() for line in page.getvalue().splitlines()]


def summary(results: Results, *, failures: bool = True, colour: bool = False) -> str:
    """`failures` is off where pytest has printed them already."""
    lines = [*_drawn(_table(results), colour), ""]
    notes = {f"{each.subject}: {note}" for each in results.results for note in each.notes}
    lines += [f"note: {note}" for note in sorted(notes)]
    lines += [_explained(each) for each in results.results if failures and each.outcome == "failed"]
    unrun = Counter(each.reason for each in results.results if each.outcome == "not run")
    lines += [f"NOT RUN ({count}): {reason}" for reason, count in unrun.items()]
    lines += [f"ran on {gpu}" for gpu in results.gpus] or ["nothing here ran on a GPU"]
    counts = Counter(result.outcome for result in results.results)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _CELLS)
    lines.append(f"{results.verdict.upper()} ({results.profile} profile): {tally}")
    return "\n".join(lines) + "\n"


def mutation_summary(campaign: Campaign) -> str:
    table = Table("", "mutants", *FATES, box=None, pad_edge=False)
    for subject in [*dict.fromkeys(each.subject for each in campaign.mutants), "all"]:
        counts = Counter(each.fate for each in campaign.mutants if subject in (each.subject, "all"))
        table.add_row(Text(subject), str(counts.total()), *(str(counts[fate]) for fate in FATES))
    killers = ", ".join(
        f"{gate} {count}" for gate, count in campaign.reasons("killed").most_common()
    )
    lines = [*_drawn(table), "", f"killed by: {killers}"]
    for rule, count in campaign.reasons("equivalent").most_common():
        statement = f"equivalent, {rule} ({count}): {campaign.rules[rule]}"
        lines.append(textwrap.fill(statement, 100, subsequent_indent="    "))
    lines += [
        f"SURVIVED {each.subject}, {each.index}: {each.change}" for each in campaign.survivors
    ]
    left = len(campaign.survivors)
    lines.append(f"{'FAILED' if left else 'PASSED'}: {left} unexplained survivors")
    return "\n".join(lines)


def timings_summary(record: Timings) -> str:
    timed = {timing.label: timing for timing in record.timings}
    lines = []
    for case, (outcome, reason) in record.verdicts.items():
        lines.append(f"{outcome.upper():13}{case}: {reason}")
        if timing := timed.get(case):
            details = [f"{estimate([1e3 * each for each in timing.seconds])} ms, {timing.route}"]
            details += [f"{timing.ratio(peer)} times the speed of {peer}" for peer in timing.peers]
            details += [
                f"not compared with {peer}: {why}" for peer, why in timing.missing_peers.items()
            ]
            lines += [" " * 13 + detail for detail in details]
    lines += sorted({f"timed on {describe_machine(timing.machine)}" for timing in record.timings})
    return "\n".join(lines or ["nothing was timed"])


def sweep_summary(record: Timings) -> str:
    """Each case's name ends in its parameters. The fastest of each shape comes first."""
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
    return "\n".join(
        lines + sorted({f"timed on {describe_machine(each.machine)}" for each in ranked})
    )
