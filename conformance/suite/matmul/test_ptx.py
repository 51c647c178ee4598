"""The PTX of a product with groups and padded rows."""

import pytest

import reference_kernels as rk
from conformance.suite.matmul import each_orientation
from conformance.suite.test_ptx import assert_ptx_gives_the_same_bits

pytestmark = pytest.mark.gate("ptx")


@each_orientation
def test_the_ptx_of_a_grouped_and_strided_product_gives_the_same_bits(orientation):
    assert_ptx_gives_the_same_bits(
        rk.build_matmul(64, 32, 96, orientation=orientation, groups=2, strides=(104, 112, 34))
    )
