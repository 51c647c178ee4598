"""The history, and `sassgate report`'s verdict on it. The timings here are made up."""

import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from reports import history
from reports.perf import Baselines, Timing

HISTORY = Path("sassgate-out/history.jsonl")
WRITER = """
import sys
from pathlib import Path
from reports import history
from tests.conformance.bench.test_tracking import timing
for number in range(int(sys.argv[2])):
    history.append(Path(sys.argv[1]), timing(rounds=3000, seed=number))
    print(flush=True)
"""


def timing(slowdown=1.0, rounds=30, seed=0, **changes):
    ours, theirs = np.random.default_rng(seed).lognormal(0, 0.03, (2, rounds))
    machine = {"name": "one", "driver": "1.0"}
    made = Timing("case", "0" * 64, "cpu", machine, "data", [*slowdown * ours], {"peer": [*theirs]})
    return replace(made, **{"counts": {"cycles": 10}} | changes)


def writer(path, count):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, path, str(count)], stdout=subprocess.PIPE
    )


def test_two_writers_at_once_and_one_killed(sassgate):
    killed, *others = writer(HISTORY, 10**6), writer(HISTORY, 20), writer(HISTORY, 20)
    killed.stdout.readline()
    killed.send_signal(signal.SIGKILL)
    finished = 1 + len(killed.communicate()[0]) + sum(len(each.communicate()[0]) for each in others)
    past = history.read(HISTORY)
    assert len(past.timings) in (finished, finished + 1)
    assert len(past.damaged) <= 1


@pytest.mark.parametrize("cut", [1, 2, 700])
def test_a_line_cut_short_costs_only_itself(tmp_path, cut):
    path = tmp_path / "history.jsonl"
    for seed in range(2):
        history.append(path, timing(seed=seed))
    path.write_bytes(path.read_bytes()[:-cut])
    history.append(path, timing(seed=2))
    past = history.read(path)
    assert past.timings == [timing(seed=seed) for seed in ((0, 1, 2) if cut == 1 else (0, 2))]
    assert past.damaged == ([] if cut == 1 else [2])


def test_a_later_format_is_refused_and_not_passed_over(tmp_path):
    (tmp_path / "history.jsonl").write_text('{"format": 3}\n')
    with pytest.raises(ValueError, match=":1 has format 3"):
        history.read(tmp_path / "history.jsonl")


@pytest.mark.parametrize(
    ("newest", "outcome", "said"),
    [
        (timing(seed=1), "pass", "times the baseline's speed"),
        (timing(2, peers={"peer": [1.5] * 30}), "inconclusive", "as it was when pinned"),
        (timing(1.2, seed=1), "fail", "% slower"),
        (timing(counts={"cycles": 11}), "fail", "cycles rose from 10 to 11"),
        (
            timing(machine={"name": "two", "driver": "1.0"}),
            "inconclusive",
            "the one for one cannot be compared",
        ),
        (timing(machine={"name": "one", "driver": "2.0"}), "inconclusive", "driver was 1.0"),
        (timing(2, inputs="other data"), "inconclusive", "inputs was data"),
    ],
)
def test_against_a_baseline(newest, outcome, said):
    baselines = Baselines()
    baselines.pin(timing())
    verdict = baselines.judge(newest)
    assert (verdict.outcome, said in verdict.reason) == (outcome, True)


def test_report_pins_judges_and_exports(sassgate):
    assert sassgate("report").returncode == 2
    history.append(HISTORY, timing())
    assert sassgate("report").returncode == 3
    assert sassgate("report", "--pin").returncode == 0
    history.append(HISTORY, timing(1.2, seed=1))
    assert sassgate("report").returncode == 1
    assert sassgate("report", "--only-counts").returncode == 0
    (row,) = json.loads(Path("sassgate-out/benchmarks.json").read_text())
    assert (row["name"], row["unit"], row["value"]) == (
        "case",
        "us",
        pytest.approx(1.2e6, rel=0.05),
    )


def test_a_costlier_schedule_fails_on_its_counts(sassgate, plant):
    bench = ("bench", "--device", "emulator", "-k", "emulate scatter", "--rounds", 10, "--no-gate")
    assert (
        sassgate(*bench).returncode == sassgate("report", "--pin", "--only-counts").returncode == 0
    )
    plant("encoder/hazards/latency.py", "BRANCH):\n        return 5", "BRANCH):\n        return 6")
    sassgate(*bench)
    done = sassgate("report", "--only-counts")
    assert (done.returncode, "sm_90 issue cycles rose" in done.stdout) == (1, True)
    assert len(history.read(HISTORY).timings) == 2
