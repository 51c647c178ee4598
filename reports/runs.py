"""The last result of each command for each kernel, so that no report can pass over a failure.

Each is a file of its own, so commands that run at once cannot lose each other's.
"""

import datetime
import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from reports.errors import BadRecord
from reports.results import Outcome, Result, Results
from reports.stored import Stored
from reports.text import of_implementation, shortened

RUNS_FOLDER = "runs"
UNFINISHED = "it was started, and did not finish"
_LONGEST_TEXT = 4000


@dataclass(frozen=True)
class Run(Stored):
    """One command's result. `failures` has the reason for each test that failed, if it has any."""

    KIND: ClassVar[str] = "run"

    command: str
    subject: str
    outcome: Outcome
    date: str
    seconds: float = 0.0
    detail: str = ""
    failures: dict[str, str] = field(default_factory=dict)
    timed: bool = False
    """Whether its outcome is that of a timing, which the history can judge anew."""

    @property
    def title(self) -> str:
        return f"{self.command} {self.subject}".strip()

    @property
    def when(self) -> str:
        return self.date.replace("T", " ").replace("+00:00", " UTC")

    @property
    def explanation(self) -> str:
        failures = (f"{test}: {reason}" for test, reason in self.failures.items())
        return "\n".join([self.detail, *failures]).strip()


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


class RunFile:
    """The file in which one command keeps its last result for one kernel.

    `origin` is the file that describes the kernel, or its implementation.
    `key` tells apart kernels of one name.
    """

    def __init__(
        self, out: Path, command: str, subject: str = "", *, origin: str = "", key: object = None
    ) -> None:
        self._command, self._subject = command, subject
        name = f"{_prefix(command)}{digest(origin)}-{digest(key or subject)}.json"
        self.path = out / RUNS_FOLDER / name

    def earlier(self) -> Run | None:
        try:
            return Run.load(self.path)
        except (OSError, BadRecord):
            return None

    def start(self) -> None:
        """Replaces an earlier pass with "not run", in case the command dies. A failure stays."""
        earlier = self.earlier()
        if not earlier or earlier.outcome != "failed":
            self.clear()  # First, in case there is no room to write.
            self.finish("not run", detail=UNFINISHED)

    def finish(
        self,
        outcome: Outcome,
        seconds: float = 0.0,
        detail: str = "",
        *,
        failures: dict[str, str] | None = None,
        only: Collection[str] | None = None,
        timed: bool = False,
    ) -> None:
        """Saves the result. An earlier failure stays if nothing ran, or `only` other tests did."""
        failures = {test: shortened(why, _LONGEST_TEXT) for test, why in (failures or {}).items()}
        earlier = self.earlier()
        if earlier and only is not None:
            failures |= {test: why for test, why in earlier.failures.items() if test not in only}
        elif earlier and (earlier.outcome, outcome, timed) == ("failed", "not run", False):
            return
        run = Run(self._command, self._subject, "failed" if failures else outcome, now(), seconds)
        detail = shortened(detail, _LONGEST_TEXT)
        replace(run, detail=detail, failures=failures, timed=timed).save(self.path)

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)


def read_runs(out: Path) -> list[Run]:
    runs = map(Run.load, (out / RUNS_FOLDER).glob("*.json"))
    return sorted(runs, key=lambda run: (run.command, run.subject))


def delete_runs(out: Path, command: str, origin: str = "") -> None:
    for path in (out / RUNS_FOLDER).glob(f"{_prefix(command)}{digest(origin)}-*.json"):
        path.unlink(missing_ok=True)


def withdraw_passes(out: Path, command: str, origin: str, reason: str) -> None:
    """Turns each pass of a kernel that the file `origin` describes into "not run"."""
    for path in (out / RUNS_FOLDER).glob(f"{_prefix(command)}{digest(origin)}-*.json"):
        with suppress(BadRecord):
            if (run := Run.load(path)).outcome == "passed":
                replace(run, outcome="not run", date=now(), seconds=0, detail=reason).save(path)


def record_gates(out: Path, command: str, results: Results) -> None:
    """Saves one run for each subject, since results.json holds only the last session."""
    subjects: dict[str, list[Result]] = {}
    for each in results.results:
        place = f", {each.platform.where}" if each.gpu else ""
        subject = of_implementation(each.subject, results.implementation)
        subjects.setdefault(subject + place, []).append(each)
    for subject, own in subjects.items():
        if (outcome := results.verdict_of(own)) == "not offered":
            continue
        RunFile(out, command, subject, origin=results.implementation).finish(
            outcome,
            sum(each.seconds for each in own),
            Results(results.profile, own).tally,
            failures={each.test: each.reason for each in own if each.outcome == "failed"},
            only={each.test for each in own if each.outcome != "not run"},
        )


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def _prefix(command: str) -> str:
    return f"{'_'.join(command.replace('-', ' ').split())}-"
