"""The examples, run as their comments say. Each has a right kernel and one with a bug."""

import json
import re
import shutil
import subprocess
import sys
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

import pytest

from conformance.judge.cases import Case
from tests.conftest import ROOT
from tests.manual import BLOCK
from tests.support.nvcc import line_of

EXAMPLES = ROOT / "examples"
QUICK = "--examples", 15, "--seed", 0


@pytest.fixture(autouse=True)
def _copied(sassgate):
    shutil.copytree(EXAMPLES, Path.cwd(), dirs_exist_ok=True)


def test_a_source_file_and_its_toml_file(sassgate):
    assert sassgate("verify", "softmax.toml", *QUICK).stdout.startswith("PASSED")
    done = sassgate("verify", "softmax.toml", "--kernel", "softmax_racy", *QUICK, "--json")
    failure = json.loads(done.stdout)["failure"]
    assert (done.returncode, failure["kind"]) == (1, "race")
    assert failure["problem"] == {"rows": 1, "width": 33}
    assert line_of(EXAMPLES / "softmax.cu", "partials[threadIdx.x / 32]") in failure["message"]
    Path("softmax.cu").unlink()
    assert failure["message"] in sassgate("replay", failure["saved"]).stdout


def test_a_generator(sassgate):
    assert sassgate("verify", "matmul.toml", *QUICK).stdout.startswith("PASSED")
    sizes = "--set", "dtype=float32", "--set", "orientation=AB", "--set", "left_padding=0..4"
    done = sassgate("verify", "matmul.py:build_dense", "--contract", "matmul", *sizes, *QUICK)
    assert done.returncode == 1
    assert "shrunk to Problem('matmul', m=2, n=1, k=1, left_padding=1," in done.stdout


def test_a_pytest_file():
    assert "1 failed, 1 passed" in pytest_on("--runxfail", "--hypothesis-seed=0", "test_scatter.py")
    (saved,) = Path("sassgate-out/failures").iterdir()
    geometry = Case.load(saved).kernel.contract.geometry
    assert (geometry.rows, geometry.width, geometry.destination_rows) == (2, 1, 1)


def pytest_on(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "conformance.plugin", "-q", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def test_a_cuda_op():
    said = pytest_on("test_cuda_op.py")
    assert "3 passed, 1 skipped" in said, said


def test_a_triton_op():
    pytest.importorskip("triton")
    said = pytest_on("--sassgate-triton=sm_86", "test_triton_op.py")
    assert "3 passed" in said, said


def test_the_readmes_op_fails_as_it_shows():
    pytest.importorskip("triton")
    blocks = dict(BLOCK.findall((ROOT / "README.md").read_text()))
    Path("test_norm.py").write_text(blocks["python"])
    said = re.sub(r"(?m)^E +", "", pytest_on("test_norm.py"))
    assert OutputChecker().check_output(f"...{blocks['text']}...", said, ELLIPSIS), said
