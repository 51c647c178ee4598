"""`sassgate fuzz`."""

import math
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.check import Jobs
from conformance.cli.common import OUT, Json, Out
from encoder.errors import BadInput

_DEFAULT_SECONDS = 60
_RULES = "admission rules"
_GATEWAY = re.compile(r"([1-9]\d*\*)?(.*//)?(popen(//.*)?|(ssh|socket|vagrant_ssh)=.+)")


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
    jobs: Jobs = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Run the admission, encoder and numeric properties until a budget is spent."""
    if seconds is not None and not 0 < seconds < math.inf:
        raise BadInput(f"--seconds must be a positive number, and is {seconds:g}")
    gateways = _gateways(gateway or [], jobs)

    from conformance.cli.recording import best_effort, recording
    from conformance.fuzz.campaign import Budget, Campaign
    from conformance.suite.harness import pins
    from reports.fuzz import FUZZ_FILE
    from reports.results import EXIT_STATUS
    from reports.runs import RunFile
    from reports.views.terminal import fuzz_summary

    progress = sys.stderr  # pytest swaps sys.stderr while a round runs.

    def say(line: str) -> None:
        print(line, file=progress, flush=True)

    budget = Budget(seconds or (math.inf if examples else _DEFAULT_SECONDS), examples or math.inf)
    with recording(RunFile(out, "fuzz")) as finish:
        fuzzing = Campaign(budget, out, say).run(regressions, gateways, select)
        failures = {each.test: each.reason for each in fuzzing.failures}
        if fuzzing.never_decided:
            failures[_RULES] = f"never the deciding rule: {', '.join(fuzzing.never_decided)}"
        ran = {test for test, count in fuzzing.examples.items() if count}
        ran |= {*map(str, pins.pinned(regressions))}
        ran |= {_RULES} if fuzzing.every_rule_must_decide else set()
        is_whole = not select and not fuzzing.not_run
        finish(fuzzing.verdict, fuzzing.tally, failures=failures, only=None if is_whole else ran)
    with best_effort("the campaign's record"):
        fuzzing.save(out / FUZZ_FILE)
    for failure in fuzzing.failures if pin else ():
        if failure.case:
            with best_effort(f"the pin of {failure.test}"):
                say(f"pinned {pins.pin(Path(failure.case), regressions)}")
        elif failure.test in fuzzing.examples:
            say(f"cannot pin {failure.test}: it failed before its input was complete")
    print(fuzzing.to_json() if as_json else fuzz_summary(fuzzing))
    raise typer.Exit(EXIT_STATUS[fuzzing.verdict])


def _gateways(specs: list[str], jobs: int | None) -> list[str]:
    """Given gateways replace the local workers, unless --jobs asks for those too."""
    for spec in specs:
        if not _GATEWAY.fullmatch(spec):
            raise BadInput(f"{spec!r} is not a gateway; use popen, ssh=HOST or socket=HOST:PORT")
    return specs + ["popen"] * (jobs or (0 if specs else os.cpu_count() or 1))
