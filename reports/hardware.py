"""Everything that one visit to a GPU showed."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from reports.results import Outcome, Result
from reports.stored import Stored


@dataclass(frozen=True)
class ProbeResult:
    """Whether an assumption about the hardware held."""

    assumption: str
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class HardwareRecord(Stored):
    KIND: ClassVar[str] = "hardware record"

    date: str
    gpu: dict[str, Any]
    probes: list[ProbeResult]
    gates: list[Result]
    timings: dict[str, Any] | None

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        probes = [ProbeResult(**each) for each in fields["probes"]]
        gates = [Result(**each) for each in fields["gates"]]
        return cls(fields["date"], fields["gpu"], probes, gates, fields["timings"])
