"""Our packages have plain names, and a user's module of the same name would replace one."""

import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path

PACKAGES = ("encoder", "reference_kernels", "strategies", "conformance", "reports")


def shadowed(first_on_path: Sequence[str] = ()) -> list[str]:
    """One sentence for each package that an import would find somewhere other than beside us."""
    home = Path(__file__).resolve().parent.parent
    problems = []
    for name in PACKAGES:
        spec = PathFinder.find_spec(name, [*first_on_path, *sys.path])
        # A bare folder, with no __init__.py, has no origin and loses to a real package.
        if spec and spec.origin and Path(spec.origin).resolve() != home / name / "__init__.py":
            problems.append(
                f"{spec.origin} shadows sassgate's own package `{name}`; rename it, or run from "
                "another folder"
            )
    return problems
