"""Taking a timing, and adding it to the history with when and on what code it was taken."""

import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES
from conformance.gpu.errors import GpuUnavailable
from conformance.judge.verification import WrongAnswer
from reports import history
from reports.perf import Timing, Verdict, label
from reports.runs import now


def _commit() -> str | None:
    """The commit of the repository that the command runs in, marked if it has changes."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def stamped(timing: Timing) -> Timing:
    return replace(timing, commit=_commit(), date=now())


def record(timing: Timing, path: Path) -> Timing:
    history.append(path, timing := stamped(timing))
    return timing


def label_of(case: str, device: str) -> str:
    return label(case, ROUTES.get(device, "cpu"))


def timing_or_verdict(measure: Callable[[], Timing]) -> Timing | Verdict:
    """The timing, or a verdict in its place if the case is wrong or cannot run."""
    try:
        return measure()
    except (KernelFault, WrongAnswer) as error:
        return Verdict("fail", f"not timed, since it is wrong: {error}")
    except GpuUnavailable as error:
        return Verdict("inconclusive", f"not timed: {error}")
