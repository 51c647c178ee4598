"""What the product's error bound alone would let through."""

import numpy as np
import pytest

from conformance import run, verify
from conformance.suite.matmul import each_orientation
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("numerics")


@pytest.mark.subject("matmul AtB")
def test_transposing_through_fp32_keeps_every_finite_half(implementation, device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    left = halves[np.isfinite(halves)].reshape(32, -1)
    kernel = implementation.program("matmul AtB", m=left.shape[1], n=32, k=32)
    output = np.empty((left.shape[1], 32), np.float32)
    run(kernel, output, left, np.eye(32, dtype=np.float16), device=device)
    assert (output == left.T).all()


@each_orientation
def test_a_long_product_is_exact(orientation, implementation, device):
    """The drawn shapes have few stages, and the bound of a long sum would hide a lost one."""
    kernel = implementation.build(f"matmul {orientation}", m=32, n=32, k=2048 + 32)
    arguments = make_arguments(kernel.contract, "small integers")
    assert verify(kernel, *arguments, device=device).worst == 0
