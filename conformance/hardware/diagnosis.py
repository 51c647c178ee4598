"""What is installed on this machine, and what would keep a gate from running."""

import platform
import shutil
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from conformance.gpu.device import open_gpu
from conformance.gpu.errors import GpuUnavailable
from conformance.shadowing import shadowed
from encoder import vendor
from reference_kernels import frozen
from reports.results import describe_machine

_LIBRARIES = ("sassgate", "numpy", "hypothesis", "pytest", "pytest-xdist", "cuda-bindings")
_TOOLS = ("nvdisasm", "ptxas", "nvcc", "cuobjdump")


class Diagnosis(NamedTuple):
    """One thing that was looked at, and what was found."""

    subject: str
    ok: bool
    detail: str


def diagnose() -> list[Diagnosis]:
    return [
        Diagnosis("python", True, f"{platform.python_version()} on {platform.system()}"),
        *map(_library, _LIBRARIES),
        *map(_tool, _TOOLS),
        _host_compiler(),
        _frozen_digests(),
        _gpu(),
        *_import_names(),
    ]


def _library(name: str) -> Diagnosis:
    try:
        return Diagnosis(name, True, metadata.version(name))
    except metadata.PackageNotFoundError:
        return Diagnosis(name, False, "not installed")


def _tool(name: str) -> Diagnosis:
    try:
        return Diagnosis(name, True, f"{vendor.tool_version(name)} at {vendor.find_tool(name)}")
    except (vendor.ToolMissing, vendor.ToolFailed, OSError) as error:
        return Diagnosis(name, False, f"{error}; the gates that it judges cannot run")


def _host_compiler() -> Diagnosis:
    if gcc := shutil.which("gcc"):
        return Diagnosis("gcc", True, gcc)
    return Diagnosis("gcc", False, "not on PATH; nvcc needs it and g++ to read a .cu file")


def _frozen_digests() -> Diagnosis:
    try:
        return Diagnosis("frozen digests", True, f"{len(frozen.load())} kernels")
    except frozen.FrozenFileError as error:
        return Diagnosis("frozen digests", False, str(error))


def _gpu() -> Diagnosis:
    try:
        return Diagnosis("gpu", True, describe_machine(asdict(open_gpu().identity)))
    except GpuUnavailable as error:
        return Diagnosis("gpu", True, f"none, so only `pytest -m gpu` cannot run: {error}")


def _import_names() -> list[Diagnosis]:
    # `python -m pytest` would put the current folder first.
    if problems := shadowed([str(Path.cwd())]):
        return [Diagnosis("import names", False, problem) for problem in problems]
    return [Diagnosis("import names", True, "nothing shadows sassgate's packages")]
