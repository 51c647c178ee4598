"""Where an outside implementation is, and how it travels to a worker on another machine."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.subjects.implementations.calls import Generator
from conformance.subjects.implementations.command import CommandGenerator
from conformance.subjects.implementations.errors import BadImplementation
from conformance.subjects.implementations.module import PythonGenerator

FROZEN_FILE = "sassgate-frozen.json"
_MOST_SENT_BYTES = 256 * 2**20


@dataclass(frozen=True)
class ImplementationSource:
    """`target` is a command, a file or a module, as seen from `folder`.

    `name` is what its results, timings and pins are kept under.
    """

    name: str
    target: str
    is_command: bool
    folder: Path
    frozen_file: Path

    @classmethod
    def of(cls, text: str, *, is_command: bool) -> "ImplementationSource":
        here, path = Path.cwd(), Path(os.path.abspath(text))  # noqa: PTH100
        source = cls(text.strip(), text, is_command, here, here / FROZEN_FILE)
        if is_command or (path.suffix != ".py" and all(map(str.isidentifier, text.split(".")))):
            return source
        if path.suffix != ".py":
            raise BadImplementation(
                f"{text!r} is neither a .py file nor a module's name; "
                "a program in another language goes with --implementation-command"
            )
        name = path.relative_to(here) if path.is_relative_to(here) else path
        return replace(source, name=str(name), target=path.name, folder=path.parent)

    def start(self) -> Generator:
        if self.is_command:
            return CommandGenerator(self.target, self.folder)
        return PythonGenerator(self.name, self.target, self.folder)

    def packed(self, files: Mapping[str, Path] | None) -> dict[str, Any]:
        """As plain values. With `files`, it needs nothing from this machine's disk."""
        fields = vars(self) | {"folder": str(self.folder), "frozen_file": str(self.frozen_file)}
        if files is None:
            return {"fields": fields}
        files = {**files, **({FROZEN_FILE: self.frozen_file} if self.frozen_file.exists() else {})}
        if sum(path.stat().st_size for path in files.values()) > _MOST_SENT_BYTES:
            raise BadImplementation(
                f"{self.name} has over {_MOST_SENT_BYTES // 2**20} MiB of files, too much to send "
                "to a gateway; install it there, and name it by its module or an absolute path"
            )
        sent = {name: (path.read_bytes(), path.stat().st_mode) for name, path in files.items()}
        return {"fields": fields, "files": sent}

    @classmethod
    def unpacked(cls, packed: Mapping[str, Any], scratch: Path) -> "ImplementationSource":
        """Undoes `packed`. Any files go into `scratch`."""
        source = cls(**packed["fields"])
        if "files" not in packed:
            return replace(source, folder=Path(source.folder), frozen_file=Path(source.frozen_file))
        for name, (contents, mode) in packed["files"].items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(contents)
            (scratch / name).chmod(mode & 0o777)
        return replace(source, folder=scratch, frozen_file=scratch / FROZEN_FILE)
