"""Comparing every named kernel with its frozen image, and accepting the changes."""

from dataclasses import dataclass
from pathlib import Path

from reference_kernels import frozen
from reference_kernels.catalogue import NAMED, named_kernel


@dataclass(frozen=True)
class Changes:
    kernels: int
    differences: dict[str, str]
    """By the kernel's name."""
    files: list[Path]
    """Those that hold a difference."""


def difference_of(name: str) -> str | None:
    """How one named kernel differs from its frozen image, if it does."""
    stored = _stored(NAMED[name].family.frozen_file)
    return frozen.difference(name, named_kernel(name).image, stored)


def freeze(*, write: bool) -> Changes:
    """Finds what differs from the frozen files, and if `write`, brings them up to date.

    Nothing is written unless every kernel builds and every file can be read.
    """
    images: dict[Path, dict[str, bytes]] = {}
    for name, build in NAMED.items():
        images.setdefault(build.family.frozen_file, {})[name] = named_kernel(name).image
    found = {path: _differences(built, _stored(path)) for path, built in images.items()}
    changed = [path for path in images if found[path]]
    if write:
        for path in changed:
            frozen.save(images[path], path)
    differences = {name: text for each in found.values() for name, text in each.items()}
    return Changes(len(NAMED), differences, changed)


def _stored(path: Path) -> dict[str, bytes]:
    return frozen.load(path) if path.exists() else {}


def _differences(built: dict[str, bytes], stored: dict[str, bytes]) -> dict[str, str]:
    compared = {name: frozen.difference(name, image, stored) for name, image in built.items()}
    gone = {name: f"{name} is no longer a named kernel" for name in stored if name not in built}
    return {name: text for name, text in compared.items() if text} | gone
