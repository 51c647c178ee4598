"""The default profile finds each fault of an outside implementation, and passes the sound one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.suite.harness.matrix import sampled
from tests.support import generator

GENERATOR = generator.__file__


def results(folder="sassgate-out"):
    return json.loads(Path(str(folder), "results.json").read_text())["results"]


@pytest.mark.parametrize(
    ("select", "published"), sampled([("matmul", 0), ("not matmul", 5)], 1, "the sound one")
)
def test_the_sound_one_passes_every_gate_that_it_is_given(sassgate, select, published):
    assert sassgate("freeze", "--implementation", GENERATOR).returncode == 0
    done = sassgate(
        "check", "--implementation", GENERATOR, "--require-frozen", "-j", 1, "-k", select
    )
    assert (done.returncode, {each["outcome"] for each in results()}) == (0, {"passed"}), (
        done.stdout
    )
    assert done.stdout.count("the specification's own digest") == published
    assert all(each["built"] + each["refused"] for each in results())
    machinery = {"encoder", "cubins", "expressions", "errata", "tuned matmul"}
    assert not machinery & {each["subject"] for each in results()}
    assert {each["gate"] for each in results()} == {
        *("admission", "structure", "digest", "hazards", "bounds", "numerics", "lowering")
    }


# In one process, since starting pytest takes longer than finding most faults.
TRY_EACH = """
import os, sys, pytest
from tests.support import generator
for number, fault in enumerate(sys.stdin.read().splitlines()):
    os.environ["PLANTED"] = fault
    pytest.main([*sys.argv[1:], "-k", generator.FAULTS[fault][1]])
    os.rename("sassgate-out", str(number))  # With it go the examples that hypothesis would replay.
"""


def test_each_planted_fault_is_found(sassgate, monkeypatch):
    options = ["-p", "conformance.plugin", "--pyargs", "conformance", "-x", "--tb=no"]
    options += ["-p", "no:unraisableexception"]
    command = [sys.executable, "-c", TRY_EACH, *options, "--sassgate-implementation", GENERATOR]
    faults = sampled(generator.FAULTS, len(generator.FAULTS) // 3, "planted faults")
    monkeypatch.delenv("SASSGATE_MATRIX")  # As for a user, whose gates are never sampled.
    subprocess.run(command, input="\n".join(faults), capture_output=True, text=True, check=True)
    reasons = {
        fault: "".join(each["reason"] for each in results(number) if each["outcome"] == "failed")
        for number, fault in enumerate(faults)
    }
    call = "To repeat the call: generator."
    assert [fault for fault, reason in reasons.items() if call not in reason] == []
    assert [reason for reason in reasons.values() if " raised " in reason] == [], "it broke itself"
