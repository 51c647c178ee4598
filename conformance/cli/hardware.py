"""`sassgate hardware`."""

from contextlib import closing
from typing import Annotated

import typer

from conformance.cli.common import (
    BASELINES,
    OUT,
    BaselinesFile,
    Command,
    Json,
    Module,
    Out,
    Xfails,
    exit_with,
    stderr_log,
)


def hardware(
    seconds: Annotated[float, typer.Option(min=1, help="The time for all of it.")] = 520,
    select: Annotated[
        str,
        typer.Option(
            "--select", "-k", help="Only the gates, compiled kernels and timings that match."
        ),
    ] = "",
    baselines: BaselinesFile = BASELINES,
    module: Module = None,
    command: Command = None,
    xfails: Xfails = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Collect all the evidence that a GPU can give in one record, to report and to replay."""
    from conformance.hardware.session import HardwareSession
    from conformance.suite.harness.judged import Judged
    from reports.perf import Baselines
    from reports.views.terminal import hardware_summary

    pinned = Baselines.at(baselines)
    with closing(Judged.load(module, command, xfails)) as judged:
        session = HardwareSession(judged, out, seconds, select, pinned, stderr_log())
        record = session.run()
    print(record.to_json() if as_json else hardware_summary(record, session.path))
    exit_with(record.verdict)
