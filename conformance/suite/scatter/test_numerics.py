"""What the scatter's error bound alone would let through."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance import run
from conformance.suite.harness.pinnable import pinnable
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("numerics")


@pytest.mark.subject("scatter")
@given(seed=st.integers(0, 2**32 - 1), kind=st.sampled_from(["normal", "offset"]))
@pinnable("scatter-order")
def test_a_colliding_sum_is_that_of_some_order(implementation, device, seed, kind):
    kernel = implementation.program("scatter", rows=4, width=32, destination_rows=1)
    destination, source, ids = make_arguments(kernel.contract, kind, seed)
    orders = [sum(order, destination[0]) for order in permutations(source)]
    run(kernel, destination, source, ids, device=device)
    assert (destination == orders).any(axis=0).all(), "no order of the additions gives this sum"


@pytest.mark.subject("scatter")
def test_the_atomic_add_flushes_subnormals(implementation, device):
    tiny = 2.0**-126
    destination = np.array([[1e-39, 1.5 * tiny], [1e-39, -0.0]], np.float32)
    untouched = destination[1].tobytes()
    source = np.array([[0, -tiny]], np.float32)
    kernel = implementation.program("scatter", rows=1, width=2, destination_rows=2)
    run(kernel, destination, source, np.zeros(1, np.int32), device=device)
    assert destination[0].tolist() == [0, 0]
    assert destination[1].tobytes() == untouched
