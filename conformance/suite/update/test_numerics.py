"""The update rounds each operation on its own."""

import numpy as np
import pytest

from conformance import run

pytestmark = pytest.mark.gate("numerics")


@pytest.mark.subject("update")
def test_the_update_does_not_fuse(implementation, device):
    """Fused, the momentum would be -2^-54."""
    parameters, momentum, gradient = np.array([[1.0], [1 - 2.0**-27], [-1.0]])
    run(
        implementation.program("update", elements=1),
        parameters,
        momentum,
        gradient,
        1 + 2.0**-27,
        1.0,
        device=device,
    )
    assert (momentum[0], parameters[0]) == (0, 1), "each operation must round on its own"
