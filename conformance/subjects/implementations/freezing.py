"""Comparing every named kernel with its frozen image, and accepting the changes."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.subjects.implementations.errors import Declined, NotOffered
from conformance.subjects.implementations.implementation import Implementation
from reference_kernels import Kernel, frozen
from reference_kernels.catalogue import NAMED


@dataclass(frozen=True)
class Changes:
    kernels: int
    differences: dict[str, str]
    """By the kernel's name."""
    files: list[Path]
    """Those that hold a difference."""


def freeze(implementation: Implementation, *, write: bool) -> Changes:
    """Finds what differs from the frozen files, and if `write`, brings them up to date.

    Nothing is written unless every kernel builds, or may be refused, and every file can be read.
    """
    kernels: dict[Path, dict[str, Kernel]] = {}
    for name, build in NAMED.items():
        if implementation.can_be_asked(build):
            with suppress(Declined):
                kernel = implementation.named(name)
                kernels.setdefault(implementation.frozen_file(build.family), {})[name] = kernel
    if not kernels:
        raise NotOffered(f"{implementation.name} builds none of the named kernels")
    found = {path: _differences(built, frozen.load_if_any(path)) for path, built in kernels.items()}
    changed = [path for path in kernels if found[path]]
    if write:
        for path in changed:
            frozen.save({name: each.image for name, each in kernels[path].items()}, path)
    differences = {name: text for each in found.values() for name, text in each.items()}
    return Changes(sum(map(len, kernels.values())), differences, changed)


def _differences(built: dict[str, Kernel], stored: dict[str, bytes]) -> dict[str, str]:
    compared = {name: frozen.difference(name, kernel, stored) for name, kernel in built.items()}
    gone = {name: f"{name} is no longer a named kernel" for name in stored if name not in built}
    return {name: text for name, text in compared.items() if text} | gone
