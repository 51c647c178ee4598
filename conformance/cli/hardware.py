"""`sassgate hardware`."""

import math
import sys
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from conformance.cli.common import BASELINES, OUT, BaselinesFile, Json, Out, show
from encoder.errors import BadInput


def hardware(
    seconds: Annotated[float, typer.Option(min=1, help="The time for all of it.")] = 520,
    select: Annotated[
        str, typer.Option("--select", "-k", help="Only gates and timings that match.")
    ] = "",
    baselines: BaselinesFile = BASELINES,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Collect all the evidence that a GPU can give in one record: probes, gates and timings."""
    from conformance.hardware.visit import Visit
    from reports.perf import Baselines
    from reports.results import EXIT_STATUS, Results, describe_machine
    from reports.views.terminal import summary, timings_summary

    if not math.isfinite(seconds):
        raise BadInput(f"--seconds must be a number, and is {seconds}")
    visit = Visit(out, seconds, select, Baselines.at(baselines), partial(print, file=sys.stderr))
    with suppress(KeyboardInterrupt):  # The record says what is left undone.
        visit.run()
    record = visit.record
    if as_json:
        print(record.to_json())
    else:
        show(*(f"{each.outcome:8}{each.assumption}: {each.detail}" for each in record.probes), "")
        show(summary(Results("quick", record.gates), whole=False), timings_summary(record.speed))
        show(f"The record of {describe_machine(record.gpu)} is {visit.path}")
        show(f"{record.verdict.upper()}: {record.tally}")
    raise typer.Exit(EXIT_STATUS[record.verdict])
