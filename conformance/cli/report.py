"""`sassgate report`."""

import json
import sys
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
    print_json,
    write_bytes,
)

if TYPE_CHECKING:
    from reports.bundle import Bundle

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
    """Compare the newest timings with their baselines, and write all results as HTML, Markdown,
    JUnit XML and github-action-benchmark's JSON.
    """
    from reports.bundle import Bundle
    from reports.history import HISTORY_FILE, read
    from reports.mutation import MUTATION_FILE, Campaign
    from reports.perf import Baselines, Timings, for_github_action_benchmark
    from reports.results import EXIT_STATUS, RESULTS_FILE, Results

    if history and not history.exists():
        raise ValueError(f"there is no history at {history}; `sassgate bench` starts one")
    past = read(path := history or out / HISTORY_FILE)
    for line in past.damaged:
        print(
            f"sassgate: {path}:{line} is not a whole record, and was passed over", file=sys.stderr
        )
    latest = [each for each in past.latest() if each.counts or not only_counts]
    if pin and not latest:
        raise ValueError(f"{path} has nothing to pin; `sassgate bench` adds to it")

    pinned, verdicts = Baselines.at(baselines), {}
    judge = pinned.judge_counts if only_counts else pinned.judge
    for timing in latest:
        verdicts[timing.label] = (
            pinned.pin(timing, only_counts=only_counts) if pin else judge(timing)
        )
    if pin:
        pinned.save(baselines)
    bundle = Bundle(
        Results.load(out / RESULTS_FILE) if (out / RESULTS_FILE).exists() else None,
        Campaign.load(out / MUTATION_FILE) if (out / MUTATION_FILE).exists() else None,
        Timings(latest, verdicts) if latest else None,
        past,
    )
    if not (bundle.results or bundle.campaign or bundle.timings):
        raise ValueError(f"{out} has nothing to report; run `sassgate check` or `sassgate bench`")

    pages = {name: import_module(f"reports.{view}").render(bundle) for name, view in _VIEWS.items()}
    pages["benchmarks.json"] = json.dumps(for_github_action_benchmark(latest), indent=1)
    for name, page in pages.items():
        write_bytes(out / name, page.encode(errors="replace"))
    written = [str(out / name) for name in pages]
    if as_json:
        judged = {case: verdict._asdict() for case, verdict in verdicts.items()}
        print_json({"verdict": bundle.outcome, "timings": judged, "files": written})
    else:
        print(
            *_summaries(bundle), f"{bundle.outcome.upper()}; wrote {', '.join(written)}", sep="\n\n"
        )
    raise typer.Exit(EXIT_STATUS[bundle.outcome])


def _summaries(bundle: "Bundle") -> list[str]:
    from reports import terminal

    parts = [terminal.summary(bundle.results).rstrip()] if bundle.results else []
    parts += [terminal.mutation_summary(bundle.campaign)] if bundle.campaign else []
    return parts + ([terminal.timings_summary(bundle.timings)] if bundle.timings else [])
