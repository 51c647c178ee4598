"""`sassgate report`."""

import json
from base64 import b64decode
from dataclasses import asdict
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

from conformance.cli.common import (
    BASELINES,
    OUT,
    BaselinesFile,
    HistoryFile,
    Json,
    Out,
    Pin,
    complain,
    print_json,
    show,
)
from encoder.errors import BadInput

if TYPE_CHECKING:
    from reports.bundle import Bundle

_MOST_NAMED = 10
_VIEWS = {"report.html": "html", "report.md": "markdown", "junit.xml": "junit"}


def report(
    baselines: BaselinesFile = BASELINES,
    pin: Pin = False,
    only_counts: Annotated[
        bool, typer.Option("--only-counts", help="Judge or pin the counts, and not the timings.")
    ] = False,
    history: HistoryFile = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Give the worst verdict of all the results in --out, with timings held to their baselines.

    It writes them as HTML, Markdown, JUnit XML and github-action-benchmark's JSON.
    """
    from reports.files import write_whole
    from reports.gathering import gather, newest_timings
    from reports.hardware import newest_records
    from reports.history import HISTORY_FILE, read
    from reports.perf import Baselines, Timings, for_github_action_benchmark
    from reports.results import EXIT_STATUS

    if history and not history.exists():
        raise BadInput(f"there is no history at {history}; `sassgate bench` starts one")
    past, records = read(path := history or out / HISTORY_FILE), newest_records(out)
    for line in past.damaged[:_MOST_NAMED]:
        complain(f"{path}:{line} is not a whole record, and was passed over")
    latest = [each for each in newest_timings(past, records) if each.counts or not only_counts]
    if pin and not latest:
        raise BadInput(f"{path} has nothing to pin; `sassgate bench` adds to it")

    if pin:
        with Baselines.changing(baselines) as pinned:
            verdicts = {each.label: pinned.pin(each, only_counts=only_counts) for each in latest}
    else:
        pinned, tracked = Baselines.at(baselines), past.latest()
        judge = pinned.judge_counts if only_counts else pinned.judge
        verdicts = {
            each.label: judge(each) if each in tracked else pinned.judge_if_pinned(each)
            for each in latest
        }
    bundle = gather(out, past, records, Timings(latest, verdicts))
    if not (bundle.results or bundle.campaign or bundle.timings or bundle.runs):
        raise BadInput(f"{out} has nothing to report; run `sassgate check` or `sassgate bench`")

    pages = {name: import_module(f"reports.{view}").render(bundle) for name, view in _VIEWS.items()}
    pages["benchmarks.json"] = json.dumps(for_github_action_benchmark(latest), indent=1)
    for name, page in pages.items():
        write_whole(out / name, page.encode(errors="replace"))
    for record in records:
        for name, contents in record.failures.items():
            write_whole(out / "failures" / name, b64decode(contents))
    written = [str(out / name) for name in pages]
    if as_json:
        judged = bundle.timings.verdicts if bundle.timings else {}
        print_json(
            {
                "verdict": bundle.outcome,
                "timings": {case: verdict._asdict() for case, verdict in judged.items()},
                "runs": [asdict(run) for run in bundle.runs],
                "files": written,
            }
        )
    else:
        ending = f"{bundle.outcome.upper()}; wrote {', '.join(written)}"
        show("\n\n".join([*_summaries(bundle), ending]))
    raise typer.Exit(EXIT_STATUS[bundle.outcome])


def _summaries(bundle: "Bundle") -> list[str]:
    """Only the last line of the report has a verdict, so that no part passes for the whole."""
    from reports import terminal

    parts = [terminal.summary(bundle.results, whole=False).rstrip()] if bundle.results else []
    parts += [terminal.mutation_summary(bundle.campaign, whole=False)] if bundle.campaign else []
    parts += [terminal.timings_summary(bundle.timings)] if bundle.timings else []
    return parts + ([terminal.runs_summary(bundle.runs)] if bundle.runs else [])
