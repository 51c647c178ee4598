"""Running the gates to a verdict, and recording that verdict."""

import pytest

from conformance.judge.errors import SuiteBrokeOff
from conformance.judge.recording import ResultsFolder
from conformance.subjects.implementations.errors import require_good_input
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.process import run_suite
from encoder.errors import BadInput
from reports.results import CUT_OFF, EXIT_STATUS, RESULTS_FILE, Results
from reports.runs import RunFile, delete_runs, record_gates
from reports.text import of_implementation


def check_gates(
    folder: ResultsFolder,
    judged: Judged,
    profile: str,
    *,
    select: str | None = None,
    jobs: int | None = None,
    require_frozen: bool = False,
) -> Results:
    """Runs the gates that `select` matches, as pytest's -k does, or else all of them."""
    out, results_file, name = folder.path, folder.path / RESULTS_FILE, judged.implementation.name
    out.mkdir(parents=True, exist_ok=True)
    results_file.unlink(missing_ok=True)
    title = of_implementation(f"-k {select}" if select else "of all gates", name)
    unfinished = RunFile(out, "check", title, origin=name)
    with folder.best_effort("the result"):
        unfinished.start()

    options = [f"--sassgate-profile={profile}", f"--sassgate-out={out}", *judged.pytest_options()]
    options += ["-k", select] if select else []
    options += ["--sassgate-require-frozen"] if require_frozen else []
    status = run_suite(options, jobs)
    if select and status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED):
        unfinished.clear()
        tests = "test for an outside implementation" if name else "test"
        raise BadInput(f"no {tests} matches {select!r}")
    results = Results.load(results_file) if results_file.exists() else None
    if results and status == EXIT_STATUS["not run"] and CUT_OFF not in results.results:
        status = pytest.ExitCode.OK  # The plugin's "not run", and no internal error of pytest's.
    # If pytest broke off, or failed outside any gate, the gates that did pass prove nothing.
    if results is None or (status != pytest.ExitCode.OK and results.verdict != "failed"):
        raise SuiteBrokeOff(f"the suite did not run to its end (pytest status {status})")

    if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        with folder.best_effort("the result"):
            unfinished.clear()
            if not select:  # Even the failures of tests that no longer exist are over.
                delete_runs(out, "check", name)
                record_gates(out, "check", results)
    require_good_input(results.results)
    return results
