"""The TOML file and the function of `sassgate verify`, and what each mistake in them is told."""

import json
import re
from pathlib import Path

import pytest

from conformance.subjects.plans import expressions
from conformance.subjects.plans.toml import read_plan
from encoder import assemble
from reference_kernels import Problem
from tests.conftest import ROOT

EXAMPLE = (ROOT / "examples/softmax.toml").read_text()
MISTAKES = [
    ("format = 1", "format = 2\nlater = 1", "it has format 2, and this release reads 1"),
    ("format = 1", "", "format is missing"),
    ("grid =", "gird =", "there is no key 'gird'; did you mean grid?"),
    ('grid = "rows"', "", "grid is missing"),
    ('"rows"', "1.5", "grid: 1.5 is neither an integer nor an expression"),
    ('"rows"', '"row"', "grid: 'row' is unknown; did you mean rows?"),
    ('"rows"', '"rows / 2"', "use // or ceil_div"),
    ('"rows"', '"cdiv(rows, 2)"', "did you mean ceil_div?"),
    ('"rows"', "rows", "line 6"),
    ('contract = "softmax"', 'contract = "sofmax"', "did you mean softmax?"),
    ('"scores"', '"score"', "args: 'score' is unknown; did you mean scores?"),
    ('"scores"', '"scores + 4"', "scores is no size"),
    ('"width"]', '"int:width"]', "there is no type int"),
    ("width = {", "widht = {", "[problem]: there is no key 'widht'; did you mean width?"),
    ("max = 300", "maximum = 300", "width: there is no key 'maximum'"),
    ("max = 300", "max = 3, multiple = 4", "width has no multiple of 4 from 1 to 3"),
    ("min = 1, max = 300", "min = 0, max = 3", "width must be an integer from 1"),
    ("{ min = 1, max = 300 }", "[1, 300]", "a list could mean a range or choices"),
    ("[problem]", "[problem]\ndata = []", "data belongs above this table"),
    ("[problem]", 'data = ["nromal"]\n[problem]', "did you mean normal?"),
    ("[problem]", 'function = "a:b"\n[problem]', "a function makes its own launch"),
]


@pytest.mark.parametrize(("old", "new", "complaint"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_a_mistake_is_named(tmp_path, old, new, complaint):
    assert old in EXAMPLE
    (tmp_path / "k.toml").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(ValueError, match=rf"k\.toml: .*{re.escape(complaint)}"):
        read_plan(tmp_path / "k.toml")


def test_a_launch_follows_the_sizes_in_a_file_saved_on_windows(tmp_path):
    text = EXAMPLE.replace('"width"]', '"i64:-width", 0.5, "log2_e"]').replace(
        '"rows"', '[2, "rows"]'
    )
    text = text.replace("max = 300", "max = 300, multiple = 8").replace(".cu", ".cubin")
    (tmp_path / "k.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "softmax.cubin").write_bytes(assemble("EXIT"))
    plan = read_plan(tmp_path / "k.toml")
    assert plan.sizes == {"rows": range(1, 5), "width": range(8, 301, 8)}
    kernel = plan.build(Problem("softmax", rows=3, width=40))
    assert (kernel.grid, kernel.block, kernel.shared_bytes) == ((2, 3, 1), (64, 1, 1), 8)
    assert kernel.args == ("scores", "output", -40, 0.5, "log2_e")
    assert [each.offset for each in kernel.parameters] == [0, 8, 16, 24, 28]


@pytest.mark.parametrize(
    "text", ["__import__('os')", "n.real", "9**9**9", "1 << n", "[n]", "min(n)", "True", "n // 0"]
)
def test_an_expression_is_only_arithmetic(text):
    with pytest.raises(ValueError, match=r"not allowed|no function|divides by zero"):
        expressions.parse(text, ["n"])({"n": 5})


FUNCTIONS = """\
import reference_kernels as rk
def chatty(problem):
    print("building")
    return rk.build_gradient_update(problem.elements)
def never(problem):
    return None
def broken(problem):
    return problem.element
"""


def test_a_function_from_the_command_line(sassgate):
    Path("mine.py").write_text(FUNCTIONS)
    options = "--contract", "update", "--examples", 3
    done = sassgate("verify", "mine:chatty", *options, "--set", "may_fuse=false", "--json")
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (0, 3)
    done = sassgate("verify", "mine.py:never", *options)
    assert (done.returncode, done.stdout[:18]) == (3, "nothing was tested")
    done = sassgate("verify", "mine.py:broken", *options)
    assert done.returncode == 2
    assert re.fullmatch(r".*AttributeError at line 8: .*did you mean elements\?.*\n", done.stderr)
