"""`sassgate check`."""

import sys
from typing import Annotated, Literal

import typer

from conformance.cli.common import (
    OUT,
    Jobs,
    Json,
    Out,
    complain,
    exit_with,
    stderr_log,
)
from encoder.errors import BadInput

Profile = Annotated[
    Literal["quick", "seeded", "thorough"],
    typer.Option(envvar="SASSGATE_PROFILE", help="How many examples each property gets."),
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
    from conformance.judge.recording import ResultsFolder
    from reports.views.terminal import mutation_summary, summary

    folder = ResultsFolder(out, complain)
    if mutants:
        from conformance.mutation.recording import check_mutants

        found = check_mutants(
            folder, select=select, sample=sample, seed=seed, jobs=jobs, say=stderr_log()
        )
        print(found.to_json() if as_json else mutation_summary(found))
        exit_with(found.outcome)
    if sample is not None:
        raise BadInput("--sample goes with --mutants")
    from conformance.suite.harness.checking import check_gates

    results = check_gates(folder, profile, select, jobs)
    print(results.to_json() if as_json else summary(results, colour=sys.stdout.isatty()).rstrip())
    exit_with(results.verdict)
