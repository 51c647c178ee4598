"""The PTX means what the machine code does: ptxas compiles it, and the emulator runs both."""

import io
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import reference_kernels as rk
from conformance import verify
from conformance.suite import for_each
from encoder import EncodingError, vendor
from encoder.arch import SM86
from encoder.control import CONTROL_MASK
from encoder.image import decode_program, words
from encoder.instruction import instruction
from encoder.ptx import to_ptx
from reference_kernels.matmul.shape import ORIENTATIONS
from reference_kernels.softmax.variants import VARIANTS as SOFTMAXES
from strategies.data import make_arguments

pytestmark = pytest.mark.gate("ptx")

# Measured: `@!UPT UIADD3 URZ, URZ, URZ, URZ`, which ptxas uses as a delay. It never executes.
FILLER = 0xFFFE03F_0000003F_3F3FF290


def with_nop_for_filler(word):
    if word & ~CONTROL_MASK != FILLER:
        return word
    return word & CONTROL_MASK | instruction("NOP").encode_operation()


def packed(parameters):
    end = 0
    for parameter in parameters:
        offset = end + -end % parameter.size
        yield replace(parameter, offset=offset)
        end = offset + parameter.size


def compiled(kernel, ptx):
    """What ptxas makes of the PTX, under the kernel's launch and contract."""
    from elftools.elf.elffile import ELFFile

    cubin = ELFFile(io.BytesIO(vendor.ptxas(ptx, SM86.name)))
    text = cubin.get_section_by_name(f".text.{kernel.name}")
    shared = cubin.get_section_by_name(f".nv.shared.{kernel.name}")
    code = map(with_nop_for_filler, words(text.data()))
    return replace(
        kernel,
        image=b"".join(word.to_bytes(16, "little") for word in code),
        registers=text["sh_info"] >> 24,
        shared_bytes=shared["sh_size"] if shared else 0,
        parameters=tuple(packed(kernel.parameters)),
        parameter_base=SM86.parameter_base,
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


PRODUCTS = {
    "dense": partial(rk.build_matmul, 32, 64, 64),
    "grouped and strided": partial(rk.build_matmul, 64, 32, 96, groups=2, strides=(104, 112, 34)),
}
SMALL = {
    **{
        f"matmul {each}, {kind}": partial(build, orientation=each)
        for each in ORIENTATIONS
        for kind, build in PRODUCTS.items()
    },
    **{f"softmax {each}": partial(rk.build_softmax, each, rows=3) for each in SOFTMAXES},
    # No order of colliding additions is promised, but the emulator takes the same one each time.
    "scatter": partial(rk.build_scatter, 8, 256, 2),
    "update": partial(rk.build_gradient_update, 600),
}


@for_each("name", SMALL, lambda name: name.partition(",")[0])
def test_the_compiled_ptx_gives_the_same_bits(name):
    kernel = SMALL[name]()
    recompiled = runnable(compiled(kernel, to_ptx(kernel)))
    for kind in ("normal", "wide", "subnormal"):
        assert_same_outputs(kernel, recompiled, make_arguments(kernel.contract, kind))
