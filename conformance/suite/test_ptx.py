"""The PTX means what the machine code does: ptxas compiles it, and the emulator runs both."""

from dataclasses import replace

import numpy as np
import pytest

from conformance import verify
from conformance.suite.parameters import each_subject
from encoder import EncodingError, vendor
from encoder.arch import SM86
from encoder.cubin import read_cubin
from encoder.image import decode_program
from encoder.lowering.constants import packed
from encoder.ptx import to_ptx
from reference_kernels.catalogue import SMALL
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("ptx")


def compiled(kernel, ptx):
    """What ptxas makes of the PTX, under the kernel's launch and contract."""
    binary = read_cubin(vendor.ptxas(ptx, SM86.name))
    return replace(
        kernel,
        image=binary.image,
        registers=binary.registers,
        shared_bytes=binary.shared_bytes,
        parameters=packed(kernel.parameters),
        parameter_base=binary.parameter_base,
        telemetry=None,
    )


def runnable(kernel):
    try:
        decode_program(kernel.image)
    except EncodingError as error:
        pytest.skip(f"ptxas emitted something that the emulator cannot run: {error}")
    return kernel


def assert_same_outputs(kernel, recompiled, arguments):
    __tracebackhide__ = True
    expected, actual = (verify(each, *arguments).outputs for each in (kernel, recompiled))
    for name, wanted in expected.items():
        bits = f"u{wanted.itemsize}"
        np.testing.assert_array_equal(
            actual[name].view(bits), wanted.view(bits), f"bits of {name} on {arguments!r}"
        )


def assert_ptx_gives_the_same_bits(kernel):
    """No order of colliding additions is promised, but the emulator takes the same each time."""
    recompiled = runnable(compiled(kernel, to_ptx(kernel)))
    for kind in ("normal", "wide", "subnormal"):
        assert_same_outputs(kernel, recompiled, make_arguments(kernel.contract, kind))


@each_subject
def test_the_compiled_ptx_gives_the_same_bits(subject):
    assert_ptx_gives_the_same_bits(SMALL[subject]())
