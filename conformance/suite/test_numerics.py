"""Every kernel within its derived bound of float64, with outputs poisoned and padding watched."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
from conformance import verify
from conformance.judge.failures import assert_clean
from conformance.suite.parameters import for_each_listed, with_true_registers
from reference_kernels.catalogue import SUBJECTS

pytestmark = pytest.mark.gate("numerics")


@for_each_listed("sizes", lambda member: member.drawn)
@given(data=st.data())
def test_a_drawn_build_keeps_its_contract(subject, sizes, device, evidence, data):
    build = SUBJECTS[subject]
    kernel = build(**data.draw(sizes))
    arguments = data.draw(strategies.arguments(kernel.contract))
    evidence.saw(verify(kernel, *arguments, device=device).worst)
    assert_clean(with_true_registers(kernel, build.member))
