"""One line on a terminal that says how far a command has come."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reports.text import printable

_SECONDS_BETWEEN = 0.1


@contextmanager
def progress_line(first: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that rewrites the line. In a pipe or a log, nothing is written."""
    stream, started, shown, shown_at = sys.stderr, time.monotonic(), "", 0.0

    def write(text: str) -> None:
        nonlocal shown, shown_at
        text = printable(text)[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:{len(shown)}}", end="" if text else "\r", file=stream, flush=True)
        shown, shown_at = text, time.monotonic()

    def update(text: str) -> None:
        if stream.isatty() and (not shown_at or time.monotonic() - shown_at >= _SECONDS_BETWEEN):
            write(f"{text} ({time.monotonic() - started:.0f} s)")

    update(first)
    shown_at = 0.0
    try:
        yield update
    finally:
        if shown:
            write("")
