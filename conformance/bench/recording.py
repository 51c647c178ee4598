"""Taking a timing, and adding it to the history with when and on what code it was taken."""

import subprocess
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES
from conformance.gpu.errors import GpuUnavailable
from conformance.judge.verification import WrongAnswer
from conformance.subjects.implementations.errors import Declined, ImplementationFailed
from conformance.subjects.implementations.implementation import Implementation
from reference_kernels.catalogue import Build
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


def label_of(case: str, device: str, implementation: Implementation) -> str:
    return label(case, ROUTES.get(device, "cpu"), implementation.name)


def offered(cases: Mapping[str, Build], implementation: Implementation) -> list[str]:
    """The cases that it can be asked for and does not refuse, where it may refuse."""

    def is_offered(build: Build) -> bool:
        if not implementation.can_be_asked(build):
            return False
        try:
            return (
                build.subject in implementation.programs or implementation.refusal_of(build) is None
            )
        except ImplementationFailed:  # Timing it will report that.
            return True

    return [case for case in cases if implementation.is_reference or is_offered(cases[case])]


def timing_or_verdict(measure: Callable[[], Timing]) -> Timing | Verdict:
    """The timing, or a verdict in its place if the case is wrong or cannot run."""
    try:
        return measure()
    except (KernelFault, WrongAnswer, ImplementationFailed) as error:
        if isinstance(error, KernelFault) and error.is_inconclusive:
            return Verdict("inconclusive", f"not timed: {error}")
        return Verdict("fail", f"not timed, since it is wrong: {error}")
    except (GpuUnavailable, Declined) as error:
        return Verdict("inconclusive", f"not timed: {error}")
