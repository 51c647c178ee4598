"""Timings for the `customSmallerIsBetter` tool of github-action-benchmark, which draws charts."""

import json
from collections.abc import Iterable
from typing import Any

from reports.perf import Timing
from reports.results import describe_machine
from reports.statistics import estimate


def render(timings: Iterable[Timing]) -> str:
    return json.dumps([_row(timing) for timing in timings], indent=1)


def _row(timing: Timing) -> dict[str, Any]:
    median, low, high = estimate([1e6 * each for each in timing.seconds])
    machine = describe_machine(timing.machine)
    return {
        "name": timing.label,
        "unit": "us",
        "value": median,
        "range": f"± {max(high - median, median - low):.3g}",
        "extra": f"{machine}; {timing.ratio()} times the speed of {timing.peer}",
    }
