"""What the scatter's error bound alone would let through."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
from conformance import run
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("numerics")


@pytest.mark.subject("scatter")
@given(seed=st.integers(0, 2**32 - 1), kind=st.sampled_from(["normal", "offset"]))
def test_a_colliding_sum_is_that_of_some_order(device, seed, kind):
    kernel = rk.build_scatter(4, 32, 1)
    destination, source, ids = make_arguments(kernel.contract, kind, seed)
    orders = [sum(order, destination[0]) for order in permutations(source)]
    run(kernel, destination, source, ids, device=device)
    assert (destination == orders).any(axis=0).all()


@pytest.mark.subject("scatter")
def test_the_atomic_add_flushes_subnormals(device):
    tiny = 2.0**-126
    destination = np.array([[1e-39, 1.5 * tiny], [1e-39, -0.0]], np.float32)
    untouched = destination[1].tobytes()
    source = np.array([[0, -tiny]], np.float32)
    run(rk.build_scatter(1, 2, 2), destination, source, np.zeros(1, np.int32), device=device)
    assert destination[0].tolist() == [0, 0]
    assert destination[1].tobytes() == untouched
