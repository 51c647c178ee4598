"""Compiled kernels against the emulator, and the replay. Every record here is the stand-in's."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from conformance.hardware import comparing
from conformance.hardware.capturing import NAN_PAYLOAD
from conformance.hardware.comparing import compared, replayed
from conformance.hardware.workloads import workloads
from conformance.suite.corpus import CASES, CorpusCase
from conformance.suite.harness.matrix import sampled
from encoder.arch import ARCHS
from reports.comparisons import pack, unpack
from reports.errors import BadRecord
from reports.hardware import HardwareRecord, newest_records
from tests.conftest import ROOT
from tests.test_records import assert_replays

EXACT = "float_arithmetic"
CHOSEN = [EXACT, "double_arithmetic", "fast_intrinsics", "divide_int", "tickets", "global_atomics"]
CHOSEN += ["drawn-0"]
ONLY_COMPARISONS = """
import sys
sys.modules["elftools"] = None
from conformance.bench import gpu as timing
from conformance.hardware import capturing, probes, session
timing.CASES.clear()
# A GPU answers at once, but the stand-in may first spend ten seconds compiling meanings.
capturing._DEADLINE_SECONDS = probes._DEADLINE_SECONDS = 120
kept = dict(probes.PROBES)
for name in [*probes.PROBES][1:]:
    del probes.PROBES[name]
session.HardwareSession._run_gates = lambda *_: None
listed, session.any_seed = session.workloads, lambda _: 0  # As the seeded profile would have it.
session.workloads = lambda *given: [each for each in listed(*given) if {wanted}]
{setup}
from conformance.cli import main
main()
"""


def visit(folder, wanted, *options, arch="sm_86", setup="", **settings):
    """The record of a run that makes only the comparisons that are wanted."""
    path = os.pathsep.join(map(str, [ROOT / "tests/standin/site", ROOT]))
    environment = os.environ | {
        "PYTHONPATH": path,
        "STAND_IN": json.dumps({"gpus": [arch]} | settings),
    }
    for name in ("PYTEST_XDIST_WORKER", "CUDA_VISIBLE_DEVICES"):
        environment.pop(name, None)
    script = ONLY_COMPARISONS.format(wanted=wanted, setup=setup)
    command = [sys.executable, "-c", script, "hardware", *options]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    (record,) = newest_records(folder / "sassgate-out")
    return record


@pytest.fixture(scope="module", params=sampled(ARCHS, 1, "comparisons"))
def record(request, tmp_path_factory):
    return visit(tmp_path_factory.mktemp("visit"), f"each.name in {CHOSEN}", arch=request.param)


def named(record, name):
    return next(each for each in record.comparisons if each.name == name)


def with_output(comparison, dtype, change):
    """As if the GPU had left something else in the first buffer."""
    (launch,) = comparison.launches
    first, *rest = launch.arguments
    output = np.frombuffer(unpack(first.after), dtype).copy()
    change(output)
    arguments = [replace(first, after=pack(output.tobytes())), *rest]
    return replace(comparison, launches=[replace(launch, arguments=arguments)])


def flip(at, bits):
    def change(output):
        output[at] ^= output.dtype.type(bits)

    return change


def again(record, comparison):
    return compared(comparison, unpack(record.cubins[comparison.code]))


def test_a_record_replays_bit_for_bit_and_says_what_made_it(record, sassgate):
    assert {each.name: (each.outcome, each.excuses) for each in record.comparisons} == {
        name: ("passed", []) for name in CHOSEN
    }
    assert named(record, EXACT).seed == CASES[EXACT].seed
    assert_replays(record)
    record.save(Path("record.json"))
    done = sassgate("replay", "record.json")
    assert (done.returncode, f"{len(CHOSEN)} bit for bit" in done.stdout) == (0, True)
    assert f"recorded on a stand-in for {record.gpu['arch']}, NOT a GPU" in done.stdout

    wrong = replace(record, comparisons=[with_output(named(record, EXACT), "u4", flip(70, 1))])
    wrong.save(Path("record.json"))
    done = sassgate("replay", "record.json", "--json")
    detail = json.loads(done.stdout)["kernels"][f"corpus/{EXACT}"]["detail"]
    assert (done.returncode, "of args[0] differ. Element 70 is 0x" in detail) == (1, True)
    with pytest.raises(AssertionError, match=f"corpus/{EXACT}: failed"):
        assert_replays(wrong)
    assert sassgate("replay", ROOT / "tests/stored/3/hardware.json").returncode == 3


def test_a_replay_fails_when_the_emulator_changes(record, monkeypatch):
    def lazy(*arguments, **options):
        return launch(*arguments, **options, blocks=[0])

    launch = comparing.launch
    monkeypatch.setattr(comparing, "launch", lazy)
    outcomes = {each.name: each.outcome for each in replayed(record)}
    assert {outcomes[name] for name in (EXACT, "divide_int", "tickets")} == {"failed"}


def swap_two_tickets(output):
    output[[0, 1]] = output[[1, 0]]


@pytest.mark.parametrize(
    ("name", "dtype", "change", "excuse"),
    [
        ("tickets", "u4", swap_two_tickets, comparing.ORDER),
        ("tickets", "u4", flip(0, 1), None),
        ("global_atomics", "u4", flip(0, 1), None),
        ("fast_intrinsics", "u4", flip(0, 1), comparing.APPROXIMATE),
        ("fast_intrinsics", "u4", flip(0, 1 << 16), None),
        ("divide_int", "u4", flip(200, 1), None),
    ],
)
def test_a_difference_passes_only_with_a_cause_and_the_answers_consent(
    record, name, dtype, change, excuse
):
    found = again(record, with_output(named(record, name), dtype, change))
    assert (found.outcome, found.excuses) == (("passed", [excuse]) if excuse else ("failed", []))
    notes = replace(record, comparisons=[found]).results.results[1].notes
    assert notes == ([f"{name} was compared {excuse}"] if excuse else [])


def test_only_the_payload_of_a_double_nan_is_open(record):
    doubles = named(record, "double_arithmetic")
    output = np.frombuffer(unpack(doubles.launches[0].arguments[0].after))
    nan, number = np.isnan(output).argmax(), np.isfinite(output).argmax()
    changes = flip(nan, NAN_PAYLOAD), flip(nan, 1 << 60), flip(number, 1)
    found = [again(record, with_output(doubles, "u8", each)) for each in changes]
    assert [each.outcome for each in found] == ["passed", "failed", "failed"]
    assert found[0].excuses == [comparing.OPEN]


def test_a_record_outlives_the_answers_of_its_day(record, monkeypatch):
    near, nearer = (
        with_output(named(record, "fast_intrinsics"), "u4", flip(at, 1)) for at in (0, 1)
    )
    accepted = again(record, near)
    monkeypatch.setattr(CorpusCase, "seed", 1)
    unseen = replace(nearer, accepted=accepted.accepted)
    found = [again(record, each).outcome for each in (named(record, EXACT), accepted, unseen)]
    assert found == ["passed", "passed", "not run"]


def test_a_failure_stands_in_the_report_until_it_is_tried_again(record, tmp_path):
    def after(outcome, day):
        tried = [replace(named(record, EXACT), outcome=outcome)]
        replace(record, date=day, comparisons=tried).save(tmp_path / f"stand-in-{day}.json")
        return newest_records(tmp_path)[0].comparisons[0].outcome

    assert [*map(after, ("failed", "not run", "passed"), "123")] == ["failed", "failed", "passed"]


def test_damaged_launches_are_refused(record, tmp_path):
    replace(record, cubins={}).save(tmp_path / "record.json")
    with pytest.raises(BadRecord, match="lacks the cubin of 'corpus/"):
        HardwareRecord.load(tmp_path / "record.json")
    for damaged in ("?", pack(bytes(99))[:8], pack(bytes(2**26 + 1))):
        with pytest.raises(BadRecord, match="packed bytes"):
            replayed(replace(record, cubins=dict.fromkeys(record.cubins, damaged)))


WITHOUT_NVCC = """
from encoder import vendor
def find_tool(name, find=vendor.find_tool):
    if name == "nvcc":
        raise vendor.ToolMissing("nvcc was not found")
    return find(name)
