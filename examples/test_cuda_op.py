"""Your CUDA op in your own tests: `pytest -p conformance.plugin`, and on a GPU with `-m gpu`."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import conformance

SOURCE = Path(__file__).with_name("rms_norm.cu")
INPUTS = {"x": "bfloat16[rows, width]", "weight": "bfloat16[width]", "eps": 1e-5}
SIZES = {"rows": range(1, 9), "width": range(1, 5000)}


def rms_norm(x, weight, eps, define=()):
    rows, width = x.shape
    y = conformance.empty(x.shape, x.dtype)
    args = {"y": y, "x": x, "weight": weight, "width": width, "eps": eps}
    conformance.launch(SOURCE, grid=rows, block=128, args=args, define=define)
    return y


def reference(x, weight, eps):
    normed = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + eps)
    return normed if weight is None else normed * weight


@pytest.mark.parametrize("weight", ["bfloat16[width]", None])
def test_rms_norm(device, weight):
    if device == "gpu-ptx":
        pytest.skip("that route has only the reference kernels' instructions")
    conformance.verify_op(rms_norm, reference, INPUTS | {"weight": weight}, SIZES, device=device)


def test_a_missing_epsilon_is_found():
    with pytest.raises(conformance.WrongAnswer, match="on tiny data"):
        conformance.verify_op(partial(rms_norm, define=["NO_EPSILON"]), reference, INPUTS, SIZES)


def test_its_cost(track_op):
    """Skipped until `sassgate report --pin` has made a baseline of the first run."""
    track_op(rms_norm, reference, INPUTS, {"rows": 16, "width": 1024})
