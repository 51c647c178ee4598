"""The tuned softmax: its causal mask, and its loads."""

import pytest

import reference_kernels as rk
from conformance import verify
from encoder.traits import Space
from strategies.data import make_arguments

pytestmark = pytest.mark.subject("tuned softmax")
numerics, counts = map(pytest.mark.gate, ("numerics", "counts"))


@numerics
@pytest.mark.parametrize("kind", ["normal", "peaked"])
@pytest.mark.parametrize("width", [1, 3, 50, 260, 516])
def test_the_causal_mask_restarts_for_each_head(width, kind, device, evidence):
    kernel = rk.build_softmax("causal-forward", rows=2 * width + 1, width=width, tuned=True)
    verified = verify(kernel, *make_arguments(kernel.contract, kind), device=device)
    assert (verified.outputs["output"][::width, 1:] == 0).all()
    evidence.saw(verified.worst)


@counts
@pytest.mark.parametrize("variant", ["forward", "backward"])
@pytest.mark.parametrize("width", [256, 1024, 8192])
def test_softmax_reads_each_element_once_in_128_bits(variant, width):
    kernel = rk.build_softmax(variant, rows=4, width=width, tuned=True)
    loads = [each for each in kernel.instructions if each.traits.loads]
    loads = [each for each in loads if each.traits.space is Space.GLOBAL]
    assert {each.modifier("width") for each in loads} == {"128"}
    assert 4 * len(loads) * kernel.block[0] == width * (2 if variant == "backward" else 1)
