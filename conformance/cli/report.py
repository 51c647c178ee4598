"""`sassgate report`."""

from dataclasses import asdict
from typing import Annotated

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
    exit_with,
    print_json,
)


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
    from reports.publishing import publish
    from reports.views.terminal import report_summary

    bundle, files = publish(
        out, baselines, history=history, pin=pin, only_counts=only_counts, warn=complain
    )
    if as_json:
        verdicts = bundle.timings.verdicts if bundle.timings else {}
        print_json(
            {
                "verdict": bundle.outcome,
                "timings": {case: verdict._asdict() for case, verdict in verdicts.items()},
                "runs": [asdict(run) for run in bundle.runs],
                "files": [*map(str, files)],
            }
        )
    else:
        print(report_summary(bundle, files))
    exit_with(bundle.outcome)
