"""Hypothesis's example database as values, for workers that share no disk with the controller."""

from collections.abc import Mapping
from pathlib import Path

Changes = Mapping[str, bytes | None]
"""The contents of each file by its relative path, or None for one that was deleted."""


def snapshot(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def changes(before: Changes, after: Changes) -> Changes:
    names = {*before, *after}
    return {name: after.get(name) for name in names if before.get(name) != after.get(name)}


def apply(changed: Changes, folder: Path) -> None:
    for name, contents in changed.items():
        path = folder / name
        if contents is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
