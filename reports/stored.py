"""Records as versioned JSON files."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from reports.errors import BadRecord
from reports.files import write_whole
from reports.schema import read_as

MAX_BYTES = 16 * 2**20
MAX_VALUES = 2_000_000


@dataclass(frozen=True)
class Stored:
    """A record that is saved as a JSON file, with its kind and format.

    A field that a later format adds has a default, so that every earlier format still opens.
    """

    KIND: ClassVar[str]
    FORMAT: ClassVar[int] = 1

    def headline(self) -> dict[str, Any]:
        """Derived figures, written first for a reader's convenience and ignored on loading."""
        return {}

    def to_json(self) -> str:
        head = {"kind": self.KIND, "format": self.FORMAT}
        return json.dumps(head | self.headline() | asdict(self), indent=1)

    def save(self, path: Path) -> None:
        write_whole(path, f"{self.to_json()}\n".encode())

    @classmethod
    def is_at(cls, path: Path) -> bool:
        """Whether the file is JSON that names this kind. Its other fields may still be damaged."""
        try:
            return _fields_at(path).get("kind") == cls.KIND
        except BadRecord:
            return False

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            fields = _fields_at(path)
            if fields.get("kind") != cls.KIND:
                raise BadRecord(f"it holds {str(fields.get('kind', 'something else'))[:80]}")
            if read_as(int, fields.get("format"), "format") not in range(1, cls.FORMAT + 1):
                raise BadRecord(
                    f"it has format {fields['format']}, and this release reads {cls.FORMAT}"
                )
            record: Self = read_as(cls, fields)
        except BadRecord as error:
            raise BadRecord(f"cannot read {path} as sassgate's {cls.KIND}: {error}") from error
        return record


def _fields_at(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return parse_json(file.read(MAX_BYTES + 1))


def parse_json(contents: bytes, limit: int = MAX_BYTES) -> dict[str, Any]:
    if len(contents) > limit:
        raise BadRecord(f"it is larger than the limit of {limit // 2**20} MiB")
    if sum(map(contents.count, b"[{,")) > MAX_VALUES:  # Each takes many times its size.
        raise BadRecord(f"it has more than the limit of {MAX_VALUES} values")
    try:
        value = json.loads(contents)
    except RecursionError:
        raise BadRecord("it is nested too deeply") from None
    except ValueError as error:  # Bad syntax, bad UTF-8, or an integer of thousands of digits.
        raise BadRecord(str(error)) from None
    fields: dict[str, Any] = read_as(dict[str, Any], value)
    return fields
