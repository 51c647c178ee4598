"""Lowered products, at any shape and on each architecture's tensor core."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance import verify
from conformance.suite.harness.profiles import examples
from conformance.suite.matmul import each_orientation
from conformance.suite.test_lowering import assert_agrees, each_arch
from reference_kernels.matmul.build import build

pytestmark = pytest.mark.gate("lowering")


@each_arch
@each_orientation
@settings(max_examples=examples(0.12))
@given(data=st.data())
def test_a_lowered_product_agrees_with_the_original(orientation, arch, data):
    kernel = build(data.draw(strategies.matmul_shapes([orientation])))
    assert_agrees(kernel, data.draw(strategies.arguments(kernel.contract)), arch)


@each_orientation
def test_the_architectures_differ_in_their_tensor_cores(orientation):
    """Otherwise the agreement above would not show that each arithmetic is really used."""
    kernel = rk.build_matmul(32, 32, 64, orientation=orientation)
    arguments = strategies.data.make_arguments(kernel.contract, "normal")
    ampere, hopper = (
        verify(kernel, *arguments, arch=arch).outputs["output"] for arch in ("sm_86", "sm_90")
    )
    assert (ampere != hopper).any()
