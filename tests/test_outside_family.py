"""A family defined wholly outside the packages gets everything that ours get."""

import json
import os
import shutil
from pathlib import Path

import pytest

from conformance.suite.harness.matrix import sampled
from reference_kernels import frozen
from reports.results import Results

ROOT = Path(__file__).resolve().parent.parent
MODULE = Path("vector_sum.py")
CHECK = ("check", "-k", "vector-sum", "-j", 1, "--profile", "seeded")


@pytest.fixture(autouse=True)
def _vector_sum(sassgate, monkeypatch):
    shutil.copy(ROOT / "tests/support/vector_sum.py", MODULE)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(Path.cwd())]))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("SASSGATE_FAMILIES", "vector_sum")


def edit(old, new):
    assert old in MODULE.read_text()
    MODULE.write_text(MODULE.read_text().replace(old, new))


def gates(outcome):
    results = Results.load(Path("sassgate-out/results.json")).results
    assert {each.subject for each in results} == {"vector-sum"}
    return {each.gate for each in results if each.outcome == outcome}


def test_the_generic_gates_pass_once_it_is_frozen(sassgate):
    assert (sassgate(*CHECK).returncode, gates("failed")) == (1, {"digest"})
    ours = frozen.PATH.read_bytes()
    assert sassgate("freeze").returncode == 0
    assert [*frozen.load(Path("vector-sum-frozen.json"))] == ["vector-sum-1000"]
    assert frozen.PATH.read_bytes() == ours

    assert sassgate(*CHECK).returncode == 0
    everything = {"structure", "digest", "hazards", "bounds", "numerics", "lowering", "ptx"}
    assert gates("passed") == everything


def test_a_failure_is_saved_replayed_and_rebuilt(sassgate):
    right, wrong = "op.fadd(left, left, right)", "op.fmul(left, left, right)"
    sassgate("freeze")
    edit(right, wrong)
    assert sassgate(*CHECK).returncode == 1
    assert gates("failed") >= {"digest", "bounds", "numerics"}
    saved = min(Path("sassgate-out/failures").iterdir())
    assert sassgate("replay", saved, "--rebuild").returncode == 1

    edit(wrong, right)
    replayed = sassgate("replay", saved)
    assert (replayed.returncode, "elements of total are wrong" in replayed.stdout) == (1, True)
    assert sassgate("replay", saved, "--rebuild").returncode == 0


def test_a_saved_failure_needs_its_family(sassgate, monkeypatch):
    edit("op.fadd(", "op.fmul(")
    sassgate("check", "-k", "vector-sum and keeps_its_contract", "-j", 1)
    (saved,) = Path("sassgate-out/failures").iterdir()
    monkeypatch.delenv("SASSGATE_FAMILIES")
    done = sassgate("replay", saved)
    assert done.returncode == 2
    assert "no family has the contract 'vector-sum'" in done.stderr


def test_its_mutants_are_killed_unless_its_contract_is_blind(sassgate):
    mutate = ("check", "--mutants", "-k", "vector-sum", "-j", 1, "--json")
    done = sassgate(*mutate)
    fates = [each["fate"] for each in json.loads(done.stdout)["mutants"]]
    assert done.returncode == 0
    assert fates.count("killed") > 10 * fates.count("equivalent") > 0 == fates.count("survived")

    edit("bitwise=True", "bound=np.inf")
    assert sassgate(*mutate).returncode == 1


def test_its_counts_are_tracked(sassgate):
    bench = ("bench", "--device", "emulator", "-k", "vector-sum", "--rounds", 10, "--no-gate")
    (timing,) = json.loads(sassgate(*bench, "--json").stdout)["timings"]
    # 1,000 threads run all 14 instructions, and the last block's other 24 leave at the fifth.
    assert timing["counts"]["thread instructions"] == 1000 * 14 + 24 * 5
    assert sassgate("report", "--pin", "--only-counts").returncode == 0

    edit("yield op.mov(word_bytes, 4)", "yield from [op.mov(word_bytes, 4)] * 2")
    sassgate(*bench)
    assert sassgate("report", "--only-counts").returncode == 1


def test_it_has_a_build_command(sassgate):
    built = json.loads(sassgate("build", "vector-sum", 100, "--json").stdout)
    assert Path(built["file"]).stat().st_size == 16 * built["observed"]["instructions"] == 16 * 14
    refused = sassgate("build", "vector-sum", 0)
    assert (refused.returncode, "elements must be at least 1" in refused.stderr) == (2, True)


def test_it_is_timed_against_a_copy_on_the_stand_in(sassgate, stand_in):
    done = sassgate("bench", "-k", "vector-sum", "--rounds", 10, "--no-gate", "--json")
    (timing,) = json.loads(done.stdout)["timings"]
    assert (timing["case"], [*timing["peers"]]) == ("vector-sum 4096", ["a device copy"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    sampled(
        [
            ("FAMILY =", "SUM =", "vector_sum, which has no Family called FAMILY"),
            ("import numpy", "import numpi", "cannot be imported: ModuleNotFoundError"),
            ('name="vector-sum"', 'name="update"', "two families are called 'update'"),
            ('"vector-sum-1000"', '"update_1"', "two named builds are called 'update_1'"),
            ('str] = "vector-sum"', 'str] = "softmax"', "two contracts are called 'softmax'"),
            ("family: ClassVar", "name: ClassVar", "SumContract needs a name"),
            ('small={"elements"', 'small={"n"', "lists the build {'n': 100}, which does not fit"),
            ("def last_block", "def final_block", "no Data class has a `last_block`"),
        ],
        5,
        "unusable families",
    ),
)
@pytest.mark.parametrize("command", ["freeze", "check"])
def test_a_family_that_cannot_be_used_is_named(sassgate, command, old, new, cause):
    edit(old, new)
    done = sassgate(command)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_an_error_in_its_builder_is_not_our_bug(sassgate):
    edit("SumContract(elements), (-(", "SumContract(elements // 0), (-(")
    done = sassgate("build", "vector-sum", 100)
    assert (done.returncode, "raised ZeroDivisionError at line 69" in done.stderr) == (2, True)
