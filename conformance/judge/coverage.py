"""Adding up the lines that several launches ran."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

from conformance.emulator import Execution
from conformance.emulator.checks.traffic import Note
from conformance.emulator.counts import Counts, Line, line_counts
from conformance.subjects.files import read_file
from encoder import Binary
from encoder.errors import BadInput
from reports.coverage import Coverage, CoveredFile, SourceRow
from reports.text import shortened

_CONTEXT_LINES = 4
_LONGEST_LINE = 200
_MOST_SOURCE_BYTES = 16 * 2**20


class LineTally:
    """Traffic is that of each build's longest launch, since a short one hides conflicts."""

    def __init__(self, executions: Iterable[object] = ()) -> None:
        self._builds: dict[Hashable, tuple[Execution, Counts]] = {}
        self.add(executions)

    def add(self, executions: Iterable[object]) -> None:
        """Those of a GPU have no counts, and are passed over."""
        for each in executions:
            if isinstance(each, Execution) and each.code and each.counts and each.code.source_lines:
                self._add(each, each.counts)

    def _add(self, execution: Execution, counts: Counts) -> None:
        assert execution.code
        key = execution.code.image, execution.code.source_lines, execution.code.source_files
        longest, earlier = self._builds.get(key, (execution, None))
        self._builds[key] = (
            max(longest, execution, key=lambda each: each.thread_instructions),
            earlier.plus(counts) if earlier else counts,
        )

    @classmethod
    def joining(cls, tallies: Iterable["LineTally"]) -> "LineTally":
        joined = cls()
        for build in (build for each in tallies for build in each._builds.values()):
            joined._add(*build)
        return joined

    def _counted(self) -> Iterator[tuple[Binary, Line, int]]:
        for execution, counts in self._builds.values():
            assert execution.code
            for line, count in line_counts(execution.code, counts).items():
                yield execution.code, line, count

    @property
    def lines(self) -> dict[Line, int]:
        total = Counter[Line]()
        for _, line, count in self._counted():
            total[line] += count
        return dict(sorted(total.items()))

    def coverage(self, subject: str = "", *, in_full: bool = False) -> Coverage:
        """`in_full` adds the source's text and its traffic, which take time."""
        counts: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
        for code, (name, number), count in self._counted():
            counts[name, _path_of(code, name)][number] += count
        notes = self._worst_notes() if in_full else {}
        files = []
        for (name, path), own in sorted(counts.items()):
            texts = _text_of(path) if in_full else {}
            near = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
            shown = {*own} | {number + step for number in own for step in near} & texts.keys()
            rows = [
                SourceRow(
                    number,
                    texts.get(number, ""),
                    own.get(number),
                    *(str(notes.get((path, number, k), "")) for k in ("bank-conflict", "sectors")),
                )
                for number in sorted(shown)
            ]
            files.append(CoveredFile(name, path, rows))
        return Coverage(subject, files)

    def _worst_notes(self) -> dict[tuple[str, int, str], Note]:
        worst: dict[tuple[str, int, str], Note] = {}
        for execution, _ in self._builds.values():
            assert execution.code
            for note in execution.notes:
                if line := execution.code.source_of(note.instruction):
                    key = _path_of(execution.code, line.file), line.line, note.kind
                    worst[key] = max(worst.get(key, note), note, key=lambda n: n.cost / n.least)
        return worst


def _path_of(code: Binary, name: str) -> str:
    return os.path.abspath(dict(code.source_files).get(name, name))  # noqa: PTH100


def _text_of(path: str) -> dict[int, str]:
    """By line, or nothing if the code was compiled elsewhere."""
    try:
        contents = read_file(Path(path), _MOST_SOURCE_BYTES) if Path(path).is_file() else b""
    except (OSError, BadInput):
        return {}
    lines = (each.decode("utf-8-sig", errors="replace") for each in contents.splitlines())
    return {at: shortened(each, _LONGEST_LINE) for at, each in enumerate(lines, start=1)}
