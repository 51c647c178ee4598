"""Running the gates to a verdict, and recording that verdict."""

import pytest

from conformance.judge.errors import SuiteBrokeOff
from conformance.judge.recording import ResultsFolder
from conformance.suite.harness.process import run_suite
from encoder.errors import BadInput
from reference_kernels.families import families
from reports.results import RESULTS_FILE, Results
from reports.runs import RunFile, delete_runs, record_gates


def check_gates(
    folder: ResultsFolder, profile: str, select: str | None = None, jobs: int | None = None
) -> Results:
    """Runs the gates that `select` matches, as pytest's -k does, or else all of them."""
    families()  # A fault in one is bad input. From inside pytest it would be a bare usage error.
    out, results_file = folder.path, folder.path / RESULTS_FILE
    out.mkdir(parents=True, exist_ok=True)
    results_file.unlink(missing_ok=True)
    unfinished = RunFile(out, "check", f"-k {select}" if select else "of all gates")
    with folder.best_effort("the result"):
        unfinished.start()

    options = [f"--sassgate-profile={profile}", f"--sassgate-out={out}"]
    if select:
        options += ["-k", select]
    status = run_suite(options, jobs)
    if select and status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED):
        unfinished.clear()
        raise BadInput(f"no test matches {select!r}")
    results = Results.load(results_file) if results_file.exists() else None
    # If pytest broke off, or failed outside any gate, the gates that did pass prove nothing.
    if results is None or (status != pytest.ExitCode.OK and results.verdict != "failed"):
        raise SuiteBrokeOff(f"the suite did not run to its end (pytest status {status})")

    if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        with folder.best_effort("the result"):
            unfinished.clear()
            if not select:  # Even the failures of tests that no longer exist are over.
                delete_runs(out, "check")
                record_gates(out, "check", results)
    return results
