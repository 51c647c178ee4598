"""Every timing ever taken, one JSON object to a line.

A line is appended under a lock, so two writers cannot interleave. One that a kill cut short is
left where it is and passed over, and the next writer starts a new line after it.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from reports.errors import BadRecord
from reports.perf import Timing
from reports.schema import read_as
from reports.stored import MAX_BYTES, parse_json

FORMAT = 2
_READABLE = range(1, FORMAT + 1)
HISTORY_FILE = "history.jsonl"


@dataclass(frozen=True)
class History:
    """The timings, oldest first. `damaged` has the numbers of the lines that could not be read."""

    timings: list[Timing]
    damaged: list[int]

    def latest(self) -> list[Timing]:
        """Each implementation's newest timing of each case, on the machine that it used last."""
        last = {each.implementation: each.machine["name"] for each in self.timings}
        own = (each for each in self.timings if each.machine["name"] == last[each.implementation])
        return list({each.key: each for each in own}.values())


def append(path: Path, timing: Timing) -> None:
    line = json.dumps({"format": FORMAT, **asdict(timing)}).encode() + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        cut_short = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" + line if cut_short else line)
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> History:
    history = History([], [])
    for number, line in enumerate(_lines(path) if path.exists() else (), start=1):
        try:
            fields = parse_json(line)
            if (version := read_as(int, fields.get("format"))) in _READABLE:
                history.timings.append(read_as(Timing, fields))
        except BadRecord:
            if line.strip():
                history.damaged.append(number)
            continue
        if version not in _READABLE:
            raise BadRecord(
                f"{path}:{number} has format {version}, and this release reads {FORMAT}"
            )
    return history


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while line := file.readline(MAX_BYTES + 1):
            if len(line) > MAX_BYTES:
                raise BadRecord(f"{path} has a line of over {MAX_BYTES // 2**20} MiB")
            yield line
