"""Everything that one `sassgate hardware` found on a GPU, in one file."""

import json
import re
from base64 import b64decode
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from reports.comparisons import KernelComparison
from reports.errors import BadRecord
from reports.perf import Timings, Verdict
from reports.results import (
    GateOutcome,
    GpuDescription,
    Outcome,
    Result,
    Results,
    describe_machine,
    worst,
)
from reports.runs import Run
from reports.schema import read_as
from reports.stored import Stored
from reports.text import of_implementation, shortened

# Together these leave 2 of 16 MiB for the probes, the timings and the comparisons' verdicts.
_GATES_BYTES, FAILURES_BYTES, LAUNCHES_BYTES = 4 * 2**20, 4 * 2**20, 6 * 2**20


@dataclass(frozen=True)
class ProbeResult:
    """Whether an assumption about the hardware held."""

    assumption: str
    outcome: Outcome
    detail: str = ""


T = TypeVar("T", ProbeResult, KernelComparison, Result, Verdict)


@dataclass(frozen=True)
class HardwareRecord(Stored):
    """The probes, comparisons, gates and timings of one run on a GPU.

    From the start it lists all that is to be done as not run, so it is true whenever it is cut
    off. `failures` holds saved failures by file name, in Base64, and `select` is the run's -k.
    `cubins` holds the packed code of the `comparisons`.
    """

    KIND: ClassVar[str] = "hardware record"
    FORMAT: ClassVar[int] = 5

    date: str
    gpu: dict[str, Any]
    probes: list[ProbeResult]
    gates: list[Result]
    timings: dict[str, Any] | None
    failures: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    select: str = ""
    implementation: str = ""
    warnings: list[str] = field(default_factory=list)
    comparisons: list[KernelComparison] = field(default_factory=list)
    cubins: dict[str, str] = field(default_factory=dict)

    def validate(self) -> None:
        read_as(GpuDescription, self.gpu, "gpu")
        if self.timings is not None:
            read_as(Timings, self.timings, "timings")
        for name, contents in self.failures.items():
            if not re.fullmatch(r"[\w-]+\.npz", name):
                raise BadRecord(f"{name!r} is not the name of a saved failure")
            b64decode(contents, validate=True)
        for each in self.comparisons:
            if each.launches and each.code not in self.cubins:
                raise BadRecord(f"it lacks the cubin of {each.title[:80]!r}")

    @property
    def speed(self) -> Timings:
        timings: Timings = read_as(Timings, self.timings) if self.timings else Timings([], {})
        return timings

    @property
    def results(self) -> Results:
        """The gates, with the probes and the comparisons counted among them."""
        place: dict[str, Any] = {"route": "native", "gpu": self.gpu}
        probes = [
            Result(each.assumption, "hardware", "probes", each.outcome, 0, each.detail, **place)
            for each in self.probes
        ]
        compared = [
            Result(
                each.title,
                each.subject,
                "agreement",
                each.outcome,
                0,
                each.detail,
                each.notes,
                **place,
            )
            for each in self.comparisons
        ]
        return replace(self.gate_results, results=[*probes, *compared, *self.gates])

    @property
    def gate_results(self) -> Results:
        return Results("quick", self.gates, self.implementation, self.warnings)

    @property
    def verdict(self) -> Outcome:
        speed, outcomes = self.speed, [self.results.verdict]
        outcomes += [speed.outcome] if speed.verdicts else []
        # The probes say nothing of an implementation that offers none of the gates.
        outcomes += [self.gate_results.verdict] if self.gates else []
        return worst(outcomes)

    @property
    def run(self) -> Run:
        whose = of_implementation("", self.implementation)
        subject = f"{whose} on {describe_machine(self.gpu)}".strip()
        return Run("hardware", subject, self.verdict, self.date, self.seconds, self.tally)

    @property
    def tally(self) -> str:
        speed = self.speed
        timed = f"{len(speed.timings)} of {len(speed.verdicts)} cases timed"
        return f"probes and gates: {self.results.tally}; {timed}"

    def headline(self) -> dict[str, Any]:
        return {"verdict": self.verdict}

    def to_json(self) -> str:
        """JSON with no indentation, which is ten times as fast. It is written after every gate."""
        head = {"kind": self.KIND, "format": self.FORMAT} | self.headline()
        return json.dumps(head | vars(self), default=vars)


def truncated(result: Result, gates: int) -> Result:
    """The result, cut to its share of a record that is to hold that many gates."""
    room = _GATES_BYTES // gates
    # As JSON, a character can take 12 bytes.
    short = replace(result, reason=shortened(result.reason, room // 24), notes=result.notes[:2])
    fitting = (each for each in (result, short) if len(json.dumps(vars(each))) <= room)
    return next(fitting, replace(short, failure=None, notes=[]))


def newest_records(out: Path) -> list[HardwareRecord]:
    """The newest record of each implementation on each model of GPU, and on each stand-in."""
    paths = sorted([*out.glob("hardware-*.json"), *out.glob("stand-in-*.json")])
    newest: dict[tuple[str, bool, str], HardwareRecord] = {}
    for record in sorted(map(HardwareRecord.load, paths), key=lambda record: record.date):
        gpu = record.gpu["name"], record.gpu["stand_in"], record.implementation
        newest[gpu] = _merged_records(newest[gpu], record) if gpu in newest else record
    return [*newest.values()]


def _merged_records(old: HardwareRecord, new: HardwareRecord) -> HardwareRecord:
    """Merges two records. A failure stays until it is tried again, and so does all outside -k."""

    def merged(before: dict[str, T], after: dict[str, T]) -> dict[str, T]:
        standing = {
            name: each
            for name, each in before.items()
            if name in after and (_outcome(each), _outcome(after[name])) == ("failed", "not run")
        }
        return (before if new.select else {}) | after | standing

    probes = merged(*({each.assumption: each for each in own.probes} for own in (old, new)))
    gates = merged(*({each.test: each for each in own.gates} for own in (old, new)))
    compared = merged(*({each.title: each for each in own.comparisons} for own in (old, new)))
    verdicts = merged(old.speed.verdicts, new.speed.verdicts)
    kept = [
        each for each in old.speed.timings if new.select and each.label not in new.speed.verdicts
    ]
    return replace(
        new,
        probes=[*probes.values()],
        gates=[*gates.values()],
        timings=json.loads(Timings([*kept, *new.speed.timings], verdicts).to_json()),
        failures=old.failures | new.failures,
        comparisons=[*compared.values()],
        cubins=old.cubins | new.cubins,
    )


def _outcome(each: ProbeResult | KernelComparison | Result | Verdict) -> GateOutcome:
    return each.as_outcome if isinstance(each, Verdict) else each.outcome
