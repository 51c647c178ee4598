"""Running the suite in a process of its own, clear of the user's modules and pytest settings."""

import os
import signal
import subprocess
import sys

from conformance.suite import FOLDER

LEAN_PLUGINS = (
    *("-p", "no:benchmark", "-p", "no:unraisableexception"),
    *("-p", "conformance.suite.harness.less_garbage_collection"),
)
"""Options for a run with no perf gate, which save each process most of a second."""
_SECONDS_TO_END = 10


def run_suite(options: list[str], jobs: int | None, timeout: float | None = None) -> int:
    """Runs pytest on the gates, and returns its status. What it prints goes to standard error."""
    workers = jobs or os.cpu_count() or 1
    path = os.pathsep.join(filter(None, [str(FOLDER.parent.parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTEST_ADDOPTS": ""}
    if workers > 1:
        environment.setdefault("OPENBLAS_NUM_THREADS", "1")  # Each core has a worker already.
    command = [sys.executable, "-P", "-m", "pytest", str(FOLDER), "-c", str(FOLDER / "pytest.ini")]
    command += ["-n", str(workers if workers > 1 else 0), *LEAN_PLUGINS, *options]
    with subprocess.Popen(command, stdout=sys.stderr, env=environment) as process:
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            return _interrupt(process)
        except KeyboardInterrupt:
            _interrupt(process)
            raise


def _interrupt(process: subprocess.Popen[bytes]) -> int:
    process.send_signal(signal.SIGINT)  # Unlike a kill, this lets it save what it has.
    try:
        return process.wait(_SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
