"""A stale or partial run is never a pass, and a verdict is never lost."""

import json
import os
import pty
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import reference_kernels as rk
from conformance.judge.cases import Case
from conformance.suite.harness import pins
from conformance.suite.harness.matrix import sampled
from encoder import assemble
from reports.perf import Baselines
from reports.runs import read_runs
from reports.text import duration
from strategies.data import make_arguments
from tests.conftest import ROOT

OUT = Path("sassgate-out")
COMMAND = [sys.executable, "-P", "-m", "conformance.cli"]
SCATTER_GATE = "keeps_its_contract and scatter and not tuned"
KERNELS = """\
import dataclasses, os, time, encoder, reference_kernels as rk
def mine(problem):
    kernel = rk.build_gradient_update(problem.elements)
    time.sleep(float(os.environ.get("SLOW", 0)))
    image = encoder.assemble("EXIT") if "WRONG" in os.environ else kernel.image
    return dataclasses.replace(kernel, image=image)
def other(problem):
    return rk.build_gradient_update(problem.elements)
"""
MINE = "verify", "gen.py:mine", "--contract", "update", "--examples", "3"
WRONG_SCATTER = "reference_kernels/scatter/contract.py", "np.add.at(value,", "np.subtract.at(value,"


@pytest.fixture(autouse=True)
def _kernels(sassgate):
    Path("gen.py").write_text(KERNELS)


def reported(sassgate, *options):
    """The verdict, which every view must agree on."""
    done = sassgate("report", *options)
    word = {0: "PASSED", 1: "FAILED", 3: "NOT RUN"}[done.returncode]
    assert done.stdout.splitlines()[-1].startswith(word)
    assert ("PASSED" in done.stdout) == (word == "PASSED")
    assert f"sassgate: {word}" in (OUT / "report.md").read_text()
    assert f"</small> {word}</h1>" in (OUT / "report.html").read_text()
    junit = (OUT / "junit.xml").read_text()
    assert ("<failure" in junit) == (word == "FAILED")
    assert "<skipped" in junit or word != "NOT RUN"
    return word


def test_a_failure_stands_until_its_own_kernel_passes(sassgate, monkeypatch):
    assert sassgate("check", "-k", "does_not_fuse", "-j", 1).returncode == 0
    monkeypatch.setenv("WRONG", "1")
    assert sassgate(*MINE).returncode == 1
    monkeypatch.delenv("WRONG")
    assert sassgate(*MINE[:1], "gen.py:other", *MINE[2:]).returncode == 0
    assert reported(sassgate) == "FAILED"
    (failed,) = (run for run in read_runs(OUT) if run.outcome == "failed")
    for view in ("report.html", "report.md", "junit.xml"):
        assert failed.when[:10] in (OUT / view).read_text()
        assert "sassgate replay" in (OUT / view).read_text()
    assert sassgate(*MINE[:1], f"{Path.cwd()}/gen.py:mine", *MINE[2:]).returncode == 0
    assert reported(sassgate) == "PASSED"


def test_a_killed_run_voids_its_earlier_pass(sassgate, monkeypatch):
    assert sassgate(*MINE).returncode == 0
    monkeypatch.setenv("SLOW", "60")
    with subprocess.Popen([*COMMAND, *MINE]) as process:
        while [run.outcome for run in read_runs(OUT)] != ["not run"]:
            assert process.poll() is None
            time.sleep(0.2)
        process.kill()
    assert reported(sassgate) == "NOT RUN"


def test_a_mistyped_kernel_leaves_no_trace(sassgate):
    Path("gen.py").write_text("def mine(problem):\n    raise ValueError('no such kernel')\n")
    assert (sassgate(*MINE).returncode, read_runs(OUT)) == (2, [])


@pytest.mark.parametrize(
    ("failing", "passing"),
    sampled(
        [
            pytest.param(
                "check -j 1 -k test_a_colliding_sum_is_that_of_some_order",
                "check -j 1 -k test_the_atomic_add_flushes",
                id="check",
            ),
            pytest.param(
                "fuzz -j 1 --examples 3 -k test_a_colliding_sum_is_that_of_some_order",
                "fuzz -j 1 --examples 3 -k update_sizes",
                id="fuzz",
            ),
        ],
        1,
        "commands that clear",
    ),
)
def test_another_tests_pass_clears_no_failure(sassgate, plant, failing, passing):
    edit = (
        "conformance/suite/scatter/test_numerics.py",
        "(destination == orders)",
        "(destination + 1 == orders)",
    )
    plant(*edit)
    assert (sassgate(*failing.split()).returncode, sassgate(*passing.split()).returncode) == (1, 0)
    assert reported(sassgate) == "FAILED"
    plant(edit[0], edit[2], edit[1])
    assert sassgate(*failing.split()).returncode == 0
    assert reported(sassgate) == "PASSED"


