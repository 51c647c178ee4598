"""`sassgate check`."""

import sys
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import typer

from conformance.cli.common import BAD_INPUT, COULD_NOT_RUN, FAILED, OUT, Json, Out, complain
from encoder.errors import BadInput

_PYTEST_USAGE_ERROR, _PYTEST_NO_TESTS = 4, 5

Profile = Annotated[
    Literal["quick", "seeded", "thorough"],
    typer.Option(envvar="SASSGATE_PROFILE", help="How many examples each property gets."),
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="One for each core if not given.")
]


def check(
    profile: Profile = "quick",
    select: Annotated[
        str | None, typer.Option("--select", "-k", help="Only tests that match, as with pytest -k.")
    ] = None,
    mutants: Annotated[
        bool, typer.Option("--mutants", help="Measure the suite on mutants of the kernels instead.")
    ] = False,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Only this many of the mutants.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Chooses the sample.")] = 0,
    jobs: Jobs = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Run the conformance suite, and print a verdict for each kernel."""
    if mutants:
        _mutate(select, sample, seed, jobs, out, as_json)
    if sample is not None:
        raise BadInput("--sample goes with --mutants")
    from conformance.cli.recording import best_effort
    from conformance.suite.harness.process import run_suite
    from reports.results import EXIT_STATUS, RESULTS_FILE, Results
    from reports.runs import RunFile, delete_runs, record_gates
    from reports.views.terminal import summary

    out.mkdir(parents=True, exist_ok=True)
    (out / RESULTS_FILE).unlink(missing_ok=True)
    unfinished = RunFile(out, "check", f"-k {select}" if select else "of all gates")
    with best_effort("the result"):
        unfinished.start()
    options = [
        f"--sassgate-profile={profile}",
        f"--sassgate-out={out}",
        *(["-k", select] if select else []),
    ]
    status = run_suite(options, jobs)
    if status in (_PYTEST_USAGE_ERROR, _PYTEST_NO_TESTS) and select:
        unfinished.clear()
        complain(f"no test matches {select!r}")
        raise typer.Exit(BAD_INPUT)
    results = Results.load(out / RESULTS_FILE) if (out / RESULTS_FILE).exists() else None
    # If pytest broke off, or failed outside any gate, the gates that did pass prove nothing.
    if results is None or (status and results.verdict != "failed"):
        complain(f"the suite did not run to its end (pytest status {status})")
        raise typer.Exit(COULD_NOT_RUN)
    if status in (0, FAILED):
        with best_effort("the result"):
            unfinished.clear()
            if not select:  # Even the failures of tests that no longer exist are over.
                delete_runs(out, "check")
                record_gates(out, "check", results)
    print(results.to_json() if as_json else summary(results, colour=sys.stdout.isatty()).rstrip())
    raise typer.Exit(EXIT_STATUS[results.verdict])


def _mutate(
    select: str | None, sample: int | None, seed: int, jobs: int | None, out: Path, as_json: bool
) -> NoReturn:
    from conformance.cli.recording import best_effort, recording
    from conformance.mutation.campaign import run_campaign
    from reports.mutation import MUTATION_FILE
    from reports.runs import RunFile
    from reports.views.terminal import mutation_summary

    def progress(done: int, total: int) -> None:
        print(f"{done} of {total} mutants", file=sys.stderr)

    with recording(RunFile(out, "check --mutants")) as finish:
        campaign = run_campaign(select, sample, seed, jobs, progress)
        left = len(campaign.survivors)
        finish("failed" if left else "passed", f"{left} of {len(campaign.mutants)} survived")
    with best_effort("the list of mutants"):
        campaign.save(out / MUTATION_FILE)
    print(campaign.to_json() if as_json else mutation_summary(campaign))
    raise typer.Exit(FAILED if campaign.survivors else 0)
