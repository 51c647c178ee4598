"""A median with an interval that assumes nothing about the distribution, and times in words."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

_MISS = 0.01


class Estimate(NamedTuple):
    """The true median lies from `low` to `high` with 99% confidence, given independent samples."""

    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3g} ({self.low:.3g} to {self.high:.3g})"


def estimate(samples: Sequence[float]) -> Estimate:
    """From the order statistics. With fewer than eight samples nothing bounds the median."""
    ordered, count = sorted(samples), len(samples)
    outside, tail = 0, 0.0
    while (tail := tail + math.comb(count, outside) / 2**count) <= _MISS / 2:
        outside += 1
    if not outside:
        return Estimate(statistics.median(ordered) if ordered else math.nan, 0, math.inf)
    return Estimate(statistics.median(ordered), ordered[outside - 1], ordered[-outside])


def duration(seconds: float) -> str:
    """As people write it: 12.6 ms."""
    if seconds >= 120:
        return "{} min {} s".format(*divmod(round(seconds), 60))
    rounded = float(f"{seconds:.3g}")
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((each for each in units if rounded >= each[1] or not rounded), ("ns", 1e-9))
    return f"{rounded / size:.3g} {unit}"


def timing_words(samples: Sequence[float]) -> str:
    median, low, high = estimate(samples)
    return duration(median) + (f" ({duration(low)} to {duration(high)})" if low else "")
