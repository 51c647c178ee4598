"""The tuned product: the faithful one's bits in any tiling, and a loop as tight as ptxas's."""

import pytest
from hypothesis import given

import reference_kernels as rk
import strategies
from conformance import run, verify
from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite.harness.matrix import sampled
from conformance.suite.harness.profiles import examples
from encoder import vendor
from encoder.arch import ARCHS
from encoder.control import decode_control
from encoder.cubin import read_cubin
from encoder.form import OPCODE
from encoder.image import words
from encoder.instruction import instruction
from encoder.lowering import lower
from encoder.operands import RZ, Relative
from encoder.ptx import to_ptx
from reference_kernels.matmul.build import build
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.matmul.tiling import Tiling, tilings
from strategies.data import make_arguments

pytestmark = pytest.mark.subject("tuned matmul")
numerics, bounds, counts = map(pytest.mark.gate, ("numerics", "bounds", "counts"))
each_orientation = pytest.mark.parametrize("orientation", ORIENTATIONS)


@numerics
@each_orientation
def test_every_tile_and_warp_layout_gives_the_faithful_bits(orientation, device):
    """They all add k in the same order. And none of them has a bank conflict."""
    shape = Shape(128, 128, 128, orientation)
    arguments = make_arguments(build(shape).contract, "normal")
    faithful = verify(build(shape), *arguments, device=device).outputs["output"]
    layouts = [each for each in tilings(shape) if each.stages == 2]
    # Between them, the three orientations try every layout; the thorough profile tries all in each.
    for tiling in layouts[ORIENTATIONS.index(orientation) :: 3] if examples() < 500 else layouts:
        execution = run(build(shape, tuned=True, tiling=tiling), *arguments, device=device)
        assert arguments[0].tobytes() == faithful.tobytes(), tiling
        assert not getattr(execution, "notes", None), tiling
        arguments[0][:] = 0


@bounds
@given(shape=strategies.admitted_matmul_shapes())
def test_every_admitted_shape_builds_and_stays_in_its_buffers(shape):
    kernel = build(shape, tuned=True)
    assert len(kernel.instructions) < 700, "the code must not grow with k"
    if shape.k <= 512:
        assert_last_block_is_right(kernel, [(0, 0, 0)])


def loop_cycles(image, arch):
    """The stalls in the loop that holds the HMMAs, for each HMMA, in case ptxas unrolls it."""
    code = list(words(image))
    branch = instruction("BRA", Relative(0), arch=ARCHS[arch]).form
    hmma = instruction("HMMA.16816.F32", RZ, RZ, RZ, RZ, arch=ARCHS[arch]).form
    # Read by opcode, since ptxas's code may step outside the table of forms.
    distances = {
        at: branch.slots[-1].decode(word).offset // 16
        for at, word in enumerate(code)
        if OPCODE.get(word) == branch.opcode
    }
    end = min(distances, key=distances.get)
    loop = code[end + 1 + distances[end] : end + 1]
    stalls = sum(max(decode_control(word).stall, 1) for word in loop)
    return stalls / sum(OPCODE.get(word) == hmma.opcode for word in loop)


@counts
@pytest.mark.parametrize("arch", sampled(ARCHS, 2, "main loop"))
@each_orientation
def test_the_main_loop_issues_as_tightly_as_ptxass(orientation, arch, evidence):
    kernel = rk.build_matmul(4096, 4096, 4096, orientation=orientation, tuned=True)
    assert kernel.name.endswith(str(Tiling(128, 128, 2, 2, 3)))
    ours = loop_cycles(lower(kernel, arch).image, arch)
    theirs = loop_cycles(read_cubin(vendor.ptxas(to_ptx(kernel), arch)).image, arch)
    evidence.notes.append(
        f"{orientation} on {arch}: {ours / theirs:.2f} times ptxas's issue cycles"
    )
    assert ours <= 1.05 * theirs
