"""Whose problem an error is: bad input exits with 2, and a bug of ours says so and exits with 3."""

import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from conformance.cli import main
from reports.runs import UNFINISHED, read_runs
from tests.conftest import ROOT

OUT = Path("sassgate-out")
HISTORY = ROOT / "tests/stored/1/history.jsonl"
LONG, LONG_HEX = "9" * 5000, "0x" + "f" * 5000
RUN = "run", "k.sass", "--grid", "1", "--block", "1"
UPDATE = "--contract", "update", "--examples", "1"
VERIFY = "verify", "gen.py:build", *UPDATE
GENERATOR = """\
import sys, reference_kernels as rk
class Unprintable(Exception):
    def __str__(self):
        raise TypeError
def build(problem):
    return rk.build_gradient_update(problem.elements)
def indexes(problem):
    return [][0]
def converts(problem):
    return int("x")
def quits(problem):
    sys.exit(0)
def mumbles(problem):
    raise Unprintable
"""
LAUNCH = 'format = 1\ncontract = "update"\nblock = 1\nargs = []\n'
FILES = {
    "k.sass": "EXIT\n",
    "gen.py": GENERATOR,
    "quits.py": "raise SystemExit(0)",
    "nul.toml": f'{LAUNCH}grid = 1\ncode = "a\\u0000"',
    "hex.toml": f'{LAUNCH}code = "k.sass"\ngrid = [{LONG_HEX}]',
    "decimal.toml": f"format = {LONG}",
    "syntax.toml": "format = = 1",
    "cut/results.json": "{",
    "long/results.json": LONG,
    "latin/results.json": '"\udce9"',
}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, and returns its status and what it said of errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("hypothesis.configuration.__hypothesis_home_directory", None)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, errors="surrogateescape")
    Path("loop.toml").symlink_to("loop.toml")

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["sassgate", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().err

    return call


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("run", "k.sass", "--block", 1, "--grid", LONG), "limit of 1000 digits"),
        ((*RUN, "--trace", f"{LONG}/0"), "limit of 1000 digits"),
        ((*RUN, f"f32[{LONG}]"), "limit of 1000 digits"),
        ((*RUN, LONG_HEX), "limit of 1000 digits"),
        ((*RUN, "--constant", f"gain=i8:{LONG_HEX}"), "limit of 1000 digits"),
        ((*RUN, f"f32[0,{10**30}]"), "no shape that an array can have"),
        ((*RUN, f"f32[{','.join('1' * 70)}]"), "no shape that an array can have"),
        ((*RUN, "--device", "cpu"), "device must be one of emulator, gpu, gpu-ptx"),
        ((*VERIFY, "--set", f"elements={LONG}"), "limit of 1000 digits"),
        ((*VERIFY, "--set", f"elements=1..{LONG}"), "limit of 1000 digits"),
        (("verify", "nul.toml"), r"no file can have the name 'a\x00'"),
        (("verify", "hex.toml"), "hex.toml: it has an integer of more than 1000 digits"),
        (("verify", "decimal.toml"), "decimal.toml: "),
        (("verify", "syntax.toml"), "syntax.toml: Invalid value (at line 1"),
        (("verify", "loop.toml"), "loop.toml: Too many levels of symbolic links"),
        (("report", "--out", "cut"), "cannot read cut/results.json"),
        (("report", "--out", "long"), "cannot read long/results.json"),
        (("report", "--out", "latin"), "cannot read latin/results.json"),
        (
            ("report", "--pin", "--baselines=loop.toml", "--history", HISTORY),
            "loop.toml: Too many levels of symbolic links",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else value[0],
)
def test_what_a_library_cannot_read_is_bad_input(command, arguments, cause):
    status, said = command(*arguments)
    assert (status, said.count("\n")) == (2, 1), said
    assert cause in said


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("gen.py:indexes", "raised IndexError at line 8"),
        ("gen.py:converts", "raised ValueError at line 10"),
        ("gen.py:quits", "raised SystemExit at line 12"),
        ("gen.py:mumbles", "raised Unprintable at line 14"),
        ("quits.py:build", "importing quits.py raised SystemExit at line 1"),
        ("builtins:len", "raised TypeError"),
    ],
)
def test_what_a_users_code_raises_is_not_our_bug(command, function, cause):
    status, said = command("verify", function, *UPDATE)
    assert (status, said.count("\n"), read_runs(OUT)) == (2, 1, []), said
    assert cause in said


def raising(kind):
    def broken(*arguments, **options):
        raise kind("\x1b[2J")

    return broken


@pytest.mark.parametrize("kind", [ValueError, KeyError, AssertionError, ImportError, EOFError])
def test_anything_else_is_our_bug(command, monkeypatch, kind):
    monkeypatch.setattr("conformance.subjects.assembling.assemble", raising(kind))
    status, said = command("asm", "k.sass")
    assert (status, said.startswith("Traceback"), "\x1b" in said) == (3, True, False)
    assert kind.__name__ in said
    assert "a bug in sassgate, and not in your input" in said.splitlines()[-1]


@pytest.mark.parametrize(
    ("broken", "arguments"),
    [
        ("conformance.judge.running.execute", VERIFY),
        ("conformance.judge.plan_verification.identity_of", VERIFY),
        ("conformance.mutation.recording.run_campaign", ("check", "--mutants")),
        ("conformance.suite.harness.checking.run_suite", ("check",)),
        ("conformance.fuzz.running.Campaign", ("fuzz",)),
        ("conformance.bench.running.time_case", ("bench", "--device=emulator", "-k", "assemble")),
    ],
)
def test_our_bug_leaves_a_run_that_did_not_finish(command, monkeypatch, broken, arguments):
    monkeypatch.setattr(broken, raising(ValueError))
    status, said = command(*arguments)
    assert (status, "a bug in sassgate" in said) == (3, True)
    assert [(run.outcome, run.detail) for run in read_runs(OUT)] == [("not run", UNFINISHED)]


def test_a_run_that_our_bug_ended_is_over_once_the_kernel_loads(command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("conformance.judge.plan_verification.identity_of", raising(ValueError))
        assert command(*VERIFY)[0] == 3
    assert command(*VERIFY)[0] == 0
    assert [run.outcome for run in read_runs(OUT)] == ["passed"]


def test_our_bug_is_not_blamed_on_the_builder_that_ran_into_it(command, monkeypatch):
    monkeypatch.setattr("reference_kernels.model.audit.Counter", Mock(side_effect=ValueError))
    status, said = command(*VERIFY)
    assert (status, "ValueError" in said, "a bug in sassgate" in said) == (3, True, True)


def test_our_bug_is_not_blamed_on_a_saved_failure(command, monkeypatch):
    monkeypatch.setattr("conformance.judge.running.execute", raising(ValueError))
    assert command("replay", next(HISTORY.parent.glob("scatter*.npz")))[0] == 3


def test_a_name_that_the_terminal_cannot_encode_is_no_error(sassgate, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("é.sass").write_text("NOP\n")
    done = sassgate("lint", "é.sass")
    assert (done.returncode, done.stdout.startswith(r"\xe9.sass:1: off-the-end")) == (1, True)
