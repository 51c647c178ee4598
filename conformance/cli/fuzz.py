"""`sassgate fuzz`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    OUT,
    Command,
    Jobs,
    Json,
    Module,
    Out,
    Xfails,
    complain,
    exit_with,
    stderr_log,
)


def fuzz(
    seconds: Annotated[
        float | None, typer.Option(help="Stop after this long. 60 if no budget is given.")
    ] = None,
    examples: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many for each property.")
    ] = None,
    select: Annotated[
        str | None,
        typer.Option("--select", "-k", help="Only properties that match, as with pytest -k."),
    ] = None,
    pin: Annotated[
        bool, typer.Option("--pin", help="Keep this run's failures as regression cases.")
    ] = False,
    regressions: Annotated[
        Path, typer.Option(envvar="SASSGATE_REGRESSIONS", help="The folder of pinned cases.")
    ] = Path("sassgate-regressions"),
    gateway: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Run on this pytest-xdist gateway. May be repeated."),
    ] = None,
    module: Module = None,
    command: Command = None,
    xfails: Xfails = None,
    jobs: Jobs = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Run the admission, encoder and numeric properties until a budget is spent."""
    from conformance.fuzz.gateways import gateways_for
    from conformance.fuzz.running import budget_of, run_fuzzing
    from conformance.judge.recording import ResultsFolder
    from conformance.suite.harness.judged import Judged
    from reports.views.terminal import fuzz_summary

    budget, gateways = budget_of(seconds, examples), gateways_for(gateway or [], jobs)
    with closing(Judged.load(module, command, xfails)) as judged:
        fuzzing = run_fuzzing(
            ResultsFolder(out, complain),
            judged,
            budget,
            gateways,
            regressions=regressions,
            select=select,
            pin=pin,
            say=stderr_log(),
        )
    print(fuzzing.to_json() if as_json else fuzz_summary(fuzzing))
    exit_with(fuzzing.verdict)
