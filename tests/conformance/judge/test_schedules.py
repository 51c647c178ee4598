"""A result that depends on the order of warps or blocks, which `verify` draws."""

import re

import numpy as np
import pytest

import reference_kernels as rk
import strategies
from conformance import WrongAnswer, load_kernel, run, verify, verify_all
from conformance.judge.cases import Case
from conformance.judge.replaying import replay_file
from strategies.data import make_arguments
from tests.support.nvcc import SOURCES, cubin_of

SIZES = {"rows": 200, "width": 64, "destination_rows": 1}
PROBLEM = rk.Problem("scatter", **SIZES)


def losing_updates(problem):
    return load_kernel(
        cubin_of("ordering.cu"),
        "volatile_scatter",
        grid=problem.rows,
        block=problem.width,
        args=[problem.width, "ids", "source", "destination"],
        contract=problem.contract,
    )


def first_failure(kernel, arguments):
    """One order in a few loses no update."""
    with pytest.raises(WrongAnswer, match="depends on the order") as caught:
        [verify(kernel, *arguments) for _ in range(30)]
    return caught.value


def test_a_saved_failure_keeps_the_order_that_showed_it(tmp_path):
    kernel, arguments = losing_updates(PROBLEM), make_arguments(PROBLEM.contract, "normal")
    assert verify(kernel, *arguments, schedule=None).worst <= 1
    failure = first_failure(kernel, arguments)
    path = failure.case.save(tmp_path)
    seed = Case.load(path).schedule
    assert f"schedule={seed}" in str(failure)
    np.testing.assert_array_equal(replay_file(path).failure.wrong, failure.wrong)
    with pytest.raises(WrongAnswer) as again:
        verify(kernel, *arguments, schedule=seed)
    assert str(again.value) in str(failure)


def test_a_search_draws_the_same_orders_from_the_same_seed():
    def message():
        with pytest.raises(WrongAnswer, match="depends on the order") as caught:
            verify_all(losing_updates, strategies.problems("scatter", **SIZES), examples=30, seed=5)
        return str(caught.value)

    assert message() == message()


def test_what_verify_returns_does_not_vary():
    kernel = rk.build_scatter(64, 256, 2)
    arguments = make_arguments(kernel.contract, "normal")
    assert len({verify(kernel, *arguments).outputs["destination"].tobytes() for _ in range(5)}) == 1


def test_the_command_takes_a_schedule(sassgate, tmp_path):
    def order(*options):
        launch = "--kernel", "append", "--grid", 8, "--block", 32, "i32[256]", "i32[1]", 0
        done = sassgate("run", SOURCES / "ordering.cu", *launch, *options)
        return np.load(tmp_path / re.search(r"became (.*)", done.stdout)[1]).tolist()

    assert order() == sorted(drawn := order("--schedule", 3)) != drawn


@pytest.mark.parametrize(("ids", "is_contended"), [([0, 1, 2], False), ([0, 1, 0], True)])
def test_the_order_matters_only_where_updates_meet(ids, is_contended):
    destination, source = np.zeros((2, 3, 256), np.float32)
    execution = run(rk.build_scatter(3, 256, 3), destination, source, np.array(ids, np.int32))
    assert execution.is_contended == is_contended
