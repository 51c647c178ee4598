"""A user's own module with the name of one of our packages is named, from every way in."""

import subprocess
import sys
from pathlib import Path

import pytest

GENERATOR = """import reference_kernels as rk
def build(problem):
    return rk.build_gradient_update(problem.elements)
"""
PYTEST = "-m pytest -p conformance.plugin"


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "way_in", "works"),
    [
        ("encoder", "import conformance; conformance.launch", False),
        ("encoder", "from conformance.emulator import execute", False),
        ("encoder", "import reference_kernels", False),
        ("encoder", "import strategies", False),
        ("strategies", "from conformance import verify_all", False),
        ("strategies", "from conformance import launch", True),
    ],
)
def test_from_python(sassgate, name, way_in, works):
    Path(f"{name}.py").write_text("mine = 1\n")
    status, said = python("-c", way_in)
    assert (status == 0) == works
    assert f"{name}.py shadows sassgate's own package" in said.splitlines()[0 if works else -1]


@pytest.mark.parametrize("name", ["encoder", "strategies"])
def test_from_the_command_line(sassgate, name):
    Path(f"{name}.py").write_text("mine = 1\n")
    Path("gen.py").write_text(GENERATOR)
    status, said = python("-m", "conformance.cli", "verify", "gen.py:build", "--contract", "update")
    assert (status, said.count("\n")) == (2, 1)
    assert f"{name}.py shadows" in said
    assert f"{name}.py shadows" in python(*PYTEST.split())[1]


@pytest.mark.parametrize(
    ("gen", "helper", "status"),
    [
        ("from encoder import mine", "", 2),
        ("import os, encoder", "", 2),
        ("import helper", "from encoder import assemble", 2),
        ("import helper", "from encoder import mine", 2),
        ("", "import encoder", 0),
    ],
)
def test_beside_a_function(sassgate, gen, helper, status):
    """Ours would take the place of theirs, and might even have the function that they call."""
    Path("own").mkdir()
    Path("own/encoder.py").write_text("mine = assemble = 1\n")
    Path("own/helper.py").write_text(helper)
    Path("own/gen.py").write_text(f"{gen}\n{GENERATOR}")
    done = sassgate("verify", "own/gen.py:build", "--contract", "update", "--examples", 1)
    assert done.returncode == status
    assert "encoder.py shadows sassgate's own package `encoder`; rename it" in done.stderr


def test_beside_a_test(sassgate):
    Path("own").mkdir()
    Path("own/encoder.py").write_text("mine = 1\n")
    Path("own/test_it.py").write_text("from encoder import mine\n")
    status, said = python(*PYTEST.split(), "own")
    assert (status, "encoder.py shadows" in said) == (2, True)
