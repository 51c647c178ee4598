"""Adding a timing to the history, with when and on what code it was taken."""

import datetime
import subprocess
from dataclasses import replace
from pathlib import Path

from reports import history
from reports.perf import Timing


def _commit() -> str | None:
    """Of the repository that the command runs in, marked if it has changes."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def record(timing: Timing, path: Path) -> Timing:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    stamped = replace(timing, commit=_commit(), date=now)
    history.append(path, stamped)
    return stamped
