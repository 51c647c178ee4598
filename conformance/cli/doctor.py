"""`sassgate doctor`."""

import platform
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import typer

from conformance.cli.common import COULD_NOT_RUN, Json, print_json, show
from conformance.shadowing import shadowed

_LIBRARIES = ("sassgate", "numpy", "hypothesis", "pytest", "pytest-xdist", "cuda-bindings")


class Diagnosis(NamedTuple):
    subject: str
    ok: bool
    detail: str


def doctor(as_json: Json = False) -> None:
    """Say what is installed, and what would keep a gate from running."""
    found = list(_examine())
    if as_json:
        print_json([each._asdict() for each in found])
    else:
        for subject, ok, detail in found:
            show(f"{'ok' if ok else 'PROBLEM':8}{subject:16}{detail}")
    raise typer.Exit(0 if all(each.ok for each in found) else COULD_NOT_RUN)


def _examine() -> Iterator[Diagnosis]:
    from importlib import metadata

    from conformance.gpu.device import open_gpu
    from conformance.gpu.errors import GpuUnavailable
    from encoder import vendor
    from reference_kernels import frozen
    from reports.results import describe_machine

    yield Diagnosis("python", True, f"{platform.python_version()} on {platform.system()}")
    for library in _LIBRARIES:
        try:
            yield Diagnosis(library, True, metadata.version(library))
        except metadata.PackageNotFoundError:
            yield Diagnosis(library, False, "not installed")
    for tool in ("nvdisasm", "ptxas", "nvcc"):
        try:
            yield Diagnosis(tool, True, f"{vendor.tool_version(tool)} at {vendor.find_tool(tool)}")
        except (vendor.ToolMissing, vendor.ToolFailed, OSError) as error:
            yield Diagnosis(tool, False, f"{error}; the gates that it judges cannot run")
    if gcc := shutil.which("gcc"):
        yield Diagnosis("gcc", True, gcc)
    else:
        yield Diagnosis("gcc", False, "not on PATH; nvcc needs it and g++ to read a .cu file")
    try:
        yield Diagnosis("frozen digests", True, f"{len(frozen.load())} kernels")
    except frozen.FrozenFileError as error:
        yield Diagnosis("frozen digests", False, str(error))
    try:
        yield Diagnosis("gpu", True, describe_machine(asdict(open_gpu().identity)))
    except GpuUnavailable as error:
        yield Diagnosis("gpu", True, f"none, so only `pytest -m gpu` cannot run: {error}")
    # `python -m pytest` would put the current folder first.
    problems = shadowed([str(Path.cwd())])
    for problem in problems:
        yield Diagnosis("import names", False, problem)
    if not problems:
        yield Diagnosis("import names", True, "nothing shadows sassgate's packages")
