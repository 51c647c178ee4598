"""Timings from a GPU, the baselines that are pinned for them, and the verdict."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from reports.statistics import Estimate, estimate
from reports.stored import Stored

TIMINGS_FILE = "timings.json"
TOLERANCE = 0.10
"""How far below its baseline a ratio may fall."""
_LEAST_CLOCK_SHARE = 0.75


@dataclass(frozen=True)
class Timing:
    """Device seconds of a kernel and of its peers, round by round, each launch with a cold L2.

    The first peer is the one that the gate uses. `telemetry` has one reading for each round.
    """

    case: str
    sha256: str
    route: str
    gpu: dict[str, Any]
    seconds: list[float]
    peers: dict[str, list[float]]
    missing_peers: dict[str, str] = field(default_factory=dict)
    telemetry: list[dict[str, Any]] = field(default_factory=list)

    @property
    def peer(self) -> str:
        return next(iter(self.peers))

    @property
    def key(self) -> str:
        """What must be alike for two ratios to be compared."""
        return f"{self.gpu['name']} | {self.route} | {self.case} | {self.peer}"

    def ratio(self, peer: str | None = None) -> Estimate:
        """Our speed as a multiple of the peer's."""
        pairs = zip(self.peers[peer or self.peer], self.seconds, strict=True)
        return estimate([theirs / ours for theirs, ours in pairs])

    @property
    def throttling(self) -> str | None:
        clocks = [(each["sm_clock_mhz"], each["max_sm_clock_mhz"]) for each in self.telemetry]
        shares = [now / most for now, most in clocks if now is not None and most]
        slow = [share for share in shares if share < _LEAST_CLOCK_SHARE]
        if 4 * len(slow) <= len(shares):
            return None
        reasons = sorted({why for each in self.telemetry for why in each["throttle_reasons"] or ()})
        return (
            f"the clock fell to {min(slow):.0%} of its maximum in {len(slow)} of {len(shares)} "
            f"rounds ({', '.join(reasons) or 'NVML gave no reason'})"
        )


class Verdict(NamedTuple):
    outcome: Literal["pass", "fail", "inconclusive", "pinned"]
    reason: str


@dataclass(frozen=True)
class Baselines(Stored):
    """Pinned by hand and not by the last run, so that small losses cannot pile up unseen."""

    KIND: ClassVar[str] = "baselines"
    pinned: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(
            {
                key: entry | {"ratio": float(entry["ratio"])}
                for key, entry in fields["pinned"].items()
            }
        )

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls.load(path) if path.exists() else cls()

    def pin(self, timing: Timing) -> None:
        facts = {"sha256": timing.sha256, "driver": timing.gpu["driver"]}
        self.pinned[timing.key] = {"ratio": timing.ratio().median, **facts}

    def judge(self, timing: Timing) -> Verdict:
        if timing.throttling:
            return Verdict("inconclusive", timing.throttling)
        if timing.key not in self.pinned:
            reason = (
                f"no baseline is pinned for {timing.gpu['name']}; `sassgate bench --pin` pins one"
            )
            return Verdict("inconclusive", reason)
        ratio, pinned = timing.ratio(), self.pinned[timing.key]["ratio"]
        least = pinned * (1 - TOLERANCE)
        reason = f"{ratio} times the speed of {timing.peer}, where the baseline is {pinned:.3g}"
        if ratio.low >= least:
            return Verdict("pass", reason)
        return (
            Verdict("fail", reason)
            if ratio.high < least
            else Verdict("inconclusive", f"too noisy: {reason}")
        )


@dataclass(frozen=True)
class Timings(Stored):
    """Every case has a verdict. One that was wrong, or could not run, has no timing."""

    KIND: ClassVar[str] = "timings"
    timings: list[Timing]
    verdicts: dict[str, Verdict]

    def headline(self) -> dict[str, Any]:
        ratios = {
            each.case: {peer: each.ratio(peer).median for peer in each.peers}
            for each in self.timings
        }
        return {"ratios": ratios}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        verdicts = {case: Verdict(*verdict) for case, verdict in fields["verdicts"].items()}
        return cls([Timing(**each) for each in fields["timings"]], verdicts)
