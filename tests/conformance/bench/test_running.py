"""When a case gets more rounds. The timings here are made up."""

from pathlib import Path

import pytest

from conformance.bench.running import BenchOptions, time_case
from reports.perf import Baselines
from tests.conformance.bench.test_tracking import timing

STEADY, SLOW = timing(seed=1), timing(1.3, seed=1)
NOISY = timing(2, peers={"peer": [1.5] * 30})
UNLIKE = timing(2, peers={"peer": [1.5] * 30}, inputs="other data")


@pytest.mark.parametrize(
    ("options", "results", "rounds"),
    [
        ({}, [STEADY], 30),
        ({}, [SLOW], 30),
        ({}, [UNLIKE], 30),
        ({}, [NOISY, STEADY], 60),
        ({}, [NOISY] * 4, 120),
        ({"pin": True}, [STEADY] * 4, 120),
        ({"gate": False}, [NOISY], 30),
        ({"device": "gpu"}, [NOISY], 30),
    ],
)
def test_only_noise_or_pinning_on_a_cpu_adds_rounds(options, results, rounds):
    pinned, results = Baselines(), iter(results)
    pinned.pin(timing())
    options = BenchOptions(baselines=Path(), **{"device": "emulator"} | options)
    assert len(time_case(lambda _: next(results), options, pinned).seconds) == rounds
