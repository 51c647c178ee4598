"""`sassgate hardware` on the stand-in: one record, true whenever the run is cut off."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conformance.hardware.experiments import EXPERIMENTS
from conformance.suite.harness.matrix import sampled
from reports.hardware import HardwareRecord, truncated
from reports.perf import Baselines
from reports.results import Result
from tests.conformance.cli.test_runs import OUT, reported
from tests.conformance.gpu.test_gpu_device import SMALL_CASES

# One test runs all the probes.
ONE_OF_EACH = """
from conformance.hardware import capturing, probes
from conformance.bench import gpu as timing
capturing._DEADLINE_SECONDS = 120  # The stand-in compiles each meaning at its first use.
for name in [*probes.PROBES][1:]:
    del probes.PROBES[name]
timing.ROUNDS, timing.CASES = 10, {"scatter small": timing.CASES["scatter small"]}
"""
COMMAND = [
    sys.executable,
    "-c",
    f"{SMALL_CASES}{ONE_OF_EACH}from conformance.cli import main; main()",
    "hardware",
]
INTERRUPT = """
def pytest_runtest_logfinish():
    raise KeyboardInterrupt
"""

pytestmark = pytest.mark.usefixtures("stand_in")


def hardware(*options):
    return subprocess.run([*COMMAND, *options], capture_output=True, text=True, check=False)


def the_record():
    (path,) = OUT.iterdir()
    assert path.name.startswith("stand-in-sm_90-")
    return HardwareRecord.load(path)


def test_it_keeps_going_past_a_failed_probe(sassgate):
    """The emulator's MUFU is correctly rounded, and its copies end at once. A GPU's do neither."""
    done = sassgate("hardware", "-k", "does_not_fuse")
    record = the_record()
    failed = [probe.assumption for probe in record.probes if probe.outcome != "passed"]
    assert failed == [
        "MUFU.EX2 is the published table",
        "MUFU.RCP is the published table",
        "a copy's scoreboard frees its registers and not its source",
        "a block must outlive its stores",
    ]
    refused = [probe.assumption for probe in record.probes if "both fault" in probe.detail]
    assert refused == [
        each for each in EXPERIMENTS if re.search("must (start|lie)|may not|cannot", each)
    ]
    assert (done.returncode, [gate.outcome for gate in record.gates]) == (1, ["passed", "passed"])
    assert reported(sassgate) == "FAILED"


def test_a_whole_run_passes_and_its_timings_can_be_pinned(sassgate):
    done = hardware("-k", "small")
    assert (done.returncode, done.stdout.splitlines()[-1][:6]) == (0, "PASSED"), done.stderr
    assert [each.case for each in the_record().speed.timings] == ["scatter small"]
    assert [*Path().iterdir()] == [OUT]
    assert reported(sassgate) == reported(sassgate, "--pin") == "PASSED"
    assert len(Baselines.load(Path("sassgate-baselines.json")).pinned) == 1


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["-k", "does_not_fuse", "--seconds", "1"], {}),
        (["-k", "small", "--seconds", "30"], {}),
        (["-k", "small"], {"memory": 2**18}),
        (["-k", "no_such_gate"], {}),
    ],
    ids=["no time for gates", "no time for timings", "no memory", "nothing matches"],
)
def test_what_did_not_run_is_no_pass(sassgate, stand_in, options, settings):
    stand_in(**settings)
    done = hardware(*options)
    assert (done.returncode, "PASSED" in done.stdout) == (3, False)
    assert the_record().verdict == "not run"
    assert reported(sassgate) == "NOT RUN"


def test_an_interrupted_pytest_is_no_pass_and_began_with_the_forms(monkeypatch):
    Path("interrupt.py").write_text(INTERRUPT)
    monkeypatch.setenv("PYTEST_PLUGINS", "interrupt")
    done = hardware("-k", "does_not_fuse or emulated or full_size")
    assert (done.returncode, "PASSED" in done.stdout) == (3, False)
    first, *rest = gates = the_record().gates
    assert (first.outcome, {each.outcome for each in rest}) == ("passed", {"not run"})
    assert "test_a_form_computes_as_emulated[MOV/0x202" in first.test
    order = [(each.gate, each.subject == "encoder", each.route) for each in gates]
    assert [*dict.fromkeys(order)][:4] == [
        ("agreement", True, "native"),
        ("agreement", False, "native"),
        ("numerics", False, "native"),
        ("full size", False, "native"),
    ]


@pytest.mark.parametrize(
    ("signal_number", "select"),
    sampled(
        [(signal.SIGKILL, "emulated"), (signal.SIGINT, "emulated"), (signal.SIGKILL, "drawn-")],
        2,
        "kills",
    ),
)
def test_a_kill_loses_nothing(signal_number, select):
    def passed():
        paths = OUT.glob("stand-in-*.json")
        return sum(len(HardwareRecord.load(each).results.having("passed")) for each in paths)

    # A background job inherits an ignored SIGINT, and would run on to its time limit.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(
        [*COMMAND, "-k", select], start_new_session=True, stdout=subprocess.PIPE
    )
    signal.signal(signal.SIGINT, previous)
    with process:
        while (so_far := passed()) < 4:
            assert process.poll() is None
            time.sleep(0.2)
        os.killpg(process.pid, signal_number)
        assert b"PASSED" not in process.communicate()[0]
    assert process.returncode == {signal.SIGKILL: -9, signal.SIGINT: 3}[signal_number]
    assert (passed() >= so_far, the_record().verdict) == (True, "not run")


def test_if_our_cubin_does_not_load_the_rest_goes_by_ptx(stand_in):
    stand_in(refuses_cubins=True)
    assert hardware("-k", "does_not_fuse").returncode == 1
    assert [(each.route, each.outcome) for each in the_record().gates] == [
        ("native", "not run"),
        ("ptx", "passed"),
    ]


def test_a_failure_can_be_replayed_from_the_record_alone(sassgate, monkeypatch):
    Path("wrong.py").write_text(
        "from reference_kernels.update import contract\n"
        "right = contract.UpdateContract.expect\n"
        "contract.UpdateContract.expect = lambda self, p, *rest: right(self, p + 1, *rest)\n"
    )
    monkeypatch.setenv("PYTEST_PLUGINS", "wrong")
    chosen = "keeps_its_contract and update and not ptx and not tuned"
    assert hardware("-k", chosen).returncode == 1
    record = the_record()
    (name,) = record.failures
    assert record.gates[0].reason.endswith(f"sassgate replay failures/{name}")
    assert reported(sassgate) == "FAILED"
    monkeypatch.delenv("PYTEST_PLUGINS")
    assert hardware("-k", "does_not_fuse").returncode == 0
    assert reported(sassgate) == "FAILED"
    assert hardware("-k", chosen).returncode == 0
    assert reported(sassgate) == "PASSED"
    assert "When it was saved: " in sassgate("replay", OUT / "failures" / name).stdout


def test_an_error_of_our_own_costs_only_its_step():
    broken = (
        "probes.PROBES['it works'] = timing.CASES['scatter small'] = None; from conformance.cli"
    )
    command = [each.replace("from conformance.cli", broken) for each in COMMAND]
    assert subprocess.run([*command, "-k", "small"], check=False).returncode == 3
    record = the_record()
    assert "TypeError" in record.probes[-1].detail
    assert "AttributeError" in record.speed.verdicts["scatter small"].reason


def test_a_thousand_long_failures_fit_in_the_record():
    failure = {"kernel": "k" * 10**5, "launch": "", "inputs": [], "listing": [], "wrong": None}
    long = Result("t", "s", "g", "failed", reason="\U0001f600" * 10**5, failure=failure)
    assert 1000 * len(json.dumps(vars(truncated(long, 1000)))) < 4 * 2**20
