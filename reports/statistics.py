"""A median with an interval that assumes nothing about the distribution."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

_SIGNIFICANCE = 0.01


class Estimate(NamedTuple):
    """The true median lies from `low` to `high` with 99% confidence, given independent samples."""

    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3g} ({self.low:.3g} to {self.high:.3g})"


def estimate(samples: Sequence[float]) -> Estimate:
    """The median and its interval, from order statistics. Under eight samples, it is unbounded."""
    ordered, count = sorted(samples), len(samples)
    outside, tail = 0, 0.0
    while (tail := tail + math.comb(count, outside) / 2**count) <= _SIGNIFICANCE / 2:
        outside += 1
    if not outside:
        return Estimate(statistics.median(ordered) if ordered else math.nan, 0, math.inf)
    return Estimate(statistics.median(ordered), ordered[outside - 1], ordered[-outside])
