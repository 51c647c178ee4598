"""Regression cases, kept in version control and replayed on today's code."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from conformance import suite
from conformance.judge.cases import Case, reference_for
from conformance.judge.verification import verify
from conformance.suite.harness.pinnable import CHECKS, PlainCase
from reports.files import write_whole

_DECLARE_CHECKS = ("test_admission", "test_encoder", "test_expressions")


def default_folder() -> Path:
    return Path(os.environ.get("SASSGATE_REGRESSIONS") or "sassgate-regressions")


def pinned(folder: Path) -> list[Path]:
    if not folder.exists():
        return []
    return sorted(path for path in folder.iterdir() if path.suffix in (".json", ".npz"))


def pin(saved: Path, folder: Path) -> Path:
    write_whole(folder / saved.name, saved.read_bytes())
    return folder / saved.name


def load(path: Path) -> Callable[[], object]:
    """Returns a call that raises while the case fails. A file that is no case is refused now."""
    if path.suffix == ".npz":
        case = Case.load(path)
        case.require_reference(path)
        # The saved bytes are the faulty kernel's, and would fail for ever.
        return lambda: verify(reference_for(case.kernel), *case.arguments)
    _import_checks()
    plain = PlainCase.load(path)
    return partial(CHECKS[plain.check], **plain.arguments())


def _import_checks() -> None:
    for module in walk_packages(suite.__path__, f"{suite.__name__}."):
        if module.name.rpartition(".")[2] in _DECLARE_CHECKS:
            import_module(module.name)