def test_a_wrong_kernel_outweighs_its_earlier_timing(sassgate, plant):
    bench = "bench", "--device", "emulator", "--rounds", 10, "--no-gate", "-k"
    assert sassgate(*bench, "emulate scatter").returncode == 0
    assert reported(sassgate, "--pin", "--only-counts") == "PASSED"
    plant(*WRONG_SCATTER)
    assert sassgate(*bench, "emulate scatter").returncode == 1
    assert sassgate(*bench, "assemble").returncode == 0
    assert reported(sassgate, "--pin", "--only-counts") == "FAILED"


@pytest.mark.parametrize("ending", ["raise KeyboardInterrupt", "__import__('os')._exit(9)"])
@pytest.mark.parametrize("jobs", sampled([1, 2], 1, "jobs"))
def test_a_check_that_breaks_off_is_no_pass(sassgate, plant, ending, jobs):
    doc = '"""Fused, the momentum would be -2^-54."""'
    plant("conformance/suite/update/test_numerics.py", doc, ending)
    done = sassgate("check", "-k", "does_not_fuse or atomic_add_flushes", "-j", jobs)
    assert (done.returncode, "PASSED" in done.stdout) == (3, False)
    assert reported(sassgate) == "NOT RUN"


@pytest.mark.parametrize("blocked", ["sassgate-out/failures", "sassgate-out/runs", "sassgate-out"])
def test_a_verdict_outlives_a_failure_that_cannot_be_saved(sassgate, monkeypatch, blocked):
    Path(blocked).parent.mkdir(exist_ok=True)
    Path(blocked).write_text("")
    monkeypatch.setenv("WRONG", "1")
    done = sassgate(*MINE)
    assert (done.returncode, done.stdout[:6]) == (1, "FAILED")
    assert f"not saved: {blocked}" in done.stdout + done.stderr


@pytest.mark.parametrize(
    "command", sampled(["check", "fuzz --examples 9"], 1, "commands that save")
)
def test_so_does_the_suites(sassgate, plant, command):
    plant(*WRONG_SCATTER)
    OUT.mkdir()
    (OUT / "failures").write_text("")
    done = sassgate(*command.split(), "-k", SCATTER_GATE, "-j", 1)
    assert (done.returncode, "It was not saved: " in done.stdout) == (1, True)


def test_a_write_that_is_cut_off_leaves_no_file(sassgate, monkeypatch):
    monkeypatch.setenv("WRONG", "1")
    done = subprocess.run(
        [*COMMAND, *MINE, "--set", "elements=99999"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "File too large" in done.stdout) == (1, True)
    assert [*(OUT / "failures").iterdir()] == []


def test_two_pins_at_once_are_both_kept(sassgate):
    bench = *COMMAND, "bench", "--device", "emulator", "--rounds", "10", "--pin", "-k"
    cases = ["emulate scatter", "emulate update"]
    assert [each.wait() for each in [subprocess.Popen([*bench, case]) for case in cases]] == [0, 0]
    assert sorted(Baselines.load(Path("sassgate-baselines.json")).counts) == cases


def test_a_users_failure_is_not_replayed_on_the_reference_kernel(sassgate, monkeypatch):
    monkeypatch.setenv("WRONG", "1")
    saved = Path(json.loads(sassgate(*MINE, "--json").stdout)["failure"]["saved"])
    shutil.copytree(saved.parent, "sassgate-regressions")
    done = sassgate("check", "-k", "regression", "-j", 1)
    assert (done.returncode, f"{saved.name} holds a failure of" in done.stdout) == (1, True)
    for command in (["fuzz"], ["replay", "--rebuild", saved]):
        done = sassgate(*command)
        assert (done.returncode, saved.name in done.stderr) == (2, True)


def test_other_bytes_under_a_reference_kernels_name_are_the_users(tmp_path):
    kernel = rk.build_scatter(2, 3)
    arguments = make_arguments(kernel.contract, "normal")
    assert pins.load(Case(kernel, arguments, "").save(tmp_path))().worst <= 1
    with pytest.raises(ValueError, match="no reference kernel"):
        pins.load(Case(replace(kernel, image=assemble("EXIT")), arguments, "").save(tmp_path))


ROTATE = "__global__ void k(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x ^ 32]; }"


def test_one_file_is_one_buffer(sassgate):
    Path("k.cu").write_text(ROTATE)
    np.save("x.npy", np.arange(64, dtype=np.float32))
    Path("link.npy").symlink_to("x.npy")
    Path("hard.npy").hardlink_to("x.npy")
    shutil.copy("x.npy", "copy.npy")
    run = "run", "k.cu", "--grid", 1, "--block", 64, "x.npy"
    for same in ("x.npy", "./x.npy", "link.npy", "hard.npy"):
        assert sassgate(*run, same).stdout.startswith("race: ")
    assert sassgate(*run, "copy.npy").returncode == 0


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    done = subprocess.run([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=theirs, check=True)
    shown = os.read(ours, 2**16).decode()
    os.close(ours)
    os.close(theirs)
    return shown, done.stdout.decode()


def test_progress_shows_on_a_terminal_and_nowhere_else(sassgate):
    Path("k.sass").write_text("EXIT\n")
    run = "run", "k.sass", "--grid", "40", "--block", "1024"
    for arguments, progress in ((MINE, "0 of 3 examples"), (run, "0 of 40 blocks")):
        shown, printed = on_a_terminal(*arguments)
        assert (progress in shown, shown.endswith(" \r"), "\r" in printed) == (True, True, False)
        assert sassgate(*arguments).stderr == ""


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0.0126, "12.6 ms"),
        (0.99996, "1 s"),
        (4.2e-6, "4.2 µs"),
        (5e-7, "500 ns"),
        (61.25, "61.2 s"),
        (1234, "20 min 34 s"),
    ],
)
def test_times_read_as_people_write_them(seconds, words):
    assert duration(seconds) == words


