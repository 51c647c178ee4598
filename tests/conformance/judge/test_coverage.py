"""Which lines ran, from Python, in LCOV's format, and in the report."""

import shutil
from pathlib import Path

import numpy as np

from conformance import launch
from conformance.emulator.core import attempt
from conformance.judge.coverage import LineTally
from tests.conftest import ROOT
from tests.support.nvcc import SOURCES, cubin_of, line_of


def line(text):
    name, number = line_of("arguments.cu", text).split(":")
    return name, int(number)


def branches(n, **options):
    args = [np.zeros(4096, np.float32), n]
    return launch(cubin_of("arguments.cu"), "branches", grid=1, block=1, args=args, **options)


def test_lines_add_up_and_one_that_never_ran_has_zero():
    result = branches(5)
    assert sum(result.lines.values()) == result.thread_instructions
    assert {key for key, count in result.lines.items() if not count} == {
        line("// guarded"),
        line("// looped"),
    }
    assert all(branches(2004).lines.values())
    assert LineTally([result, branches(1001)]).lines[line("// guarded")] > 0


def test_counts_are_the_same_when_fused_or_drawn(monkeypatch):
    plain = branches(2020).lines
    monkeypatch.setattr(attempt, "HOT", 7)
    assert branches(2020).lines == branches(2020, schedule=3).lines == plain


def test_text_is_counted_by_its_own_lines():
    text = "ISETP.EQ.AND P0, PT, RZ, RZ, PT\n@P0 EXIT\nNOP\nEXIT"
    counts = launch(text, grid=2, block=3).lines
    assert counts == {("<text>", 1): 6, ("<text>", 2): 6, ("<text>", 3): 0, ("<text>", 4): 0}


def test_run_writes_lcov_and_the_report_shows_the_source(sassgate):
    Path("k.cubin").write_bytes(cubin_of("arguments.cu"))
    command = "run", "k.cubin", "--kernel", "branches", "--grid", 1, "--block", 32, "f32[256]", 5
    assert sassgate(*command, "--lcov", "new/k.info").returncode == 0
    records = Path("new/k.info").read_text().splitlines()
    assert (records[0], records[-1]) == (f"SF:{SOURCES / 'arguments.cu'}", "end_of_record")
    assert f"DA:{line('// looped')[1]},0" in records
    found = sum(each.startswith("DA:") for each in records)
    assert records[-3:-1] == [f"LH:{found - 2}", f"LF:{found}"]
    sassgate("report")
    page = Path("sassgate-out/report.html").read_text()
    for shown in ("i &lt; n; i++)", "a 32-way bank conflict", "32 sectors an access where 4"):
        assert shown in page
    assert "does not go with gpu" in sassgate(*command, "--lcov", "x", "--device", "gpu").stderr


def test_verify_says_which_lines_no_example_reached(sassgate):
    shutil.copy(ROOT / "examples/softmax.toml", ".")
    source = (ROOT / "examples/softmax.cu").read_text()
    start = source.index("{", source.index("__global__ void softmax(")) + 1
    rare = '\n  if (width == 123456)\n    asm volatile("trap;");'
    Path("softmax.cu").write_text(source[:start] + rare + source[start:])
    number = source[:start].count("\n") + 3
    said = sassgate("verify", "softmax.toml", "--examples", 3, "--lcov", "k.info").stdout
    assert f"no example reached softmax.cu:{number}" in said
    assert f"DA:{number},0\n" in Path("k.info").read_text()
