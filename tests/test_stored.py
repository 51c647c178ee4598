"""Files as each released format wrote them. They are never regenerated, and must always open.

Their contents are made up.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from conformance import KernelFault, WrongAnswer, verify
from conformance.hardware.comparing import replayed
from conformance.judge.cases import Case
from conformance.subjects.implementations.implementation import ReferenceImplementation
from conformance.subjects.plans.toml import read_plan
from conformance.suite.harness import pins
from reference_kernels import Problem, frozen
from reports import history
from reports.coverage import Coverage
from reports.fuzz import Fuzzing
from reports.hardware import HardwareRecord
from reports.mutation import MutationResults
from reports.perf import Baselines, Timings
from reports.results import Results
from reports.runs import Run
from tests.support.nvcc import cubin_of

FORMAT_1 = Path(__file__).with_name("stored") / "1"
FORMAT_2 = FORMAT_1.with_name("2")


@pytest.mark.parametrize(
    "family", ["matmul", "softmax_causal", "softmax_backward", "scatter", "update"]
)
def test_a_saved_failure_still_runs(family):
    (path,) = FORMAT_1.glob(f"{family}*.npz")
    case = Case.load(path)
    assert verify(case.kernel, *case.arguments).worst <= 1


def test_a_history_still_meets_its_baseline():
    past = history.read(FORMAT_1 / "history.jsonl")
    assert (past.timings, past.damaged) == (Timings.load(FORMAT_1 / "timings.json").timings, [])
    assert Baselines.load(FORMAT_1 / "baselines.json").judge(past.timings[0]).outcome == "pass"


def test_a_plan_still_builds_its_kernel(tmp_path):
    cubin = tmp_path / "softmax.cubin"
    cubin.write_bytes(cubin_of(FORMAT_1.parents[2] / "examples" / "softmax.cu"))
    plan = read_plan(FORMAT_1 / "plan.toml", code=cubin)
    assert (plan.sizes["width"], plan.allow) == (range(8, 97, 8), ["same-value"])
    kernel = plan.build(Problem("softmax", rows=3, width=40))
    assert (kernel.grid, kernel.block, kernel.args[-1]) == ((3, 1, 1), (64, 1, 1), 40)


def test_the_other_records():
    assert len(frozen.load(FORMAT_1 / "frozen.json")["update_1"]) == 16 * 23
    assert Results.load(FORMAT_1 / "results.json").verdict == "passed"
    assert MutationResults.load(FORMAT_1 / "mutants.json").reasons("killed") == {"hazards": 1}
    assert pins.load(FORMAT_1 / "pinned.json")() is None
    assert Fuzzing.load(FORMAT_1 / "fuzz.json").verdict == "failed"
    assert Run.load(FORMAT_1 / "run.json").explanation == "why\ntest: why"


@pytest.mark.parametrize(
    ("version", "failures"), [("1", []), ("2", ["k-0.npz"]), ("3", ["k-0.npz"])]
)
def test_a_hardware_record(version, failures):
    record = HardwareRecord.load(FORMAT_1.with_name(version) / "hardware.json")
    assert (record.verdict, [*record.failures]) == ("passed", failures)
    assert (len(record.results.results), record.speed.timings[0].ratio().median) == (2, 2)


@pytest.mark.parametrize(
    ("version", "title"), [("4", "expressions/drawn-7"), ("5", "corpus/multicast_loads")]
)
def test_a_hardware_record_with_compiled_kernels_still_replays(version, title):
    """It was made on the stand-in, so it says nothing of a GPU."""
    record = HardwareRecord.load(FORMAT_1.with_name(version) / "hardware.json")
    assert record.gpu["stand_in"]
    assert [(each.title, each.outcome) for each in replayed(record)] == [(title, "passed")]


def test_a_hardware_record_replays_after_another_tool_has_saved_it(sassgate):
    fields = json.loads((FORMAT_1.with_name("4") / "hardware.json").read_bytes())
    Path("record.json").write_text(json.dumps(fields, sort_keys=True), "utf-8-sig")
    done = sassgate("replay", "record.json")
    assert (done.returncode, "1 bit for bit" in done.stdout) == (0, True), done.stderr


def test_a_pin_of_the_first_format_is_told_from_a_users_failure():
    for path in FORMAT_1.glob("*.npz"):
        assert pins.load(path)().worst <= 1
        case = Case.load(path)
        with pytest.raises(ValueError, match="no reference kernel"):
            replace(case, kernel=replace(case.kernel, name="mine")).require_reference(path)


def test_the_records_of_an_outside_implementation():
    (timing,) = history.read(FORMAT_2 / "history.jsonl").timings
    assert Timings.load(FORMAT_2 / "timings.json").timings == [timing]
    assert (timing.implementation, timing.reference_counts) == ("mine.py", {"instructions": 12})
    results = Results.load(FORMAT_2 / "results.json")
    assert (results.verdict, results.results[0].built, len(results.undecided())) == ("passed", 2, 3)
    assert Fuzzing.load(FORMAT_2 / "fuzz.json").examples_by_worker == {"gw0": 2}


def test_the_pins_of_an_outside_implementation():
    mended = ReferenceImplementation()
    mended.name = "mine.py"
    for path in (FORMAT_2 / "pinned.json", *FORMAT_2.glob("*.npz")):
        assert pins.outcome_of(pins.load(path, mended)) == ("passed", "")
        assert pins.outcome_of(pins.load(path))[0] == "not run"
    assert mended.log.built == {"build_scatter": 2}


def test_a_saved_failure_with_a_schedule():
    (path,) = FORMAT_1.with_name("3").glob("*.npz")
    assert Case.load(path).schedule == 7
    assert pins.outcome_of(pins.load(path)) == ("passed", "")


def test_a_saved_failure_with_what_its_source_showed():
    (path,) = FORMAT_1.with_name("4").glob("*.npz")
    case = Case.load(path)
    assert {each.name for each in case.kernel.source_facts.shared_arrays} == {"row", "weights"}
    assert verify(case.kernel, *case.arguments).worst <= 1
    with pytest.raises(KernelFault, match=r"^syncwarp: "):
        verify(case.kernel, *case.arguments, strict=True)


def test_a_saved_failure_of_a_users_own_contract():
    (path,) = FORMAT_1.with_name("5").glob("*.npz")
    case = Case.load(path)
    with pytest.raises(WrongAnswer, match="8 of 8 elements of out are wrong"):
        verify(case.kernel, *case.arguments)


def test_a_saved_failure_in_clusters():
    (path,) = FORMAT_1.with_name("6").glob("*.npz")
    case = Case.load(path)
    assert case.kernel.cluster == (2, 1, 1)
    assert verify(case.kernel, *case.arguments).worst <= 1


def test_coverage():
    assert Coverage.load(FORMAT_1 / "coverage.json").remarks == ["no example reached k.cu:2-3"]
