"""`sassgate check`."""

import sys
from typing import Annotated, Literal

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
    module: Module = None,
    command: Command = None,
    xfails: Xfails = None,
    require_frozen: Annotated[
        bool, typer.Option("--require-frozen", help="Fail a kernel that has no frozen digest.")
    ] = False,
    jobs: Jobs = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Run the conformance suite, and print a verdict for each kernel."""
    from conformance.judge.recording import ResultsFolder
    from reports.views.terminal import mutation_summary, summary

    folder = ResultsFolder(out, complain)
    if mutants:
        if module is not None or command is not None or xfails or require_frozen:
            raise BadInput("--mutants measures the suite on the reference kernels alone")
        from conformance.mutation.recording import check_mutants

        found = check_mutants(
            folder, select=select, sample=sample, seed=seed, jobs=jobs, say=stderr_log()
        )
        print(found.to_json() if as_json else mutation_summary(found))
        exit_with(found.outcome)
    if sample is not None:
        raise BadInput("--sample goes with --mutants")
    from conformance.suite.harness.checking import check_gates
    from conformance.suite.harness.judged import Judged

    # Loaded here first, so that a fault in it is one message and no usage error of pytest's.
    judged = Judged.load(module, command, xfails)
    judged.close()
    results = check_gates(
        folder, judged, profile, select=select, jobs=jobs, require_frozen=require_frozen
    )
    print(results.to_json() if as_json else summary(results, colour=sys.stdout.isatty()).rstrip())
    exit_with(results.verdict)
