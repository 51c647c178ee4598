"""The plugin around a user's own ops: their place in the report, and their baselines."""

from pathlib import Path

import pytest

from reports import history
from reports.runs import read_runs
from tests.conformance.gpu.test_gpu_device import python
from tests.support.nvcc import cubin_of

TESTS = """
import os, numpy as np, pytest
from conformance import WrongAnswer, empty, launch, verify_op
INPUTS = {"x": "float32[n]"}

def copy(x):
    for _ in range(int(os.environ["COPIES"])):
        launch("k.cubin", "shift", grid=1, block=len(x), args=[y := empty(len(x)), x])
        x = y
    return y

def test_cost(track_op):
    track_op(copy, lambda x: x, INPUTS, {"n": 64})

def test_right():
    verify_op(copy, lambda x: x * (os.environ["COPIES"] == "2"), INPUTS, {"n": 8}, examples=2)

def test_expected_to_fail():
    with pytest.raises(WrongAnswer):
        verify_op(copy, lambda x: -x, INPUTS, {"n": 8})

def test_host_only():
    verify_op(lambda x: x, lambda x: x, INPUTS, {"n": 8})
"""


@pytest.fixture
def run_tests(sassgate, monkeypatch):
    Path("k.cubin").write_bytes(cubin_of("arguments.cu"))
    Path("test_op.py").write_text(TESTS)

    def run(copies, *options):
        monkeypatch.setenv("COPIES", str(copies))
        return python("-m", "pytest", "-p", "conformance.plugin", "-q", "-rs", *options).stdout

    return run


def outcomes():
    return {each.title: each.outcome for each in read_runs(Path("sassgate-out"))}


def test_on_the_emulator(run_tests, sassgate):
    said = run_tests(2)
    assert "3 passed, 1 skipped" in said
    assert "`sassgate report --pin` pins them" in said
    assert "test_op.py::test_host_only: the op launched no kernel" in said
    assert sassgate("report", "--pin").returncode == 0
    assert "value = in[threadIdx.x]" in Path("sassgate-out/report.html").read_text()
    (timing,) = history.read(Path("sassgate-out/history.jsonl")).timings
    assert (timing.case, timing.counts["launches"]) == ("copy at n=64", 2)

    assert "launches rose from 2 to 3" in run_tests(3)
    assert outcomes() == {
        "bench copy at n=64": "failed",
        "verify_op test_op.py::test_right": "failed",
        "verify_op test_op.py::test_host_only": "passed",
    }
    assert not [*Path("sassgate-out/coverage").iterdir()]


def test_on_a_gpu(run_tests, sassgate, stand_in):
    stand_in(gpus=["sm_86"])
    assert "no baseline is pinned" in run_tests(2, "-m", "gpu")
    (timing,) = history.read(Path("sassgate-out/history.jsonl")).timings
    assert (timing.route, timing.peer, len(timing.seconds)) == ("native", "a device copy", 30)
    assert timing.telemetry[0]["sm_clock_mhz"]
    sassgate("report", "--pin")
    assert "50% slower" in run_tests(3, "-m", "gpu")
