"""A user's function from a Problem to a Kernel, found by `file.py:name` or `module:name`."""

import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from conformance.plans.plan import Builder, declines
from reference_kernels import Kernel, Problem
from reference_kernels.refusal import suggestion


def load_function(reference: str, folder: Path) -> Builder:
    """Whatever the user's code raises becomes a one-line ValueError, with its place."""
    home, _, name = reference.rpartition(":")
    if not home or not name.isidentifier():
        raise ValueError(f"{reference!r} is neither file.py:function nor module:function")
    path = folder / home if home.endswith(".py") else None
    if path and not path.is_file():
        raise ValueError(f"there is no file {path}")
    # Last, so that it can import its neighbours and they cannot shadow our packages.
    sys.path.append(str((path.parent if path else folder).resolve()))
    try:
        module = _from_file(path) if path else import_module(home)
    except Exception as error:
        raise ValueError(f"importing {home} raised {_described(error, path)}") from error
    functions = [key for key, value in vars(module).items() if callable(value)]
    if name not in functions:
        raise ValueError(f"{home} has no function {name!r}; {suggestion(name, functions)}")

    def build(problem: Problem) -> Kernel | None:
        try:
            kernel: Kernel | None = getattr(module, name)(problem)
        except Exception as error:
            if declines(error):
                raise
            described = _described(error, Path(module.__file__ or ""))
            raise ValueError(f"{reference} raised {described}") from error
        return kernel

    return build


def _from_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"_sassgate_{path.stem}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _described(error: Exception, source: Path | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if source and Path(each.filename).resolve() == source.resolve()]
    place = f" at line {own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{place}: {' '.join(str(error).split())}"
