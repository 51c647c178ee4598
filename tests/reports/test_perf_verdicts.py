"""The statistics behind a perf verdict."""

import numpy as np
import pytest

from reports.perf import Baselines, Timing
from reports.statistics import estimate


def timing(seconds, name="one model"):
    gpu = {"name": name, "driver": "13.0"}
    return Timing(
        "case", "0" * 64, "native", gpu, "data", list(seconds), {"peer": [1.0] * len(seconds)}
    )


def test_the_interval_holds_the_median_as_often_as_it_says():
    rng = np.random.default_rng(0)
    intervals = [estimate(rng.lognormal(0, 1, 30).tolist()) for _ in range(2000)]
    assert 0.99 <= np.mean([each.low <= 1 <= each.high for each in intervals]) < 1


@pytest.mark.parametrize(
    ("measured", "outcome"),
    [
        (timing([1.05] * 30), "pass"),
        (timing([1.2] * 30), "fail"),
        (timing([0.8, 1.4] * 15), "inconclusive"),
        (timing([0.5] * 7), "inconclusive"),
        (timing([]), "inconclusive"),
        (timing([0.5] * 30, "another model"), "inconclusive"),
    ],
)
def test_a_verdict(measured, outcome, tmp_path):
    baselines = Baselines()
    baselines.pin(timing([1.0] * 30))
    baselines.save(tmp_path / "baselines.json")
    assert Baselines.load(tmp_path / "baselines.json").judge(measured).outcome == outcome


@pytest.mark.parametrize(
    ("counts", "outcome"),
    [
        ({"sm_80 registers": 99}, "pass"),
        ({"sm_80 registers": 8, "sm_86 registers": 9}, "fail"),
        ({"sm_86 cycles": 1}, "inconclusive"),
        ({"passes": 1}, "inconclusive"),
    ],
)
def test_pinned_counts_stay_good_when_an_architecture_is_added(counts, outcome):
    pinned = {"sectors": 4, "sm_86 registers": 8}
    timing = Timing("case", "", "cpu", {}, "", [1], {"peer": [1]}, counts=pinned | counts)
    verdict = Baselines(counts={"case": pinned}).judge_counts(timing)
    assert (verdict.outcome, "sm_80" in verdict.reason) == (outcome, outcome == "pass")
