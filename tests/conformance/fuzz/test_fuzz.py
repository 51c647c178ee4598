"""`sassgate fuzz`, and the faults that its admission properties must find."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from conformance.subjects.implementations.implementation import ReferenceImplementation
from conformance.suite import test_encoder as encoding
from conformance.suite.harness import pins
from conformance.suite.harness.recorder import Evidence
from conformance.suite.matmul import test_admission as admission
from reference_kernels.matmul import rules
from reference_kernels.matmul.shape import ORIENTATIONS
from reference_kernels.matmul.strategies import LIMITS
from reports.fuzz import Fuzzing, fuzz_summary

# The least change of each limit that alters its verdict on a well-formed shape: (lax, strict).
SHIFTS = {
    **dict.fromkeys(["m-positive", "n-positive", "k-positive"], (-1, 32)),
    **dict.fromkeys(["m-fits", "n-fits", "k-fits"], (1, -32)),
    "groups-positive": (-1, 1),
    "groups-fit": (1, -1),
    "left-grouped-words": (512, -1),
    "right-grouped-words": (512, -1),
    "output-grouped-words": (1024, -1),
    "left-stride-minimum": (-8, 1),
    "right-stride-minimum": (-8, 1),
    "output-stride-minimum": (-2, 1),
    "left-displacement": (17, -32),
    "output-displacement": (33, -32),
    "k-displacement": (1, -64),
    "left-plane-fits": (1, -128),
    "right-plane-fits": (1, -128),
    "output-plane-fits": (1, -64),
    "code-size": (14 * 16, -21 * 16 - 1),
}


def off_by_one(rule):
    def shifted(by):
        return replace(rule, limit=lambda shape: rule.limit_for(shape) + by)

    if rule.relation == "a multiple of":
        return {
            "lax": replace(rule, limit=rule.limit // 2),
            "strict": replace(rule, limit=rule.limit * 2),
        }
    if rule.relation == "equal to":
        return {
            "lax-below": replace(rule, relation="at most"),
            "lax-above": replace(rule, relation="at least"),
            "strict-below": shifted(-1),
            "strict-above": shifted(1),
        }
    return dict(zip(["lax", "strict"], map(shifted, SHIFTS[rule.name]), strict=True))


def fuzz_around(name):
    """The suite's properties that bear on a rule, seeded, and without shrinking."""
    ours = ReferenceImplementation()
    fixtures = ours, Evidence(), Counter()
    runs = [(admission.test_one_broken_rule_is_refused_by_name, name, *fixtures)]
    if name in LIMITS:
        runs.append((admission.test_a_shape_at_a_limit_keeps_it, name, *fixtures))
    runs += [(admission.test_admitted_shapes_are_admitted, each, ours) for each in ORIENTATIONS]
    for run in runs:
        run_seeded(*run)


