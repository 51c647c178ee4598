"""Warnings, `--strict`, `--all` and a kernel's own output, as the commands show them."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.nvcc import cubin_of

# Right only while the lanes of a warp run together.
SOFTMAX = """
__global__ void softmax(const float *scores, float *output, int width) {
  __shared__ float row[32];
  row[threadIdx.x] = threadIdx.x < width ? scores[threadIdx.x] : -INFINITY;
  float maximum = -INFINITY, sum = 0;
  for (int i = 0; i < width; i++) maximum = fmaxf(maximum, row[i]);
  for (int i = 0; i < width; i++) sum += expf(row[i] - maximum);
  if (threadIdx.x < width) output[threadIdx.x] = expf(row[threadIdx.x] - maximum) / sum;
}
"""
PLAN = """
format = 1
contract = "softmax"
code = "softmax.cu"
grid = 1
block = 32
args = ["scores", "output", "width"]
problem = { rows = 1, width = 4 }
"""


@pytest.fixture
def run(sassgate):
    Path("k.cubin").write_bytes(cubin_of("reported.cu"))
    np.save("in.npy", np.arange(128, dtype=np.int32))
    launch = "run", "k.cubin", "in.npy", "i32[192]", "--grid", 1, "--block", 64
    return lambda kernel, *options: sassgate(*launch, "--kernel", kernel, *options)


def test_run_prints_a_warning_and_fails_when_strict(run):
    done = run("no_syncwarp<1>")
    assert (done.returncode, done.stdout[:19]) == (0, "warning: syncwarp: ")
    done = run("no_syncwarp<1>", "--strict", "--json")
    assert (done.returncode, json.loads(done.stdout)["fault"]) == (1, "syncwarp")


def test_run_lists_all_faults_and_prints_what_the_kernel_did(run):
    done = run("many_faults", "--all")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "4 faults")
    done = run("prints")
    assert (done.returncode, done.stdout[:12]) == (1, "lane 0: even")


def test_verify_prints_each_warning_once_and_a_strict_failure_replays(sassgate):
    Path("softmax.cu").write_text(SOFTMAX)
    Path("softmax.toml").write_text(PLAN)
    done = sassgate("verify", "softmax.toml", "--examples", 3)
    assert (done.returncode, done.stdout.count("warning: syncwarp")) == (0, 2)  # One for a loop.
    Path("softmax.toml").write_text(f"{PLAN}strict = true")
    done = sassgate("verify", "softmax.toml", "--examples", 3)
    assert (done.returncode, "syncwarp: this thread reads" in done.stdout) == (1, True)
    replay = done.stdout.partition("To replay it: sassgate ")[2].split()
    assert sassgate(*replay).returncode == 1
    done = sassgate(*replay[:-1])
    assert (done.returncode, "warning: syncwarp" in done.stdout) == (0, True)
