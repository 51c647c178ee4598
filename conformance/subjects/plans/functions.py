"""A user's function from a Problem to a Kernel, found by `file.py:name` or `module:name`."""

import re
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from conformance.shadowing import PACKAGES, shadowed
from conformance.subjects.plans.plan import Builder, declines
from encoder.errors import BadInput
from reference_kernels import Kernel, Problem
from reference_kernels.model.options import suggestion
from reference_kernels.model.user_code import arose_in_sassgate, described


def load_function(reference: str, folder: Path) -> Builder:
    """Imports a builder. What the user's code raises becomes a one-line BadInput, with its line.

    That includes SystemExit, or the command could end with status 0 and nothing tested.
    A bug of ours that the builder runs into is left as it is.
    """
    home, _, name = reference.rpartition(":")
    if not home or not name.isidentifier():
        raise BadInput(f"{reference!r} is neither file.py:function nor module:function")
    path = folder / home if home.endswith(".py") else None
    if path and not path.is_file():
        raise BadInput(f"there is no file {path}")
    # Last, so that it can import its neighbours and they cannot shadow our packages.
    beside = (path.parent if path else folder).resolve()
    sys.path.append(str(beside))
    try:
        module = _from_file(path) if path else import_module(home)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        _require_unshadowed(beside, [each.filename for each in frames])
        raise BadInput(f"importing {home} raised {described(error, path)}") from error
    _require_unshadowed(beside, [str(vars(each).get("__file__")) for each in _modules()])
    functions = [key for key, value in vars(module).items() if callable(value)]
    if name not in functions:
        raise BadInput(f"{home} has no function {name!r}; {suggestion(name, functions)}")

    def build(problem: Problem) -> Kernel | None:
        try:
            kernel: Kernel | None = getattr(module, name)(problem)
        except (Exception, SystemExit) as error:
            if declines(error) or (arose_in_sassgate(error) and not isinstance(error, BadInput)):
                raise
            source = Path(vars(module).get("__file__") or "")
            raise BadInput(f"{reference} raised {described(error, source)}") from error
        return kernel

    return build


def _require_unshadowed(folder: Path, files: Sequence[str]) -> None:
    """Refuses a user's file that imports a neighbour such as `encoder`, since it would get ours."""
    for name in PACKAGES:
        if problems := shadowed([str(folder)], [name]):
            imports = re.compile(rf"(?m)^\s*(from\s+|import\s+([\w.]+\s*,\s*)*){name}\b".encode())
            sources = (Path(each).resolve() for each in files if each.endswith(".py"))
            own = (each for each in sources if folder in each.parents[:2] and each.is_file())
            if any(imports.search(each.read_bytes()) for each in own):
                raise BadInput(problems[0])
            print(f"sassgate: {problems[0]}", file=sys.stderr)


def _modules() -> list[ModuleType]:
    return [each for each in [*sys.modules.values()] if type(each) is ModuleType]


def _from_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"_sassgate_{path.stem}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
