"""Speed, as a ratio to a peer in the same run, held to a baseline pinned for this GPU model."""

import pytest

from conformance.bench.gpu import CASES, ROUNDS, Measurement
from conformance.bench.recording import record
from conformance.suite.parameters import for_each
from reports.history import HISTORY_FILE
from reports.perf import Baselines

pytestmark = [pytest.mark.gpu, pytest.mark.perf, pytest.mark.gate("perf")]


class DeviceClock:
    """Advances only by the kernel's device time, so that is what pytest-benchmark reports."""

    seconds = 0.0

    @classmethod
    def now(cls):
        return cls.seconds


@pytest.mark.benchmark(timer=DeviceClock.now)
@for_each("case", CASES, lambda case: CASES[case].subject)
def test_speed_against_the_baseline(case, implementation, benchmark, evidence, pytestconfig):
    if benchmark.disabled:
        pytest.skip("pytest-benchmark is off, as it is under xdist; run `pytest -m perf` serially")
    baselines = Baselines.at(
        pytestconfig.invocation_params.dir / pytestconfig.getoption("sassgate_baselines")
    )
    measurement = Measurement.of(implementation, case)

    def one_round():
        DeviceClock.seconds += measurement.round()

    benchmark.pedantic(one_round, rounds=ROUNDS)
    out = pytestconfig.invocation_params.dir / pytestconfig.getoption("sassgate_out")
    timing = record(measurement.finish(), out / HISTORY_FILE)
    benchmark.extra_info.update({peer: timing.ratio(peer).median for peer in timing.peers})
    evidence.notes += [
        f"{case} ran at {timing.ratio(peer)} times the speed of {peer}" for peer in timing.peers
    ]

    outcome, reason = baselines.judge(timing)
    if outcome == "inconclusive":
        pytest.skip(f"inconclusive: {reason}")
    assert outcome == "pass", reason
