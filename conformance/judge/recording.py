"""Saving a command's result for `sassgate report`. A file that cannot be saved costs no verdict."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from conformance.judge.errors import INPUT_ERRORS
from reports.files import cause_of
from reports.results import Outcome
from reports.runs import RunFile


@dataclass(frozen=True)
class ResultsFolder:
    """The folder for results and saved failures. `warn` is told of what could not be saved."""

    path: Path
    warn: Callable[[str], None]

    @contextmanager
    def best_effort(self, what: str) -> Iterator[None]:
        """Turns a failure to write `what` into a warning."""
        try:
            yield
        except OSError as error:
            self.warn(f"{what} was not saved: {cause_of(error)}")

    @contextmanager
    def recording(self, file: RunFile) -> Iterator["Recording"]:
        """Marks a run as unfinished, which it stays unless `finish` is called."""
        is_first, recording = file.earlier() is None, Recording(self, file, time.monotonic())
        with self.best_effort("the result"):
            file.start()
        try:
            yield recording
        except INPUT_ERRORS:
            if is_first and file.earlier():  # A mistyped name must not stay in every later report.
                file.clear()
            raise


@dataclass(frozen=True)
class Recording:
    """A run that has started."""

    folder: ResultsFolder
    file: RunFile
    started: float

    def finish(
        self,
        outcome: Outcome,
        detail: str,
        *,
        failures: dict[str, str] | None = None,
        only: Collection[str] | None = None,
    ) -> None:
        """Saves its result, as `RunFile.finish` does."""
        seconds = time.monotonic() - self.started
        with self.folder.best_effort("the result"):
            self.file.finish(outcome, seconds, detail, failures=failures, only=only)
