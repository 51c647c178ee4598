"""Lowered code, checked as far as it can be without a GPU."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import strategies
from conformance import run, verify
from conformance.judge.failures import assert_clean
from conformance.suite.harness.profiles import examples
from conformance.suite.parameters import each_subject
from conformance.suite.spelling import as_nvdisasm_prints, tidied
from encoder import vendor
from encoder.arch import ARCHS
from encoder.cubin import read_cubin
from encoder.image import decode_program, words
from encoder.lowering import lower
from encoder.text.program import format_at
from reference_kernels.catalogue import NAMED, SMALL, named_kernel
from strategies.generated import MEMORY_BODIES, program_arguments, program_around

pytestmark = pytest.mark.gate("lowering")
each_arch = pytest.mark.parametrize("arch", ARCHS)


def assert_agrees(kernel, arguments, arch):
    """Clean, and bit for bit the original's result under that architecture's tensor cores."""
    assert_clean(lower(kernel, arch))
    original = verify(kernel, *arguments, tensor_core=arch).outputs
    lowered = verify(kernel, *arguments, arch=arch).outputs
    assert all(lowered[name].tobytes() == original[name].tobytes() for name in original)


@each_arch
@each_subject
@settings(max_examples=examples(0.12))
@given(data=st.data())
def test_a_lowered_kernel_agrees_with_the_original(subject, arch, data):
    kernel = SMALL[subject]()
    assert_agrees(kernel, data.draw(strategies.arguments(kernel.contract)), arch)


@each_arch
@each_subject
def test_every_named_kernel_lowers_to_a_clean_valid_cubin(subject, arch):
    for kernel in (named_kernel(name) for name in NAMED if NAMED[name].subject == subject):
        stored = read_cubin(kernel.cubin(arch))
        assert stored.image.startswith(lower(kernel, arch).image)
        assert_clean(stored)


@pytest.mark.subject("encoder")
@each_arch
@given(kernel=strategies.programs(), seed=st.integers(0, 2**32))
def test_a_lowered_program_agrees_with_the_original(arch, kernel, seed):
    assert_clean(kernel)
    assert_clean(lower(kernel, arch))
    original, lowered = program_arguments(seed), program_arguments(seed)
    run(kernel, *original, tensor_core=arch)
    run(kernel, *lowered, arch=arch)
    assert np.array_equal(original[0], lowered[0])


@pytest.mark.subject("encoder")
@each_arch
def test_nvdisasm_reads_every_lowered_word_as_intended(arch):
    target = ARCHS[arch]
    kernels = [*map(named_kernel, NAMED)]
    kernels.append(program_around("top:;" + ";".join(MEMORY_BODIES) + "; @P0 BRA top"))
    distinct = {word for kernel in kernels for word in words(lower(kernel, arch).image)}
    image = b"".join(word.to_bytes(16, "little") for word in sorted(distinct))
    ours = [format_at(each, at) for at, each in enumerate(decode_program(image, target))]
    theirs = [tidied(text) for text in vendor.nvdisasm_words(image, target)]
    assert [as_nvdisasm_prints(text, target.sm) for text in ours] == theirs
