"""The default profile finds each fault of an outside implementation, and passes the sound one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import generator

GENERATOR = generator.__file__


def results():
    return json.loads(Path("sassgate-out/results.json").read_text())["results"]


def test_the_sound_one_passes_every_gate_that_it_is_given(sassgate):
    assert sassgate("freeze", "--implementation", GENERATOR).returncode == 0
    done = sassgate("check", "--implementation", GENERATOR, "--require-frozen", "-j", 1)
    assert (done.returncode, {each["outcome"] for each in results()}) == (0, {"passed"}), (
        done.stdout
    )
    assert done.stdout.count("the specification's own digest") == 5
    assert all(each["built"] + each["refused"] for each in results())
    machinery = {"encoder", "cubins", "expressions", "errata", "tuned matmul"}
    assert not machinery & {each["subject"] for each in results()}
    assert {each["gate"] for each in results()} == {
        *("admission", "structure", "digest", "hazards", "bounds", "numerics", "lowering")
    }


@pytest.mark.parametrize("fault", generator.FAULTS)
def test_a_planted_fault_is_found(fault, sassgate, monkeypatch):
    monkeypatch.setenv("PLANTED", fault)
    _, select = generator.FAULTS[fault]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "conformance.plugin",
        "--pyargs",
        "conformance",
    ]
    command += ["--sassgate-implementation", GENERATOR, "-x", "--tb=no", "-k", select]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    (failure,) = (each for each in results() if each["outcome"] == "failed")
    assert done.returncode == 1
    assert "To repeat the call: generator." in failure["reason"]
    assert " raised " not in failure["reason"], "the generator itself broke"
