"""Your Triton op in your own tests: `pytest -p conformance.plugin --sassgate-triton=sm_86`."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import conformance

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.autotune([triton.Config({"BLOCK": 256}), triton.Config({"BLOCK": 1024})], key=["n"])
@triton.jit
def swiglu_kernel(y, gate, up, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + at, at < n).to(tl.float32)
    tl.store(y + at, g * tl.sigmoid(g) * tl.load(up + at, at < n), at < n)


def swiglu(gate, up):
    y, n = torch.empty_like(gate), gate.numel()
    swiglu_kernel[lambda tuned: (triton.cdiv(n, tuned["BLOCK"]),)](y, gate, up, n)
    return y


def test_as_you_have_it_today():
    """Nothing here knows of sassgate, and every launch is checked."""
    gate, up = torch.randn(2, 1000, device=DEVICE)
    torch.testing.assert_close(swiglu(gate, up), torch.nn.functional.silu(gate) * up)


def test_at_many_sizes_and_on_hard_data():
    conformance.verify_op(
        swiglu,
        lambda gate, up: gate / (1 + np.exp(-gate)) * up,
        inputs={"gate": "bfloat16[n]", "up": "bfloat16[n]"},
        sizes={"n": range(1, 5000)},
        arrays="torch",
    )


def test_a_view_is_taken_for_a_contiguous_tensor():
    """The kernel has this bug. On a GPU it would read the wrong half, and say nothing."""
    gate, up = torch.randn(4, 200, device=DEVICE).chunk(2, dim=1)
    with pytest.raises(conformance.KernelFault, match="of gate, in a gap"):
        swiglu(gate, up)
