"""Lowered code, checked as far as it can be without a GPU."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import strategies
from conformance import run, verify
from conformance.judge.failures import assert_clean
from conformance.suite.harness.matrix import sampled
from conformance.suite.harness.profiles import examples
from conformance.suite.parameters import each_specified_subject, each_subject
from conformance.suite.spelling import as_nvdisasm_prints, tidied
from encoder import vendor
from encoder.arch import ARCHS, SM86
from encoder.arch.targets import loads_on
from encoder.cubin import read_cubin, write_cubin
from encoder.image import decode_program, words
from encoder.lowering import lower
from encoder.text.program import format_at
from reference_kernels.catalogue import NAMED, named_kernel
from strategies.data import make_arguments
from strategies.generated import MEMORY_BODIES, program_arguments, program_around

pytestmark = pytest.mark.gate("lowering")


def each_arch(count, topic):
    """Gives a test each `arch`, or in a sampled run `count` of them.

    Where SM86 code runs as it is, only our own lowering has a use for the target.
    """
    marked = [
        pytest.param(
            name, marks=[pytest.mark.reference_only] if loads_on(SM86.name, arch.sm) else []
        )
        for name, arch in sampled(ARCHS.items(), count, topic)
    ]
    return pytest.mark.parametrize("arch", marked)


def assert_agrees(implementation, lowered, arguments):
    """Clean and right. Ours also gives the original's bits, under that target's tensor cores."""
    assert_clean(lowered)
    outputs = verify(lowered, *arguments).outputs
    if implementation.is_reference:
        kernel = implementation.log.recipe.build()
        original = verify(kernel, *arguments, tensor_core=lowered.arch).outputs
        assert all(outputs[name].tobytes() == original[name].tobytes() for name in original)


@each_arch(2, "lowered kernels")
@each_subject
@settings(max_examples=examples(0.12))
@given(data=st.data())
def test_a_lowered_kernel_agrees_with_the_original(subject, arch, implementation, data):
    lowered = implementation.small(subject, arch)
    assert_agrees(implementation, lowered, data.draw(strategies.arguments(lowered.contract)))


@each_arch(len(ARCHS), "fixed builds")
@each_specified_subject
def test_the_fixed_builds_lower_rightly(subject, arch, implementation):
    """Drawn data starts with zeros, on which most faults do no harm."""
    for lowered in implementation.samples(subject, arch):
        assert_clean(lowered)
        verify(lowered, *make_arguments(lowered.contract, "normal"))


@each_arch(2, "named cubins")
@each_subject
def test_every_named_kernel_lowers_to_a_clean_valid_cubin(subject, arch, implementation):
    builds = (build for build in NAMED.values() if build.subject == subject)
    for lowered in implementation.each_of(builds, arch):
        stored = read_cubin(write_cubin(lowered))
        assert stored.image.startswith(lowered.image)
        assert_clean(stored)


@pytest.mark.subject("encoder")
@each_arch(2, "lowered programs")
@given(kernel=strategies.programs(), seed=st.integers(0, 2**32))
def test_a_lowered_program_agrees_with_the_original(arch, kernel, seed):
    assert_clean(kernel)
    assert_clean(lower(kernel, arch))
    original, lowered = program_arguments(seed), program_arguments(seed)
    run(kernel, *original, tensor_core=arch)
    run(kernel, *lowered, arch=arch)
    assert np.array_equal(original[0], lowered[0])


@pytest.mark.subject("encoder")
@each_arch(2, "named cubins")
def test_nvdisasm_reads_every_lowered_word_as_intended(arch):
    target = ARCHS[arch]
    kernels = [*map(named_kernel, NAMED)]
    kernels.append(program_around("top:;" + ";".join(MEMORY_BODIES) + "; @P0 BRA top"))
    distinct = {word for kernel in kernels for word in words(lower(kernel, arch).image)}
    image = b"".join(word.to_bytes(16, "little") for word in sorted(distinct))
    ours = [format_at(each, at) for at, each in enumerate(decode_program(image, target))]
    theirs = [tidied(text) for text in vendor.nvdisasm_words(image, target)]
    assert [as_nvdisasm_prints(text, target.sm) for text in ours] == theirs