def test_a_killed_check_clears_no_failure_and_a_narrower_one_does_not_finish_it(sassgate, plant):
    plant(*WRONG_SCATTER)
    assert sassgate("check", "-k", SCATTER_GATE, "-j", 1).returncode == 1
    with subprocess.Popen([*COMMAND, "check", "-j", "1"], start_new_session=True) as process:
        while "of all gates" not in [run.subject for run in read_runs(OUT)]:
            assert process.poll() is None
            time.sleep(0.2)
        os.killpg(process.pid, 9)
    assert sassgate("check", "-k", "does_not_fuse", "-j", 1).returncode == 0
    assert reported(sassgate) == "FAILED"
    plant(WRONG_SCATTER[0], *WRONG_SCATTER[:0:-1])
    assert sassgate("check", "-k", SCATTER_GATE, "-j", 1).returncode == 0
    assert reported(sassgate) == "NOT RUN"


def test_a_generator_that_no_longer_loads_has_not_passed(sassgate):
    assert sassgate(*MINE).returncode == 0
    Path("gen.py").write_text("import no_such_module\n")
    assert (sassgate(*MINE).returncode, reported(sassgate)) == (2, "NOT RUN")


def test_a_run_that_tests_nothing_clears_no_failure(sassgate, monkeypatch):
    monkeypatch.setenv("WRONG", "1")
    assert sassgate(*MINE).returncode == 1
    Path("gen.py").write_text("def mine(problem):\n    return None\n")
    assert (sassgate(*MINE, "--set", "elements=1").returncode, reported(sassgate)) == (3, "FAILED")


def test_a_kernel_is_its_plan_and_build_however_it_is_named(sassgate):
    Path("k.cu").write_text(
        '#include "value.h"\n__global__ void k(float *y, float *) { *y = VALUE; }'
    )
    plan = 'format=1\ncontract="softmax"\ncode="k.cu"\ngrid=1\nblock=1\nargs=["output","scores"]\n'
    for name, value in {"one": 1, "two": 2}.items():
        Path(f"{name}.toml").write_text(f'{plan}data=["normal"]\n[problem]\nrows=1\nwidth={value}')
        Path(name).mkdir()
        Path(name, "value.h").write_text(f"#define VALUE {value}")

    def outcomes(*options):
        sassgate("verify", *options, "--examples", 1)
        return sorted(run.outcome for run in read_runs(OUT))

    assert outcomes("one.toml", "-I", "two", "--kernel", "_Z1kPfS_") == ["failed"]
    assert outcomes("two.toml", "-I", "one") == ["failed", "failed"]
    assert outcomes("one.toml", "-I", "one") == ["failed", "failed", "passed"]
    Path("two/value.h").write_text("#define VALUE 1")
    assert outcomes("./one.toml", "-I", "./two") == ["failed", "passed", "passed"]


def test_a_campaign_of_the_last_release_still_counts(sassgate):
    OUT.mkdir()
    shutil.copy(ROOT / "tests/stored/1/fuzz.json", OUT)
    assert reported(sassgate) == "FAILED"
