"""Timings, the baselines that are pinned for them, and the verdict."""

import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, NotRequired, Self, TypedDict

from reports.errors import BadRecord
from reports.files import locked
from reports.results import GpuDescription, Machine, Outcome, Reading, worst
from reports.schema import read_as
from reports.statistics import Estimate, estimate
from reports.stored import Stored
from reports.text import DERIVED_CONTROLS, of_implementation

TIMINGS_FILE = "timings.json"
REFERENCE_PEER = "the reference kernel"
TOLERANCE = 0.10
"""A case fails when it is surely more than this much slower than its baseline. It passes when it
seems to be within this, and surely is within twice this."""
_LEAST_CLOCK_SHARE = 0.75
_SIMILAR_PEER_TIME, _LEAST_SIMILAR_ROUNDS = 0.06, 8


def label(case: str, route: str, implementation: str = "") -> str:
    """The key of a verdict. It names the route too, since one case can be timed by both."""
    return of_implementation(case, implementation) + (" as PTX" if route == "ptx" else "")


@dataclass(frozen=True)
class Timing:
    """The seconds that one case and its peers took, round by round.

    `route` is `native` or `ptx` on a GPU, and `cpu` for our own tools. `machine` has a `name` and
    a `driver`, which on a CPU is the versions of Python and NumPy. `inputs` is the recipe of the
    data, and `counts` are figures that no machine can change. The first peer is the one that a
    gate uses. On a GPU, `telemetry` has one reading for each round.

    An outside `implementation` has the reference kernel among its peers, and that kernel's counts
    in `reference_counts`. On a GPU, `controls` says whether its own were `kept` or `derived` anew.
    """

    case: str
    sha256: str
    route: str
    machine: dict[str, Any]
    inputs: str
    seconds: list[float]
    peers: dict[str, list[float]]
    missing_peers: dict[str, str] = field(default_factory=dict)
    telemetry: list[dict[str, Any]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    commit: str | None = None
    date: str = ""
    implementation: str = ""
    reference_counts: dict[str, int] = field(default_factory=dict)
    controls: str = ""

    def validate(self) -> None:
        read_as(GpuDescription if "arch" in self.machine else Machine, self.machine, "machine")
        read_as(list[Reading], self.telemetry, "telemetry")
        series = [self.seconds, *self.peers.values()]
        if not self.peers or any(len(each) != len(self.seconds) for each in series):
            raise BadRecord(f"{self.case!r} lacks a time of its peer for some round")
        if not self.seconds or not all(1e-12 <= time <= 1e12 for each in series for time in each):
            raise BadRecord(f"{self.case!r} has no time, or an impossible one")

    @property
    def peer(self) -> str:
        return next(iter(self.peers))

    @property
    def title(self) -> str:
        return of_implementation(self.case, self.implementation)

    @property
    def key(self) -> str:
        return f"{self.machine['name']} | {self.route} | {self.title}"

    @property
    def label(self) -> str:
        return label(self.case, self.route, self.implementation)

    @property
    def remarks(self) -> list[str]:
        """What to show beside its times."""
        remarks = [f"not compared with {peer}: {why}" for peer, why in self.missing_peers.items()]
        remarks += [
            f"{name}: {self.counts[name]}, where the reference kernel has {count}"
            for name, count in self.reference_counts.items()
            if name in self.counts
        ]
        is_mended = self.implementation and self.controls == "derived"
        return remarks + ([DERIVED_CONTROLS] if is_mended else [])

    @property
    def conditions(self) -> dict[str, str]:
        """What must be the same, besides the key, for two timings to be compared."""
        return {"driver": self.machine["driver"], "inputs": self.inputs, "peer": self.peer}

    def extended(self, more: "Timing") -> "Timing":
        peers = {name: seconds + more.peers[name] for name, seconds in self.peers.items()}
        telemetry = self.telemetry + more.telemetry
        return replace(self, seconds=self.seconds + more.seconds, peers=peers, telemetry=telemetry)

    def ratio(self, peer: str | None = None) -> Estimate:
        """Our speed as a multiple of the peer's."""
        pairs = zip(self.peers[peer or self.peer], self.seconds, strict=True)
        return estimate([theirs / ours for theirs, ours in pairs])

    @property
    def throttling(self) -> str | None:
        clocks = [
            (each.get("sm_clock_mhz"), each.get("max_sm_clock_mhz")) for each in self.telemetry
        ]
        shares = [now / most for now, most in clocks if now is not None and most]
        slow = [share for share in shares if share < _LEAST_CLOCK_SHARE]
        if 4 * len(slow) <= len(shares):
            return None
        reasons = sorted(
            {why for each in self.telemetry for why in each.get("throttle_reasons") or ()}
        )
        return (
            f"the clock fell to {min(slow):.0%} of its maximum in {len(slow)} of {len(shares)} "
            f"rounds ({', '.join(reasons) or 'NVML gave no reason'})"
        )


class Verdict(NamedTuple):
    """What a timing says against its baseline. `measured` means that it was held to none."""

    outcome: Literal["pass", "fail", "inconclusive", "pinned", "measured"]
    reason: str

    @property
    def as_outcome(self) -> Outcome:
        if self.outcome == "fail":
            return "failed"
        return "not run" if self.outcome == "inconclusive" else "passed"


class _Round(NamedTuple):
    ours: float
    theirs: float


class _Baseline(TypedDict):
    ratio: float
    rounds: NotRequired[list[_Round]]


def _relative_speeds(timing: Timing, baseline: dict[str, Any]) -> list[float]:
    """The speed in each round, as a multiple of the baseline's.

    A busy neighbour on a shared CPU slows a case and its peer by different amounts. So there a
    round is compared only with the pinned rounds in which the peer ran about as fast.
    """
    speeds = []
    for ours, theirs in zip(timing.seconds, timing.peers[timing.peer], strict=True):
        ratios = [baseline["ratio"]]
        if timing.route == "cpu":
            ratios = [
                peer / own
                for own, peer in baseline.get("rounds", ())
                if abs(peer / theirs - 1) <= _SIMILAR_PEER_TIME
            ]
            if len(ratios) < _LEAST_SIMILAR_ROUNDS:
                continue
        speeds.append(theirs / ours / statistics.median(ratios))
    return speeds


def _arch_of(count: str) -> str:
    """The architecture that a count is of, as `sm_90 registers` is, if any."""
    return count.partition(" ")[0] if count.startswith("sm_") else ""


@dataclass(frozen=True)
class Baselines(Stored):
    """The speeds and counts that later timings are held to.

    They are pinned on request and not by the last run, so that small losses cannot pile up unseen.
    `pinned` is by machine and case, and `counts` by case alone. An outside implementation's cases
    have its name in theirs.
    """

    KIND: ClassVar[str] = "baselines"
    pinned: dict[str, dict[str, Any]] = field(default_factory=dict)
    counts: dict[str, dict[str, int]] = field(default_factory=dict)

    def validate(self) -> None:
        for key, entry in read_as(dict[str, _Baseline], self.pinned, "pinned").items():
            rounds = entry.get("rounds", [])
            if min(entry["ratio"], *(each for pair in rounds for each in pair), 1) <= 0:
                raise BadRecord(f"the baseline {key!r} has a time or a ratio that is not positive")

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls.load(path) if path.exists() else cls()

    @classmethod
    @contextmanager
    def changing(cls, path: Path) -> Iterator[Self]:
        """Loads the baselines under a lock, and saves any change before releasing it."""
        with locked(path):
            baselines = cls.at(path)
            before = baselines.to_json()
            yield baselines
            if baselines.to_json() != before:
                baselines.save(path)

    def pin(self, timing: Timing, *, only_counts: bool = False) -> Verdict:
        if timing.throttling and not only_counts:
            return Verdict("inconclusive", f"not pinned: {timing.throttling}")
        if timing.counts:
            self.counts[timing.title] = timing.counts
        if not only_counts:
            facts = {"sha256": timing.sha256, "commit": timing.commit, **timing.conditions}
            rounds = list(zip(timing.seconds, timing.peers[timing.peer], strict=True))
            self.pinned[timing.key] = {"ratio": timing.ratio().median, **facts, "rounds": rounds}
        return Verdict("pinned", "it is now the baseline")

    def judge_counts(self, timing: Timing) -> Verdict:
        """Holds the counts to the pinned ones. Each is a cost, so only a rise fails."""
        pinned = self.counts.get(timing.title, {})
        shared = [name for name in timing.counts if name in pinned]
        if risen := [name for name in shared if timing.counts[name] > pinned[name]]:
            changes = (
                f"{name} rose from {pinned[name]} to {timing.counts[name]}" for name in risen
            )
            return Verdict("fail", "; ".join(changes))
        # A baseline stays good when a release adds an architecture.
        new = {*map(_arch_of, timing.counts)} - {"", *map(_arch_of, pinned)}
        if not shared or any(_arch_of(name) not in new for name in timing.counts.keys() - shared):
            return Verdict("inconclusive", "its counts are not pinned; `--pin` pins them")
        unpinned = f"; `--pin` adds those for {', '.join(sorted(new))}" if new else ""
        return Verdict("pass", f"none of its {len(shared)} counts rose{unpinned}")

    def judge(self, timing: Timing) -> Verdict:
        """Holds the counts, and then the speed, to the baseline."""
        return self._verdict_without_speed(timing) or self._judge_speed(timing)

    def is_too_noisy(self, timing: Timing) -> bool:
        """Whether only noise leaves the verdict open, so that more rounds could decide it."""
        if self._verdict_without_speed(timing):
            return False
        return self._judge_speed(timing).outcome == "inconclusive"

    def _verdict_without_speed(self, timing: Timing) -> Verdict | None:
        if (counted := self.judge_counts(timing)).outcome == "fail":
            return counted
        if problem := timing.throttling or self._incomparable(timing):
            return Verdict("inconclusive", problem)
        return None

    def _judge_speed(self, timing: Timing) -> Verdict:
        speed = estimate(_relative_speeds(timing, self.pinned[timing.key]))
        if speed.high == math.inf:
            return Verdict(
                "inconclusive", "too noisy: too few rounds found the machine as it was when pinned"
            )
        reason = f"{speed} times the baseline's speed, measured against {timing.peer}"
        least = 1 / (1 + TOLERANCE)
        if speed.median >= least and speed.low >= 1 / (1 + 2 * TOLERANCE):
            return Verdict("pass", reason)
        if speed.high < least:
            return Verdict("fail", f"{1 / speed.median - 1:.0%} slower: {reason}")
        return Verdict("inconclusive", f"too noisy: {reason}")

    def judge_if_pinned(self, timing: Timing) -> Verdict:
        """Like `judge`, but a missing baseline is fine, as on a GPU that is new to us."""
        if timing.key in self.pinned or timing.throttling:
            return self.judge(timing)
        return Verdict("measured", "no baseline is pinned; `sassgate report --pin` pins this")

    def _incomparable(self, timing: Timing) -> str | None:
        if timing.key not in self.pinned:
            suffix = f" | {timing.route} | {timing.title}"
            others = [key.removesuffix(suffix) for key in self.pinned if key.endswith(suffix)]
            unlike = f", and the one for {others[0]} cannot be compared" if others else ""
            return f"no baseline is pinned for {timing.machine['name']}{unlike}; `--pin` pins one"
        for name, value in timing.conditions.items():
            if (pinned := self.pinned[timing.key].get(name)) != value:
                return f"not compared: the baseline's {name} was {pinned}, and is now {value}"
        return None


@dataclass(frozen=True)
class Timings(Stored):
    """A verdict for every case of one run, and a timing for each that ran and was right."""

    KIND: ClassVar[str] = "timings"
    FORMAT: ClassVar[int] = 2
    timings: list[Timing]
    verdicts: dict[str, Verdict]

    @property
    def outcome(self) -> Outcome:
        return worst(verdict.as_outcome for verdict in self.verdicts.values())

    def headline(self) -> dict[str, Any]:
        ratios = {
            each.title: {peer: each.ratio(peer).median for peer in each.peers}
            for each in self.timings
        }
        return {"ratios": ratios}
