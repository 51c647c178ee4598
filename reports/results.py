"""What a run of the suite found, and its file format."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, NotRequired, TypedDict, get_args

from reports.errors import BadRecord
from reports.schema import read_as
from reports.stored import Stored
from reports.text import DERIVED_CONTROLS

RESULTS_FILE = "results.json"
Outcome = Literal["passed", "failed", "not run"]
GateOutcome = Literal["failed", "not run", "known failure", "not frozen", "passed", "not offered"]
"""In the order in which one stands for the others. Only the first two fail a run."""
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


def listing_text(listing: Iterable[Line], pointer: str = ">") -> str:
    """The windows as lines of SASS, with `pointer` before each instruction that is blamed."""
    lines: list[str] = []
    following = None
    for line in listing:
        lines += ["  ..."] if following not in (None, line["index"]) else []
        following = line["index"] + 1
        code = f"/*{16 * line['index']:04x}*/ {line['control']} {line['text']} ;"
        lines.append(f"{pointer} {code}  // {line['remark']}" if line["mark"] else f"  {code}")
    return "\n".join(lines)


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
    outcome: GateOutcome
    seconds: float = 0.0
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    error_over_bound: float | None = None
    route: str = ""
    """Empty unless it ran on a GPU, by the `native` route (machine code) or as `ptx`."""
    gpu: dict[str, Any] | None = None
    """Who the GPU is, and under `telemetry` what NVML said of it after the test."""
    arch: str = ""
    started: float = 0.0
    """In seconds since the epoch."""
    digests: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each kernel that it built, by name."""
    failure: FailureDetails | None = None
    function: str = ""
    """The function of the implementation whose answers `built` and `refused` count."""
    built: int = 0
    refused: int = 0
    controls: str = ""
    """On a GPU, whether the kernels' own controls were `kept`, or any were `derived` anew."""
    bad_input: bool = False
    """Whether it failed because the implementation returned something that is no answer."""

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


CUT_OFF = Result("the rest", "session", "all", "not run", reason="pytest did not run to its end")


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


def leading_outcome(results: Iterable[Result]) -> GateOutcome:
    """The outcome that stands for them all in a table."""
    order: tuple[GateOutcome, ...] = get_args(GateOutcome)
    return min((result.outcome for result in results), key=order.index, default="not run")


def verdict(results: Iterable[Result]) -> Outcome:
    """What they come to. If nothing was offered, nothing was shown, and that is no pass."""
    match leading_outcome(results):
        case "failed":
            return "failed"
        case "not run" | "not offered":
            return "not run"
    return "passed"


@dataclass(frozen=True)
class Results(Stored):
    """`implementation` is empty for the reference kernels. `warnings` are on known failures."""

    KIND: ClassVar[str] = "results"
    FORMAT: ClassVar[int] = 2

    profile: str
    results: list[Result]
    implementation: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Outcome:
        return worst([verdict(self.results), "not run" if self.unbuilt else "passed"])

    @property
    def unbuilt(self) -> list[str]:
        """The functions that refused all that they were asked."""
        declined = {each.function for each in self.having("not offered") if each.refused}
        return sorted(declined - {each.function for each in self.results if each.built})

    @property
    def remarks(self) -> list[str]:
        """What a reader must know of the run as a whole."""
        remarks = [f"warning: {each}" for each in self.warnings]
        remarks += [f"NOT RUN: {each} refused every case" for each in self.unbuilt]
        if leading_outcome(self.results) == "not offered" and not self.unbuilt:
            remarks.append("NOT RUN: it offers nothing that these gates judge")
        if derived := sum(each.controls == "derived" for each in self.results):
            remarks.append(f"in {derived} gates {DERIVED_CONTROLS}")
        return remarks

    @property
    def gpus(self) -> list[str]:
        return sorted({describe_machine(result.gpu) for result in self.results if result.gpu})

    def by_subject(self) -> dict[str, list[Result]]:
        subjects = sorted({result.subject for result in self.results})
        return {name: [each for each in self.results if each.subject == name] for name in subjects}

    @property
    def tally(self) -> str:
        counts = Counter(result.outcome for result in self.results)
        excused = (each for each in get_args(GateOutcome) if each not in EXIT_STATUS)
        shown = [*EXIT_STATUS, *(each for each in excused if counts[each])]
        return ", ".join(f"{counts[outcome]} {outcome}" for outcome in shown)

    def having(self, outcome: GateOutcome) -> list[Result]:
        return [result for result in self.results if result.outcome == outcome]

    def undecided(self) -> dict[tuple[GateOutcome, str], list[Result]]:
        """The tests that neither passed nor failed, by outcome and the reason for it."""
        reasons: dict[tuple[GateOutcome, str], list[Result]] = {}
        for result in self.results:
            if result.outcome not in ("passed", "failed"):
                reasons.setdefault((result.outcome, result.reason), []).append(result)
        return dict(sorted(reasons.items(), key=lambda each: each[0][0] != "not run"))

    def verdict_of(self, own: list[Result]) -> Outcome | Literal["not offered"]:
        """The verdict on some of the results, such as those of one subject."""
        if {*self.unbuilt} & {each.function for each in own if each.refused}:
            return worst([verdict(own), "not run"])
        return "not offered" if leading_outcome(own) == "not offered" else verdict(own)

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
        verdicts = {subject: self.verdict_of(own) for subject, own in self.by_subject().items()}
        return {"verdict": self.verdict, "verdicts": verdicts}
