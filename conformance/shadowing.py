"""Our packages have plain names, and a user's module of the same name would replace one."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path

PACKAGES = ("encoder", "reference_kernels", "strategies", "conformance", "reports")


def shadowed(first_on_path: Sequence[str] = (), names: Sequence[str] = PACKAGES) -> list[str]:
    """One sentence for each package that an import would find somewhere other than beside us."""
    home = Path(__file__).resolve().parent.parent
    problems = []
    for name in names:
        spec = PathFinder.find_spec(name, [*first_on_path, *sys.path])
        # A bare folder, with no __init__.py, has no origin and loses to a real package.
        if spec and spec.origin and Path(spec.origin).resolve() != home / name / "__init__.py":
            problems.append(f"{spec.origin} shadows sassgate's own package `{name}`; rename it")
    return problems


class Shadowed(ImportError):
    """One of our packages could not be imported, because a user's module has its name."""


@contextmanager
def naming_shadows() -> Iterator[None]:
    """Around imports of our packages. If they get by without the shadowed one, it is a warning."""
    problems = shadowed()
    try:
        yield
    except Exception as error:
        if problems and not isinstance(error, Shadowed):
            raise Shadowed("\n".join(problems)) from None
        raise
    for problem in problems:
        warnings.warn(problem, stacklevel=1)
