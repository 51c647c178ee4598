"""What only a GPU can show: that it agrees with the emulator, and that the full sizes are right."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import strategies
from conformance import KernelFault, run, verify
from conformance.gpu.device import open_gpu
from conformance.suite.harness.profiles import examples
from conformance.suite.parameters import each_named_kernel, each_subject
from encoder.arch import PORTABLE
from encoder.form import Unit
from encoder.operands import RZ
from encoder.text.program import parse
from reference_kernels.families import data_for
from strategies.data import make_arguments
from strategies.generated import (
    COMPUTING_FORMS,
    MEMORY_BODIES,
    bodies_of,
    program_arguments,
    program_around,
)

pytestmark = pytest.mark.gpu
agreement = pytest.mark.gate("agreement")

# Published in the PTX manual, as (relative, absolute). The emulator rounds correctly.
MUFU_ERRORS = {
    "EX2": (2**-22, 2**-126),
    "RCP": (2**-23, 2**-126),
    "RSQ": (2**-22, 0),
    "SQRT": (2**-22, 0),
    "LG2": (2**-22, 2**-22),
    "SIN": (0, 2**-20),
    "COS": (0, 2**-20),
    "TANH": (2**-10, 2**-126),
}


def on_both(body, seed):
    """R8 to R23 and the predicates of every thread, from the emulator and from the GPU."""
    kernel, emulated, real = program_around(body), program_arguments(seed), program_arguments(seed)
    run(kernel, *emulated, arch=open_gpu().native_arch)
    try:
        run(kernel, *real, device="gpu")
    except KernelFault as fault:
        fault.add_note(f"in: {body}")
        raise
    return emulated[0], real[0]


def approximation_in(body):
    return next((each for _, each in parse(body, PORTABLE) if each.form.unit is Unit.MUFU), None)


def assert_same(body, emulated, real, excused=False):
    __tracebackhide__ = True
    differs = np.argwhere((emulated != real) & ~np.asarray(excused))
    if len(differs):
        thread, word = differs[0]
        pytest.fail(
            f"{body}: {len(differs)} words differ. In thread {thread}, word {word} is "
            f"{real[thread, word]:#010x} on the GPU and {emulated[thread, word]:#010x} emulated."
        )


@agreement
@pytest.mark.subject("encoder")
@pytest.mark.parametrize("form", COMPUTING_FORMS, ids=repr)
@settings(max_examples=examples(0.2))
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_a_form_computes_as_emulated(form, data, seed):
    body = data.draw(bodies_of(form))
    emulated, real = on_both(body, seed)
    excused = np.zeros(real.shape, bool)
    with np.errstate(all="ignore"):
        if form.unit is Unit.FP64:  # Which NaN's payload survives is not documented.
            excused = np.repeat(
                np.isnan(emulated.view("f8")) & np.isnan(real.view("f8")), 2, axis=1
            )
        elif (approximation := approximation_in(body)) and approximation.operand("d") != RZ:
            relative, absolute = MUFU_ERRORS[approximation.modifier("function")]
            word = approximation.operand("d").index - 8
            exact, got = (each[:, word].view("f4").astype("f8") for each in (emulated, real))
            excused[:, word] = np.abs(got - exact) <= (relative + 2**-24) * np.abs(exact) + absolute
    assert_same(body, emulated, real, excused)


@agreement
@pytest.mark.subject("encoder")
@pytest.mark.parametrize("body", MEMORY_BODIES, ids=lambda body: body[:60])
def test_a_memory_form_moves_as_emulated(body):
    assert_same(body, *on_both(body, seed=0))


@agreement
@pytest.mark.subject("encoder")
def test_loops_and_divergent_branches_run_as_emulated():
    body = (
        "LOP3.LUT R24, R0, 0x7, RZ, 0xc0, !PT; again: @P0 BRA odd; IMAD R8, R8, 0x3, R9; odd:;"
        "IADD3 R24, R24, -0x1, RZ; ISETP.GT.AND P3, PT, R24, RZ, PT; IADD3 R9, R9, R8, RZ;"
        "@P3 BRA again"
    )
    assert_same(body, *on_both(body, seed=0))


@agreement
@each_subject
@settings(max_examples=examples(0.4))
@given(data=st.data())
def test_a_kernel_computes_as_emulated(subject, implementation, data):
    """Bit for bit, unless MUFU or the order of atomics is involved; then both are within bounds."""
    kernel, gpu = implementation.small(subject), open_gpu()
    arch = gpu.native_arch if gpu.controls_of(kernel, "native") == "derived" else None
    arguments = data.draw(strategies.arguments(kernel.contract))
    emulated = verify(kernel, *arguments, arch=arch).outputs
    real = verify(kernel, *arguments, device="gpu").outputs
    for name, expected in kernel.contract.expect(*arguments).items():
        unsigned = f"u{real[name].itemsize}"
        excused = False
        if any(each.form.unit is Unit.MUFU or each.traits.atomic for each in kernel.instructions):
            excused = np.isfinite(expected.value) & (expected.bound > 0)
        elif real[name].dtype == np.float64:  # Which NaN's payload survives is not documented.
            excused = np.isnan(real[name]) & np.isnan(emulated[name])
        assert_same(subject, emulated[name].view(unsigned), real[name].view(unsigned), excused)


@pytest.mark.gate("full size")
@pytest.mark.parametrize(
    "device", ["gpu", pytest.param("gpu-ptx", marks=pytest.mark.gpu(route="ptx"))]
)
@each_named_kernel
def test_a_named_kernel_at_its_full_size(name, implementation, device, evidence):
    kernel = implementation.named(name)
    kinds = data_for(kernel.contract).full_size_kinds
    for kind in kinds if device == "gpu" else kinds[:1]:
        evidence.saw(verify(kernel, *make_arguments(kernel.contract, kind), device=device).worst)
