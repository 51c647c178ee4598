"""Architectures: one record of facts for each, and the ways to look one up."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType

from encoder.arch.known import KNOWN, PORTABLE, SM80, SM86, SM90, SM121
from encoder.arch.record import Arch, TensorCore
from encoder.errors import EncodingError

__all__ = [
    "ARCHS",
    "CODE_ARCHS",
    "NATIVE_ARCHS",
    "PORTABLE",
    "SM80",
    "SM86",
    "SM90",
    "SM121",
    "TENSOR_CORES",
    "Arch",
    "TensorCore",
    "code_arch",
    "get_arch",
    "launched_as",
]


def _by(names_of: Callable[[Arch], Iterable[str]]) -> Mapping[str, Arch]:
    """The known architectures by each of their names. No two may claim one name."""
    found: dict[str, Arch] = {}
    for arch in KNOWN:
        for name in names_of(arch):
            if found.setdefault(name, arch) is not arch:
                raise ValueError(f"the records of {found[name]} and {arch} both claim {name}")
    return MappingProxyType(found)


ARCHS = _by(lambda arch: [] if arch.launched_as else [arch.name])
"""The architectures that a kernel can be launched for."""
CODE_ARCHS = _by(lambda arch: [arch.name, *arch.aliases])
"""For each target whose code can be read and written, the architecture that it is read as."""
NATIVE_ARCHS = _by(lambda arch: arch.gpus)
"""For each GPU that can run our code, the architecture of that code."""
TENSOR_CORES = MappingProxyType(
    {gpu: arch.tensor_core for arch in KNOWN for gpu in arch.tensor_core.measured_on}
    | {arch.name: arch.tensor_core for arch in KNOWN}
)
"""By architecture, including those of which nothing else is known."""


def get_arch(name: str | Arch) -> Arch:
    """Look up `sm_86`, also when it is spelled `SM86` or `86`."""
    return _looked_up(name, ARCHS)


def code_arch(name: str | Arch) -> Arch:
    """Look up the target of some text or words, which need not be one that can be launched."""
    return _looked_up(name, CODE_ARCHS)


def launched_as(arch: Arch) -> Arch:
    """The architecture that code for this one is launched as, which is usually itself."""
    return arch.launched_as or arch


def _looked_up(name: str | Arch, known: Mapping[str, Arch]) -> Arch:
    if isinstance(name, Arch):
        return name
    digits = str(name).lower().removeprefix("sm").removeprefix("_")
    try:
        return known[f"sm_{digits}"]
    except KeyError:
        raise EncodingError(f"unknown architecture {name!r}; use {', '.join(known)}") from None
