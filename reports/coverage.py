"""Which lines of a kernel's source ran, and what their accesses to memory cost."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import ClassVar, NamedTuple

from reports.runs import digest
from reports.stored import Stored

COVERAGE_FOLDER = "coverage"


class SourceRow(NamedTuple):
    """A line of source. `executed` is its thread-instructions, or None if it has no code.

    `conflicts` and `sectors` describe its worst access, and are empty if none wastes anything.
    """

    number: int
    text: str
    executed: int | None
    conflicts: str = ""
    sectors: str = ""


@dataclass(frozen=True)
class CoveredFile:
    """`rows` are the lines that have code, and those around them."""

    name: str
    path: str
    rows: list[SourceRow]

    @property
    def counts(self) -> dict[int, int]:
        return {row.number: row.executed for row in self.rows if row.executed is not None}

    @property
    def unreached(self) -> list[int]:
        return [number for number, count in self.counts.items() if not count]


@dataclass(frozen=True)
class Coverage(Stored):
    """Of all the launches of one command or test, which is its `subject`."""

    KIND: ClassVar[str] = "coverage"

    subject: str
    files: list[CoveredFile]

    @property
    def remarks(self) -> list[str]:
        """What a pass has to own up to."""
        places = [
            f"{each.name}:{','.join(_spans(each.unreached))}"
            for each in self.files
            if each.unreached
        ]
        return [f"no example reached {' or '.join(places)}"] if places else []

    def lcov(self) -> str:
        return "".join(f"{line}\n" for each in self.files for line in _lcov_record(each))

    def keep_in(self, out: Path, key: object = None) -> None:
        """Replaces the subject's earlier coverage, even with none."""
        path = out / COVERAGE_FOLDER / f"{digest(key or self.subject)}.json"
        if self.files:
            self.save(path)
        else:
            path.unlink(missing_ok=True)


def read_coverage(out: Path) -> list[Coverage]:
    found = map(Coverage.load, (out / COVERAGE_FOLDER).glob("*.json"))
    return sorted(found, key=lambda each: each.subject)


def _spans(numbers: Iterable[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def _lcov_record(file: CoveredFile) -> list[str]:
    counts = file.counts
    return [
        f"SF:{' '.join(file.path.splitlines())}",
        *(f"DA:{number},{count}" for number, count in counts.items()),
        f"LH:{len(counts) - len(file.unreached)}",
        f"LF:{len(counts)}",
        "end_of_record",
    ]
