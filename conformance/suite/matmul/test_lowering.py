"""Lowered products, at any shape and on each architecture's tensor core."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance import verify
from conformance.suite.harness.profiles import examples
from conformance.suite.matmul import build_for, each_orientation
from conformance.suite.test_lowering import assert_agrees, each_arch

pytestmark = pytest.mark.gate("lowering")


@each_arch(2, "lowered products")
@each_orientation
@settings(max_examples=examples(0.12))
@given(data=st.data())
def test_a_lowered_product_agrees_with_the_original(orientation, arch, implementation, data):
    shape = data.draw(strategies.matmul_shapes([orientation]))
    lowered = implementation.lowered(build_for(shape), arch)
    assert_agrees(implementation, lowered, data.draw(strategies.arguments(lowered.contract)))


@each_orientation
def test_the_architectures_differ_in_their_tensor_cores(orientation):
    """Otherwise the agreement above would not show that each arithmetic is really used."""
    kernel = rk.build_matmul(32, 32, 64, orientation=orientation)
    arguments = strategies.data.make_arguments(kernel.contract, "normal")
    ampere, hopper = (
        verify(kernel, *arguments, arch=arch).outputs["output"] for arch in ("sm_86", "sm_90")
    )
    assert (ampere != hopper).any()
