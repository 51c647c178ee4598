"""`sassgate check`."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import typer

from conformance.cli.common import BAD_INPUT, COULD_NOT_RUN, FAILED, OUT, Json, Out

_SUITE = Path(__file__).resolve().parent.parent / "suite"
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
        raise ValueError("--sample goes with --mutants")
    from reports.results import EXIT_STATUS, RESULTS_FILE, Results
    from reports.terminal import summary

    out.mkdir(parents=True, exist_ok=True)
    (out / RESULTS_FILE).unlink(missing_ok=True)
    options = [
        f"--sassgate-profile={profile}",
        f"--sassgate-out={out}",
        *(["-k", select] if select else []),
    ]
    status = run_suite(options, jobs)
    if status in (_PYTEST_USAGE_ERROR, _PYTEST_NO_TESTS) and select:
        print(f"sassgate: no test matches {select!r}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT)
    results = Results.load(out / RESULTS_FILE) if (out / RESULTS_FILE).exists() else None
    # If pytest broke off, or failed outside any gate, the gates that did pass prove nothing.
    if results is None or (status and results.verdict != "failed"):
        print(
            f"sassgate: the suite did not run to its end (pytest status {status})", file=sys.stderr
        )
        raise typer.Exit(COULD_NOT_RUN)
    print(results.to_json() if as_json else summary(results, colour=sys.stdout.isatty()).rstrip())
    raise typer.Exit(EXIT_STATUS[results.verdict])


def _mutate(
    select: str | None, sample: int | None, seed: int, jobs: int | None, out: Path, as_json: bool
) -> NoReturn:
    from conformance.mutation.campaign import run_campaign
    from reports.mutation import MUTATION_FILE
    from reports.terminal import mutation_summary

    def progress(done: int, total: int) -> None:
        print(f"{done} of {total} mutants", file=sys.stderr)

    campaign = run_campaign(select, sample, seed, jobs, progress)
    campaign.save(out / MUTATION_FILE)
    print(campaign.to_json() if as_json else mutation_summary(campaign))
    raise typer.Exit(FAILED if campaign.survivors else 0)


def run_suite(options: list[str], jobs: int | None, timeout: float | None = None) -> int:
    workers = jobs or os.cpu_count() or 1
    where = [str(_SUITE), "-c", str(_SUITE / "pytest.ini")]
    return run_own(["pytest", *where, "-n", str(workers if workers > 1 else 0), *options], timeout)


def run_own(module_and_arguments: list[str], timeout: float | None = None) -> int:
    """In a process of its own, clear of the user's modules and pytest settings."""
    path = os.pathsep.join(filter(None, [str(_SUITE.parent.parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTEST_ADDOPTS": ""}
    command = [sys.executable, "-P", "-m", *module_and_arguments]
    with subprocess.Popen(command, stdout=sys.stderr, env=environment) as process:
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)  # Unlike a kill, this lets it save what it has.
            return process.wait()
