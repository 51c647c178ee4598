"""Records as versioned JSON files."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self


@dataclass(frozen=True)
class Stored(ABC):
    KIND: ClassVar[str]
    FORMAT: ClassVar[int] = 1

    def headline(self) -> dict[str, Any]:
        """Derived figures, written first for a reader's convenience and ignored on loading."""
        return {}

    @classmethod
    @abstractmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self: ...

    def to_json(self) -> str:
        head = {"kind": self.KIND, "format": self.FORMAT}
        return json.dumps(head | self.headline() | asdict(self), indent=1)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
        partial.write_text(self.to_json() + "\n", encoding="utf-8")
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            if fields["kind"] != cls.KIND:
                raise ValueError(f"it holds {fields['kind']}")
            if fields["format"] != cls.FORMAT:
                raise ValueError(
                    f"it has format {fields['format']}, and this release reads {cls.FORMAT}"
                )
            return cls.from_fields(fields)
        except (ValueError, KeyError, TypeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot read {path} as sassgate's {cls.KIND}: {cause}") from error