def run_seeded(test, *parameters):
    @settings(max_examples=15, phases=[Phase.generate], derandomize=True, database=None)
    @given(st.data())
    def run(data):
        test.hypothesis.inner_test(*parameters, data)

    run()


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(fault, id=f"{rule.name}-{kind}")
        for rule in rules.RULES
        for kind, fault in off_by_one(rule).items()
    ],
)
def test_an_off_by_one_in_any_rule_is_found_and_pins(fault, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        planted = tuple(fault if rule.name == fault.name else rule for rule in rules.RULES)
        patch.setattr(rules, "RULES", planted)
        with pytest.raises(AssertionError) as failure:
            fuzz_around(fault.name)
        replay = pins.load(failure.value.plain_case.save_in(tmp_path))
        with pytest.raises(AssertionError):
            replay()
    replay()


def test_an_encoder_failure_pins_as_its_word(monkeypatch, tmp_path):
    decode = encoding.decode
    with monkeypatch.context() as patch:
        patch.setattr(encoding, "decode", lambda word, arch: decode(word & ~(1 << 127), arch))
        with pytest.raises(AssertionError) as failure:
            run_seeded(encoding.test_no_bit_goes_unread, encoding.ARCHS["sm_86"])
        saved = failure.value.plain_case.save_in(tmp_path)
        with pytest.raises(AssertionError):
            pins.load(saved)()
    assert json.loads(saved.read_text())["values"]["word"].startswith("0x")
    pins.load(saved)()


@pytest.fixture(autouse=True)
def keep_bytecode(monkeypatch):
    """Without it, every worker spends seconds rewriting the asserts of pytest's plugins."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def fuzz(sassgate, *options):
    done = sassgate("fuzz", "--json", *options)
    return done.returncode, json.loads(done.stdout)


def test_a_failure_on_a_gateway_shrinks_persists_and_pins(sassgate, plant):
    right, wrong = "MAX_GROUPS = 65535", "MAX_GROUPS = 65536"
    plant("reference_kernels/matmul/rules.py", right, wrong)
    select = ("-k", "refused and groups")
    gateways = ("--gateway", "popen", "--gateway", "popen//chdir=elsewhere")
    status, found = fuzz(sassgate, *select, "--examples", 10, "--pin", *gateways)
    (failure,) = found["failures"]
    (pinned,) = Path("sassgate-regressions").iterdir()
    shape = json.loads(pinned.read_text())["values"]["shape"]
    assert (status, failure["test"].endswith("[groups-fit]")) == (1, True)
    assert [shape[name] for name in ("m", "n", "k", "groups")] == [32, 32, 32, 65536]

    status, again = fuzz(sassgate, *select, "--examples", 10, "-j", 1)
    assert (status, [each["test"] for each in again["failures"]]) == (
        1,
        [str(pinned), failure["test"]],
    )
    assert next(iter(again["examples"])) == failure["test"]

    check = ("check", "-k", "pinned_case", "-j", 1)
    assert sassgate(*check).returncode == 1
    plant("reference_kernels/matmul/rules.py", wrong, right)
    assert sassgate(*check).returncode == 0


def test_a_numeric_failure_is_replayed_first_and_pins_its_inputs(sassgate, plant):
    plant(
        "reference_kernels/matmul/program.py",
        "op.imad(index, tile, TILE, row)",
        "op.imad(index, tile, 16, row)",
    )
    select = ("-k", "keeps_its_contract and ABt", "-j", 1)
    status, found = fuzz(sassgate, *select, "--examples", 50, "--pin")
    (pinned,) = Path("sassgate-regressions").iterdir()
    assert (status, pinned.name) == (1, Path(found["failures"][0]["case"]).name)
    pins.load(pinned)()  # This process has the kernel without the fault.

    # A first fresh example has one tile and passes, so only the stored one can fail here.
    status, again = fuzz(sassgate, *select, "--examples", 1)
    assert (status, [*again["examples"].values()]) == (1, [1])
    assert [each["test"] for each in again["failures"]] == [str(pinned), *found["examples"]]


def test_a_rule_that_never_decides_fails_the_run(sassgate, plant):
    plant(
        "conformance/suite/matmul/test_admission.py",
        "[rule.name for rule in RULES])",
        '[rule.name for rule in RULES if rule.name != "stages"])',
    )
    status, found = fuzz(sassgate, "-k", "test_admission", "--examples", 2, "-j", 1)
    assert (status, found["failures"], found["never_decided"]) == (1, [], ["stages"])
    assert [*found["decisions"]] == [rule.name for rule in rules.RULES]
    assert "never the deciding rule: stages" in fuzz_summary(
        Fuzzing.load(Path("sassgate-out/fuzz.json"))
    )


def test_other_properties_pass_without_the_rules_over_several_rounds(sassgate):
    done = sassgate("fuzz", "-k", "update_sizes", "--examples", 1002, "-j", 1)
    assert (done.returncode, "examples: 1002," in done.stdout) == (0, True)
    assert "round 2: up to 2 examples" in done.stderr
    assert [path.name for path in Path().iterdir()] == ["sassgate-out"]


def test_a_turn_that_runs_out_leaves_no_failure_behind(sassgate, plant):
    plant("conformance/fuzz/worker.py", "time.time() >= end_of_turn", "self._examples == 20")
    status, found = fuzz(sassgate, "-k", "shapes_are_admitted", "--examples", 100, "-j", 1)
    assert (status, [*found["examples"].values()]) == (0, [20, 20, 20])
    assert not Path("sassgate-out/examples").exists()


def test_a_property_that_got_no_time_is_not_a_pass(sassgate):
    status, found = fuzz(sassgate, "-k", "update_sizes", "--seconds", 0.001, "-j", 1)
    assert (status, [*found["not_run"]]) == (3, [*found["examples"]])


def test_a_gateway_that_does_not_start_is_not_a_pass(sassgate):
    status, found = fuzz(sassgate, "--gateway", "popen//python=./missing")
    assert (status, [*found["not_run"]]) == (3, ["campaign"])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--seconds 0", "must be a positive number"),
        ("--gateway pigeon", "is not a gateway"),
        ("--regressions newer", "it has format 3"),
        ("-k no_such_property -j 1", "no property matches"),
    ],
)
def test_bad_input_gets_status_2(sassgate, options, complaint):
    Path("newer").mkdir()
    Path("newer/case.json").write_text('{"kind": "case", "format": 3}')
    done = sassgate("fuzz", *options.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr.splitlines()[-1]
