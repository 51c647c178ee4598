"""Your kernel in your own tests: `pytest -p conformance.plugin`, and on a GPU with `-m gpu`."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import conformance
import strategies
from encoder.vendor import find_tool

BUGGY = pytest.mark.xfail(raises=(conformance.KernelFault, conformance.WrongAnswer))


@pytest.fixture(scope="session")
def cubin(tmp_path_factory):
    source, path = Path(__file__).with_name("scatter.cu"), tmp_path_factory.mktemp("nvcc") / "cubin"
    options = "-cubin", "-arch=sm_86", "-lineinfo"
    subprocess.run([find_tool("nvcc"), *options, source, "-o", path], check=True)
    return path


@pytest.mark.parametrize("name", ["scatter", pytest.param("scatter_plain", marks=BUGGY)])
@given(problem=strategies.problems("scatter", width=range(1, 200)), data=st.data())
def test_scatter(device, cubin, name, problem, data):
    kernel = conformance.load_kernel(
        cubin,
        name,
        grid=(problem.rows, (problem.width + 63) // 64),
        block=64,
        args=[problem.width, "ids", "source", "destination"],
        contract=problem.contract,
    )
    conformance.verify(kernel, *data.draw(strategies.arguments(problem.contract)), device=device)
