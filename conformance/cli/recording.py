"""Keeping a command's result for `sassgate report`, without ever losing its verdict to that."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from conformance.cli.common import complain
from reports.files import cause_of
from reports.results import Outcome
from reports.runs import RunFile


@contextmanager
def best_effort(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        complain(f"{what} was not saved: {cause_of(error)}")


@contextmanager
def recording(slot: RunFile) -> Iterator[Callable[..., None]]:
    """Gives a function to call with the outcome and a detail. Until then, there is no pass."""
    is_first, started = slot.earlier() is None, time.monotonic()

    def finish(outcome: Outcome, detail: str, **options: Any) -> None:
        with best_effort("the result"):
            slot.finish(outcome, time.monotonic() - started, detail, **options)

    with best_effort("the result"):
        slot.start()
    try:
        yield finish
    except (ValueError, OSError):
        if is_first and slot.earlier():  # A mistyped name must not stay in every later report.
            slot.clear()
        raise
