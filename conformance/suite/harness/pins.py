"""Regression cases, kept in version control and replayed on today's code."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from typing import Literal

from conformance import suite
from conformance.judge.cases import Case
from conformance.judge.verification import verify
from conformance.subjects.implementations.errors import BadImplementation, Declined, NotOffered
from conformance.subjects.implementations.implementation import (
    Implementation,
    ReferenceImplementation,
)
from conformance.suite.harness.pinnable import CHECKS, FAILURES, PlainCase, describe
from encoder.vendor import ToolMissing
from reports.files import write_whole
from reports.results import Outcome

FUZZED = ("test_admission", "test_encoder", "test_expressions", "test_numerics")
FUZZED_FOR_ANYONE = (
    *("test_admission", "test_structure", "test_hazards"),
    *("test_bounds", "test_numerics", "test_lowering"),
)
"""The files whose properties `sassgate fuzz` runs, for the reference kernels and for others."""


class PinNotRun(Exception):
    """A pinned case is of an implementation that this run was not given."""


def default_folder() -> Path:
    return Path(os.environ.get("SASSGATE_REGRESSIONS") or "sassgate-regressions")


def pinned(folder: Path) -> list[Path]:
    if not folder.exists():
        return []
    return sorted(path for path in folder.iterdir() if path.suffix in (".json", ".npz"))


def pin(saved: Path, folder: Path) -> Path:
    write_whole(folder / saved.name, saved.read_bytes())
    return folder / saved.name


def gate_for(path: Path) -> str:
    """The name under which `sassgate check` replays it."""
    return f"test_regressions.py::test_a_pinned_case_stays_fixed[{path.name}]"


def load(path: Path, implementation: Implementation | None = None) -> Callable[[], object]:
    """Returns a call that raises while the case fails. A file that is no case is refused now."""
    implementation = implementation or ReferenceImplementation()
    case = Case.load(path) if path.suffix == ".npz" else _plain_case(path)
    if case.implementation and implementation.is_reference:
        reason = f"it is a failure of {case.implementation}; name that implementation to replay it"
        return partial(_raise, PinNotRun(reason))
    is_ours_alone = not (case.recipe if isinstance(case, Case) else case.takes_implementation)
    if is_ours_alone and not implementation.is_reference:
        return partial(_raise, NotOffered("the pinned case is of sassgate's own code"))
    if isinstance(case, PlainCase):
        return partial(CHECKS[case.check], **case.arguments(implementation))
    if implementation.is_reference:
        case.require_reference(path)
    return lambda: verify(
        case.rebuilt_by(implementation, path), *case.arguments, schedule=case.schedule
    )


def outcome_of(replay: Callable[[], object]) -> tuple[Outcome | Literal["not offered"], str]:
    """What a loaded case comes to, and why if that is no pass."""
    try:
        replay()
    except (ToolMissing, PinNotRun) as error:
        return "not run", str(error)
    except (NotOffered, Declined) as error:
        return "not offered", str(error)
    except BadImplementation:
        raise
    except FAILURES as error:
        return "failed", describe(error)
    return "passed", ""


def _raise(error: Exception) -> None:
    raise error


def _plain_case(path: Path) -> PlainCase:
    for module in walk_packages(suite.__path__, f"{suite.__name__}."):
        if module.name.rpartition(".")[2] in FUZZED_FOR_ANYONE + FUZZED:
            import_module(module.name)
    return PlainCase.load(path)
