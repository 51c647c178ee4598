"""Every kernel within its derived bound of float64, with outputs poisoned and padding watched."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
from conformance import verify
from conformance.judge.failures import assert_clean
from conformance.subjects.implementations.recipe import BuildRecipe
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.parameters import (
    each_specified_subject,
    for_each_listed,
    with_true_registers,
)
from reference_kernels.catalogue import SUBJECTS
from reference_kernels.families import data_for
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("numerics")


@for_each_listed("sizes", lambda member: member.drawn)
@given(data=st.data())
def test_a_drawn_build_keeps_its_contract(subject, sizes, implementation, device, evidence, data):
    kernel = implementation.build(subject, **data.draw(sizes))
    arguments = data.draw(strategies.arguments(kernel.contract))
    evidence.saw(verify(kernel, *arguments, device=device).worst)
    assert_clean(with_true_registers(kernel, SUBJECTS[subject].member))


@each_specified_subject
def test_the_fixed_builds_keep_their_contracts(subject, implementation, device, evidence):
    """So that no run depends on its draws to use every option, or to find a size that is built."""
    for kernel in implementation.samples(subject):
        for kind in data_for(kernel.contract).full_size_kinds:
            arguments = make_arguments(kernel.contract, kind)
            evidence.saw(verify(kernel, *arguments, device=device).worst)


@pinnable("build")
def assert_builds_cleanly(implementation, recipe: BuildRecipe):
    """What is replayed of a failure that came before there was any data."""
    assert_clean(with_true_registers(implementation.rebuild(recipe), recipe.build.member))
