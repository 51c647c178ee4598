"""What a run of the suite found, and its file format."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, NotRequired, TypedDict

from reports.errors import BadRecord
from reports.schema import read_as
from reports.stored import Stored

RESULTS_FILE = "results.json"
Outcome = Literal["passed", "failed", "not run"]
EXIT_STATUS: dict[Outcome, int] = {"passed": 0, "failed": 1, "not run": 3}
GATE_ORDER = ("encoding", "admission", "structure", "digest", "hazards", "bounds", "numerics")
"""These gates come first in a table, and any others follow by name."""


class Line(TypedDict):
    """An instruction. `mark` is `fault` or `related` if it is blamed, and `remark` says why."""

    index: int
    control: str
    text: str
    mark: str
    remark: str


class WrongMap(TypedDict):
    """Where a buffer's wrong elements are, as a small picture in text.

    Each character of `cells` covers `cell` rows by columns of the buffer. It is `#` if all of them
    are wrong, `+` if some are, and `.` if none is.
    """

    buffer: str
    shape: list[int]
    count: int
    cell: list[int]
    cells: list[str]


class Input(TypedDict):
    name: str
    type: str
    values: str


class FailureDetails(TypedDict):
    """What a failing test ran, cut to a bounded size. `listing` is windows on the blamed lines."""

    kernel: str
    launch: str
    inputs: list[Input]
    listing: list[Line]
    wrong: WrongMap | None


class Reading(TypedDict, total=False):
    """What the views use of one reading of NVML."""

    sm_clock_mhz: float | None
    max_sm_clock_mhz: float | None
    power_watts: float | None
    temperature_celsius: float | None
    throttle_reasons: list[str] | None


class Machine(TypedDict):
    name: str
    driver: str


class GpuDescription(Machine):
    arch: str
    stand_in: bool
    telemetry: NotRequired[Reading]


class Platform(NamedTuple):
    """The architecture that a test was about, and the GPU that ran it. `machine` is "" for none."""

    machine: str
    arch: str
    route: str

    def __str__(self) -> str:
        return f"{self.arch}, {self.where}" if self.arch else self.where

    @property
    def where(self) -> str:
        if not self.machine:
            return "no GPU"
        return f"{'as PTX' if self.route == 'ptx' else self.route} on {self.machine}"


@dataclass(frozen=True)
class Result:
    """One test, which counts toward one gate of one subject."""

    test: str
    subject: str
    gate: str
    outcome: Outcome
    seconds: float = 0.0
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    error_over_bound: float | None = None
    route: str = ""
    """Empty unless it ran on a GPU, by the `native` route (our bytes) or as `ptx`."""
    gpu: dict[str, Any] | None = None
    """Who the GPU is, and under `telemetry` what NVML said of it after the test."""
    arch: str = ""
    started: float = 0.0
    """In seconds since the epoch."""
    digests: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each kernel that it built, by name."""
    failure: FailureDetails | None = None

    def validate(self) -> None:
        if self.gpu is not None:
            read_as(GpuDescription, self.gpu, "gpu")
        wrong = self.failure["wrong"] if self.failure else None
        if wrong and not (wrong["cells"] and all(wrong["cells"])):
            raise BadRecord("a map of wrong elements has no cells")

    @property
    def platform(self) -> Platform:
        if not self.gpu:
            return Platform("", self.arch, "")
        machine = "a stand-in, NOT a GPU" if self.gpu["stand_in"] else self.gpu["name"]
        return Platform(machine, self.arch or self.gpu["arch"], self.route)

    @property
    def column(self) -> str:
        """The gate with its route, so that a pass as PTX is not taken for a native one."""
        return f"{self.gate}:{self.route}" if self.route else self.gate


def describe_machine(machine: dict[str, Any]) -> str:
    if "arch" not in machine:
        return f"{machine['name']} ({machine['driver']})"
    if machine["stand_in"]:
        return f"a stand-in for {machine['arch']}, NOT a GPU"
    return f"{machine['name']} ({machine['arch']}, CUDA {machine['driver']})"


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """The outcome of the whole. It is a pass only if there are parts, and all of them passed."""
    present = {*outcomes}
    if "failed" in present:
        return "failed"
    return "passed" if present == {"passed"} else "not run"


def verdict(results: Iterable[Result]) -> Outcome:
    return worst(result.outcome for result in results)


@dataclass(frozen=True)
class Results(Stored):
    KIND: ClassVar[str] = "results"

    profile: str
    results: list[Result]

    @property
    def verdict(self) -> Outcome:
        return verdict(self.results)

    @property
    def gpus(self) -> list[str]:
        return sorted({describe_machine(result.gpu) for result in self.results if result.gpu})

    def by_subject(self) -> dict[str, list[Result]]:
        subjects = sorted({result.subject for result in self.results})
        return {name: [each for each in self.results if each.subject == name] for name in subjects}

    @property
    def tally(self) -> str:
        counts = Counter(result.outcome for result in self.results)
        return ", ".join(f"{counts[outcome]} {outcome}" for outcome in EXIT_STATUS)

    def having(self, outcome: Outcome) -> list[Result]:
        return [result for result in self.results if result.outcome == outcome]

    def unrun_by_reason(self) -> dict[str, list[Result]]:
        reasons: dict[str, list[Result]] = {}
        for result in self.having("not run"):
            reasons.setdefault(result.reason, []).append(result)
        return reasons

    def grid(self) -> dict[Platform, dict[str, dict[str, list[Result]]]]:
        """The results by platform, gate and subject: those with no GPU first, oldest arch first."""

        def order(result: Result) -> tuple[object, ...]:
            machine, arch, route = result.platform
            rank = (*GATE_ORDER, result.gate).index(result.gate)
            return machine, len(arch), arch, route, rank, result.gate, result.subject

        grid: dict[Platform, dict[str, dict[str, list[Result]]]] = {}
        for result in sorted(self.results, key=order):
            subjects = grid.setdefault(result.platform, {}).setdefault(result.gate, {})
            subjects.setdefault(result.subject, []).append(result)
        return grid

    def worst_errors(self) -> dict[tuple[str, Platform], float]:
        """The largest error as a share of its bound, by subject and platform.

        A wrong answer counts as infinite, since its test measured only the runs that were right.
        """
        largest: dict[tuple[str, Platform], float] = {}
        for result in self.results:
            key = result.subject, result.platform
            if result.failure and result.failure["wrong"]:
                largest[key] = math.inf
            elif result.outcome == "passed" and result.error_over_bound is not None:
                largest[key] = max(result.error_over_bound, largest.get(key, 0))
        return dict(sorted(largest.items()))

    def headline(self) -> dict[str, Any]:
        verdicts = {subject: verdict(results) for subject, results in self.by_subject().items()}
        return {"verdict": self.verdict, "verdicts": verdicts}
