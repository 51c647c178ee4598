"""The commands, pointed at an outside implementation."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from conformance.suite.harness.matrix import sampled
from conformance.suite.harness.xfails import KnownFailure, read_xfails
from encoder.errors import BadInput
from tests.conftest import ROOT
from tests.support.implementations import LOST_WAIT, SCATTER, write

MINE = "--implementation", "mine.py"


def check(sassgate, select, *options):
    done = sassgate("check", "-j", 1, "-k", select, *MINE, *options)
    return done, json.loads(Path("sassgate-out/results.json").read_text())


def outcomes(record):
    return {each["outcome"] for each in record["results"]}


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_the_example_in_javascript(sassgate):
    shutil.copy(ROOT / "examples/scatter.js", ".")
    done = sassgate("check", "--implementation-command", "node scatter.js", "-j", 2, "--json")
    record = json.loads(done.stdout)
    offered = {name for name, verdict in record["verdicts"].items() if verdict != "not offered"}
    assert (done.returncode, record["implementation"], offered) == (
        0,
        "node scatter.js",
        {"scatter"},
    )
    assert outcomes(record) == {"passed", "not offered", "not frozen"}

    assert sassgate("report").returncode == 0
    for page in ("report.md", "report.html", "junit.xml"):
        assert "node scatter.js" in Path("sassgate-out", page).read_text()


def test_the_literal_generator_fails_only_where_it_is_listed_to(sassgate):
    shutil.copy(ROOT / "examples/literal.py", "mine.py")
    listed = ROOT / "examples/literal-xfails.txt"
    done, record = check(sassgate, "admission", "--xfails", listed, "--profile", "seeded")
    assert (done.returncode, record["warnings"]) == (0, []), done.stdout
    assert outcomes(record) == {"passed", "known failure", "not offered"}


def test_known_failures_that_pass_or_match_nothing_are_reported(sassgate):
    write(LOST_WAIT)
    lines = ["*no_finding*scatter*  # the wait", "*manifest*Positive*  # once", "gone  # renamed"]
    Path("known.txt").write_text("\n".join([*lines, "test_no_race  # left out by -k"]))
    select = "scatter and (no_finding or manifest)"
    done = sassgate("check", "-j", 2, "-k", select, *MINE, "--xfails", "known.txt")
    warnings = [line for line in done.stdout.splitlines() if line.startswith("warning")]
    assert (done.returncode, "known failure (4): the wait" in done.stdout) == (0, True)
    assert warnings[0] == "warning: known.txt:3: gone matches no gate"
    assert warnings[1].startswith("warning: known.txt:2: test_structure.py::test_the_manifest")
    assert len(warnings) == 2


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("a.py::test_b[c d-1]", True),
        ("test_b[c d-1]", True),
        ("a.py::test_b", True),
        ("*[c*", True),
        ("test_", False),
        ("test_b[c]", False),
        ("test_?", False),
    ],
)
def test_what_a_known_failure_matches(pattern, matches):
    assert KnownFailure("", pattern, "").matches("a.py::test_b[c d-1]") == matches


def test_a_list_of_known_failures_as_people_save_it(tmp_path):
    path = tmp_path / "known.txt"
    path.write_bytes("\ufeff# all\r\n\r\n\ttest_a  # née #2 \r\n".encode())
    assert read_xfails(path) == [(f"{path}:3", "test_a", "née #2")]
    for contents, cause in (
        (b"test_a\n", ":1 gives no reason"),
        ("a # b".encode("utf-16"), "UTF-8"),
    ):
        path.write_bytes(contents)
        with pytest.raises(BadInput, match=cause):
            read_xfails(path)


def test_a_fault_comes_with_its_call_and_listing_and_replays_on_the_mended_code(sassgate):
    write(LOST_WAIT)
    done, _ = check(sassgate, "drawn_build and scatter")
    assert done.returncode == 1
    assert "To repeat the call: mine.build_scatter(1, 1, destination_rows=1)" in done.stdout
    assert "> /*00a0*/ [B------:R-:W-:Y:S15] RED" in done.stdout
    (saved,) = Path("sassgate-out/failures").iterdir()
    assert sassgate("replay", saved, *MINE).returncode == 1
    write(SCATTER)
    assert [sassgate("replay", saved, *how).returncode for how in ((), MINE)] == [1, 0]

    # The reference kernels' pass does not hide that failure.
    assert sassgate("check", "-j", 1, "-k", "scatter_at_each_limit").returncode == 0
    done = sassgate("report")
    assert (done.returncode, "FAILED check scatter of mine.py" in done.stdout) == (1, True)


def test_digests_are_frozen_in_the_current_folder_and_a_change_is_a_diff(sassgate):
    write(SCATTER)
    digests = "frozen_one and scatter_Positive"
    assert check(sassgate, digests, "--require-frozen")[0].returncode == 1
    assert sassgate("freeze", *MINE).returncode == 0
    assert len(json.loads(Path("sassgate-frozen.json").read_text())["kernels"]) == 4

    write(SCATTER.replace(".image", '.image + assemble("NOP")'))
    done, record = check(sassgate, "scatter_Positive and (frozen_one or manifest)")
    digest, counts = (each["reason"] for each in record["results"])
    assert (done.returncode, "`sassgate freeze --implementation mine.py` accepts" in digest) == (
        1,
        True,
    )
    assert "instructions = 13, where the specification has 12" in counts
    assert ("--- frozen" in digest, "+NOP" in counts) == (True, True)
    assert sassgate("freeze", "--check", *MINE).returncode == 1

    write("")
    assert check(sassgate, digests, "--require-frozen")[0].returncode == 1


def test_a_kernel_claims_only_its_contract_and_may_refuse_any_size(sassgate):
    write(
        """
        def build_matmul(m, n, k, *, orientation="ABt", **options):
            if options or orientation != "AB" or m % 128 or max(m, n, k) > 256:
                raise ValueError("only dense products of whole tiles")
            return rk.build_matmul(m, n, k, orientation=orientation, tuned=True)
        """
    )
    done, record = check(sassgate, "matmul and AB and not ABt")
    passed = {each["gate"] for each in record["results"] if each["outcome"] == "passed"}
    assert (done.returncode, passed) == (0, {"hazards", "numerics"}), done.stdout
    assert "build_matmul returned no bytes, so it claims only the contract" in done.stdout


@pytest.mark.parametrize(
    ("source", "remark"),
    [
        ("", "it offers nothing that these gates judge"),
        (
            SCATTER + "def build_gradient_update(elements):\n    raise ValueError\n",
            "build_gradient_update refused every case",
        ),
        (
            SCATTER.replace(
                ".image", '.image[:32] + b"\\xff" * 16 + rk.build_scatter(1, 1).image[48:]'
            ),
            "NOT RUN (1)",
        ),
    ],
    ids=["nothing offered", "nothing built", "an unknown word"],
)
def test_what_shows_nothing_is_no_pass(sassgate, source, remark):
    write(source)
    done, _ = check(sassgate, "no_race")
    assert (done.returncode, remark in done.stdout) == (3, True), done.stdout
    assert sassgate("report").returncode == 3


@pytest.mark.parametrize(("call", "gate"), [(1, "no_race"), (4, "drawn_build")])
def test_a_failure_that_comes_only_once_is_not_lost(sassgate, call, gate):
    write(
        f"""
        def build_scatter(*sizes, **options):
            with open("calls", "ab") as log:
                if log.write(b".") and log.tell() == {call}:
                    raise KeyError("only once")
            return rk.build_scatter(*sizes, **options).image
        """
    )
    done, _ = check(sassgate, f"scatter and {gate}")
    assert (done.returncode, "raised KeyError" in done.stdout) == (1, True), done.stdout


def test_bad_input_at_a_later_size_is_one_message_and_no_known_failure(sassgate):
    write(SCATTER.replace("return", 'return "MOV" if sizes[1] == 1024 else'))
    Path("known.txt").write_text("*  # everything")
    done, _ = check(sassgate, "no_finding and scatter", "--xfails", "known.txt")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.splitlines()[-1].startswith("sassgate: build_scatter(")
    assert "1024) returned str 'MOV', and must return bytes or a Kernel" in done.stderr


@pytest.mark.parametrize(
    "command",
    sampled(["check", "fuzz", "freeze", "bench", "hardware", "replay x.npz"], 2, "failed imports"),
)
def test_a_file_that_does_not_import_is_one_message(sassgate, command):
    write("import no_such_compiler")
    done = sassgate(*command.split(), *MINE)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, "mine.py cannot be imported" in message) == (2, True)
    assert "no_such_compiler" in message


def test_a_users_own_tests_run_beside_the_gates(sassgate):
    write(SCATTER)
    Path("test_own.py").write_text(
        dedent("""
        def test_plain():
            assert 1 + 1 == 2

        def test_through_the_fixture(implementation):
            assert implementation.build("scatter", rows=2, width=3).block == (3, 1, 1)
        """)
    )
    command = [sys.executable, "-m", "pytest", "-p", "conformance.plugin", "test_own.py"]
    done = subprocess.run(
        [*command, "--sassgate-implementation=mine"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, "2 passed" in done.stdout) == (0, True)


def test_each_implementation_has_a_history_and_baselines_of_its_own(sassgate):
    write(SCATTER)
    bench = "bench", "--device", "emulator", "--rounds", 10, "--no-gate", "-k", "emulate scatter"
    assert sassgate(*bench).returncode == sassgate(*bench, *MINE).returncode == 0
    assert sassgate("report", "--only-counts", "--pin").returncode == 0
    pinned = json.loads(Path("sassgate-baselines.json").read_text())["counts"]
    assert [*pinned] == ["emulate scatter", "emulate scatter of mine.py"]

    write(SCATTER.replace("return ", 'return assemble("NOP") + '))
    assert "times the speed of the reference kernel" in sassgate(*bench, *MINE).stdout
    done = sassgate("report", "--only-counts")
    assert done.returncode == 1
    assert "PASS         emulate scatter:" in done.stdout
    assert "FAIL         emulate scatter of mine.py:" in done.stdout
    for page in ("report.md", "report.html"):
        text = Path("sassgate-out", page).read_text()
        assert "instructions: 13, where the reference kernel has 12" in text

    write(LOST_WAIT)
    assert "not timed, since it is wrong: hazard" in sassgate(*bench, *MINE).stdout
    write("")
    assert sassgate(*bench, *MINE).returncode == sassgate("freeze", *MINE).returncode == 3
