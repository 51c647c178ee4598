"""Your kernel in your own tests: `pytest -p conformance.plugin`, and on a GPU with `-m gpu`."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import conformance
import strategies

BUGGY = pytest.mark.xfail(raises=(conformance.KernelFault, conformance.WrongAnswer))


@pytest.mark.parametrize("name", ["scatter", pytest.param("scatter_plain", marks=BUGGY)])
@given(problem=strategies.problems("scatter", width=range(1, 200)), data=st.data())
def test_scatter(device, name, problem, data):
    kernel = conformance.load_kernel(
        Path(__file__).with_name("scatter.cu"),
        name,
        grid=(problem.rows, (problem.width + 63) // 64),
        block=64,
        args=[problem.width, "ids", "source", "destination"],
        contract=problem.contract,
    )
    conformance.verify(kernel, *data.draw(strategies.arguments(problem.contract)), device=device)
