"""An outside implementation on the stand-in: whose controls ran, and beside what it is timed."""

import json
from pathlib import Path

import pytest

from conformance.suite.harness.matrix import sampled
from reports.perf import REFERENCE_PEER, Timings
from tests.conformance.gpu.test_gpu_device import bench, gates
from tests.conformance.hardware.test_hardware import hardware, the_record
from tests.support.implementations import LOST_WAIT, SCATTER, write

pytestmark = pytest.mark.usefixtures("stand_in")
LOWER = """
from encoder.lowering import lower as ours

def lower(kernel, arch):
    if arch not in ("sm_90", "sm_121"):
        raise ValueError("no such target")
    return ours(kernel, arch).image
"""
# Its parameters are in an order of its own, with a number among them.
REORDERED = """
import conformance

def build_scatter(*sizes, **options):
    kernel = rk.build_scatter(*sizes, **options)
    text = disassemble(kernel.image).replace("[0x160]", "[0x178]").replace("[0x170]", "[0x160]")
    return conformance.load_kernel(
        assemble(text), grid=kernel.grid, block=kernel.block, contract=kernel.contract,
        args=["ids", "source", 7, "destination"],
    )
"""


def gpu_gates(select):
    done = gates("-m", "gpu", "-k", select, "--sassgate-implementation", "mine.py")
    return done, json.loads(Path("sassgate-out/results.json").read_text())["results"]


@pytest.mark.parametrize(
    ("gpu", "source", "controls"),
    sampled(
        [
            pytest.param("sm_89", SCATTER, "kept", id="its architecture"),
            pytest.param("sm_90", SCATTER, "derived", id="another"),
            pytest.param("sm_90", SCATTER + LOWER, "kept", id="its own lowering"),
            pytest.param("sm_80", SCATTER + LOWER, "derived", id="one that it declines"),
        ],
        2,
        "whose controls",
    ),
)
def test_the_result_says_whose_controls_ran(stand_in, gpu, source, controls):
    stand_in(gpus=[gpu])
    write(source)
    done, results = gpu_gates("scatter and (fixed_builds or as_emulated)")
    assert done.returncode == 0, done.stdout
    assert [(each["route"], each["controls"]) for each in results] == [("native", controls)] * 2
    assert ("the controls were ours" in done.stdout) == (controls == "derived")


def test_a_lowering_need_not_offer_the_newer_targets(sassgate, monkeypatch):
    monkeypatch.delenv("SASSGATE_MATRIX")
    write(SCATTER + LOWER)
    done = sassgate("check", "-j", 1, "-k", "scatter and lowering", "--implementation", "mine.py")
    results = json.loads(Path("sassgate-out/results.json").read_text())["results"]
    assert (done.returncode, {(each["arch"], each["outcome"]) for each in results}) == (
        0,
        {
            ("sm_80", "not offered"),
            ("sm_90", "passed"),
            ("sm_120", "not offered"),
            ("sm_121", "passed"),
        },
    )


def test_our_lowering_does_not_mend_a_lost_wait():
    write(LOST_WAIT)
    done, (result,) = gpu_gates("scatter and fixed_builds")
    assert (done.returncode, "read-before-wait" in result["reason"]) == (1, True)
    done = bench("--implementation", "mine.py", "--rounds", 10, "--no-gate")
    assert (done.returncode, "read-before-wait" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    "source",
    sampled(
        [pytest.param(SCATTER, id="bytes"), pytest.param(REORDERED, id="a Kernel")],
        1,
        "timed answers",
    ),
)
def test_it_is_timed_beside_the_reference_kernel(source):
    write(source)
    done = bench("--implementation", "mine.py", "--rounds", 10, "--no-gate")
    assert done.returncode == 0, done.stdout + done.stderr
    (timing,) = Timings.load(Path("sassgate-out/timings.json")).timings
    assert (timing.label, timing.controls) == ("scatter small of mine.py", "derived")
    assert timing.ratio(REFERENCE_PEER).median == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(("source", "status"), [(SCATTER, 0), ("", 3)], ids=["offered", "not"])
def test_a_hardware_record_is_of_one_implementation(sassgate, source, status):
    write(source)
    done = hardware("--implementation", "mine.py", "-k", "flushes_subnormals")
    assert (done.returncode, the_record().implementation) == (status, "mine.py"), done.stdout
    assert sassgate("report").returncode == status
