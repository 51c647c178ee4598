"""The tuned scatter: its order of addition, and its own check of ids."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
from conformance import run
from conformance.emulator import execute
from conformance.suite.harness.profiles import examples
from reference_kernels.model.drawing import near_limits
from strategies.data import make_arguments

pytestmark = pytest.mark.subject("tuned scatter")
numerics, bounds = map(pytest.mark.gate, ("numerics", "bounds"))


@numerics
@settings(max_examples=examples(0.4))
@given(
    rows=near_limits(1, 70, also=(32, 64)),
    width=st.sampled_from([3, 132]),
    seed=st.integers(0, 2**32),
)
def test_the_ordered_scatter_adds_in_source_order(device, rows, width, seed):
    kernel = rk.build_scatter(rows, width, 4, tuned=True, ordered=True)
    destination, source, ids = make_arguments(kernel.contract, "normal", seed)
    in_order = destination.copy()
    np.add.at(in_order, ids[0], source)
    run(kernel, destination, source, ids, device=device)
    assert destination.tobytes() == in_order.tobytes()


@bounds
@pytest.mark.parametrize("ordered", [False, True])
def test_a_bad_id_is_skipped_even_if_the_launch_does_not_check(ordered):
    destination, ids = np.zeros((4, 256), np.float32), np.array([2, -1, 4, 2**24 + 1, 0], np.int32)
    kernel = rk.build_scatter(5, 256, 4, tuned=True, ordered=ordered)
    execute(kernel, [destination.reshape(-1), np.ones(5 * 256, np.float32), ids])
    assert destination.sum(axis=1).tolist() == [256, 0, 256, 0]
