"""Architectures: one record of facts for each, and the ways to look one up."""

from types import MappingProxyType

from encoder.arch.known import KNOWN, PORTABLE, SM80, SM86, SM89, SM90, SM120, SM121
from encoder.arch.record import Arch
from encoder.arch.tensor_cores import TensorCore
from encoder.errors import EncodingError

__all__ = [
    "ARCHS",
    "PORTABLE",
    "SM80",
    "SM86",
    "SM89",
    "SM90",
    "SM120",
    "SM121",
    "TARGETS",
    "TENSOR_CORES",
    "Arch",
    "TensorCore",
    "get_arch",
    "target_name",
]

ARCHS = MappingProxyType({arch.name: arch for arch in KNOWN})
TARGETS = MappingProxyType(
    {arch.name + build: arch for arch in KNOWN for build in ("", *arch.builds)}
)
"""By every name that a compiler takes for it, such as `sm_90` and `sm_90a`."""
TENSOR_CORES = MappingProxyType(
    {gpu: arch.tensor_core for arch in KNOWN for gpu in arch.tensor_core.measured_on}
    | {arch.name: arch.tensor_core for arch in KNOWN}
)
"""By architecture, including those of which nothing else is known."""


def target_name(name: str | Arch) -> str:
    """`sm_90a`, also when it is spelled `SM90a` or `90a`."""
    target = "sm_" + str(name).lower().removeprefix("sm").removeprefix("_")
    if target not in TARGETS:
        raise EncodingError(f"unknown architecture {name!r}; use {', '.join(TARGETS)}")
    return target


def get_arch(name: str | Arch) -> Arch:
    """The architecture of a target, however that is spelled."""
    return name if isinstance(name, Arch) else TARGETS[target_name(name)]
