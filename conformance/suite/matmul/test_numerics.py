"""What the product's error bound alone would let through."""

import numpy as np
import pytest

import reference_kernels as rk
from conformance import run

pytestmark = pytest.mark.gate("numerics")


@pytest.mark.subject("matmul AtB")
def test_transposing_through_fp32_keeps_every_finite_half(device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    left = halves[np.isfinite(halves)].reshape(32, -1)
    kernel = rk.build_matmul(left.shape[1], 32, 32, orientation="AtB")
    output = np.empty((left.shape[1], 32), np.float32)
    run(kernel, output, left, np.eye(32, dtype=np.float16), device=device)
    assert (output == left.T).all()