vendor.find_tool, session.LAUNCHES_BYTES = find_tool, 100
"""


def test_what_is_not_compiled_or_not_kept_is_no_pass(tmp_path):
    record = visit(tmp_path, "each.name in ('tickets', 'drawn-0')", setup=WITHOUT_NVCC)
    found = [(each.outcome, each.detail) for each in (*record.comparisons, *replayed(record))]
    missing, unkept = "nvcc was not found", "the record had no room for its launches"
    assert found == [
        ("not run", missing),
        ("passed", ""),
        ("not run", missing),
        ("not run", unkept),
    ]


WRONG_GRANULE = """
from conformance.emulator.memory import layout
probes.PROBES.update({name: probe for name, probe in kept.items() if "as emulated" in name})
layout._SHARED_GRANULE *= 4
"""


@pytest.mark.parametrize("arch", sampled(ARCHS, 1, "assumed words"))
def test_a_probe_refutes_only_the_word_that_the_emulator_has_wrong(tmp_path, arch):
    """The stand-in's own emulator is in another process, and stays as it is."""
    record = visit(tmp_path, "False", arch=arch, setup=WRONG_GRANULE)
    assert len(record.probes) == (9 if ARCHS[arch].sm < 90 else 22)
    unpassed = {each.assumption: each.outcome for each in record.probes if each.outcome != "passed"}
    assert unpassed["%total_smem_size is as emulated"] == "failed"
    assert all("smem" in name and "dynamic" not in name for name in unpassed), record.probes
    assert {*unpassed.values()} == {"failed"}, record.probes


def test_a_fault_on_the_gpu_fails_and_stays_failed(tmp_path):
    record = visit(tmp_path, "each.name == 'drawn-0'", faults=True)
    assert "ILLEGAL_ADDRESS" in record.comparisons[0].detail
    assert [each.outcome for each in replayed(record)] == ["failed"]


@pytest.mark.parametrize("arch", sampled(ARCHS, 1, "all comparisons"))
def test_every_kernel_can_be_recorded(tmp_path, arch):
    """A sampled run takes one source and one group of expressions."""
    listed = workloads(ARCHS[arch], "", 0)
    sources = sampled(sorted({each.source.stem for each in listed if each.source}), 1, "sources")
    others = sampled([each.name for each in listed if not each.source], 2, "expressions")
    wanted = f"each.source.stem in {sources} if each.source else each.name in {others}"
    record = visit(tmp_path, f"({wanted})", arch=arch)
    assert record.comparisons
    assert [
        (each.title, each.detail) for each in record.comparisons if each.outcome != "passed"
    ] == []
    assert all(each.launches for each in record.comparisons), "the record has no room for some"
