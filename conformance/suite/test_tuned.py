"""The tuned kernels: right on any size, and cheap by every count. None of these is a timing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
import strategies
from conformance import run, verify
from conformance.bench.occupancy import resident_warps
from conformance.emulator import execute, sparse_zeros
from conformance.judge.last_block import assert_last_block_is_right
from conformance.suite import for_each, test_numerics
from conformance.suite.harness.profiles import examples
from conformance.suite.small import SMALL
from encoder import find_hazards, vendor
from encoder.arch import ARCHS
from encoder.control import decode_control
from encoder.cubin import read_cubin
from encoder.form import OPCODE
from encoder.image import words
from encoder.instruction import instruction
from encoder.lowering import lower
from encoder.operands import RZ, Relative
from encoder.ptx import to_ptx
from reference_kernels.catalogue import CATALOGUE
from reference_kernels.matmul.build import build
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.matmul.tiling import Tiling, tilings
from reference_kernels.model.contract import Buffer
from strategies.data import make_arguments
from strategies.geometries import edgy

numerics, bounds, counts = map(pytest.mark.gate, ("numerics", "bounds", "counts"))
matmul, softmax, scatter, update = (
    pytest.mark.subject(f"tuned {name}") for name in ("matmul", "softmax", "scatter", "update")
)
each_orientation = pytest.mark.parametrize("orientation", ORIENTATIONS)
each_softmax = pytest.mark.parametrize("variant", ["forward", "causal-forward", "backward"])
TUNED = [name for name in CATALOGUE if name.startswith("tuned")]


def holds(kernel, data, device):
    __tracebackhide__ = True
    assert not find_hazards(kernel)
    return test_numerics.holds(kernel, data, device)


@numerics
@matmul
@each_orientation
@settings(max_examples=examples(0.6))
@given(data=st.data(), dtype=st.sampled_from(["float16", "bfloat16"]))
def test_tuned_matmul(orientation, device, evidence, data, dtype):
    shape = data.draw(
        strategies.matmul_shapes([orientation], max_tiles=4, max_stages=9, max_groups=2)
    )
    tiling = data.draw(st.none() | st.sampled_from([*tilings(shape)]))
    evidence.saw(holds(build(shape, tuned=True, tiling=tiling, dtype=dtype), data, device))


@numerics
@matmul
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


@numerics
@softmax
@each_softmax
@given(
    width=edgy(1, 8192, near=(32, 128, 512, 1024, 4096)) | edgy(4, 8192, 4),
    rows=st.integers(1, 9),
    data=st.data(),
)
def test_tuned_softmax(variant, device, evidence, width, rows, data):
    evidence.saw(holds(rk.build_softmax(variant, rows=rows, width=width, tuned=True), data, device))


@numerics
@softmax
@pytest.mark.parametrize("kind", ["normal", "peaked"])
@pytest.mark.parametrize("width", [1, 3, 50, 260, 516])
def test_the_causal_mask_restarts_for_each_head(width, kind, device, evidence):
    kernel = rk.build_softmax("causal-forward", rows=2 * width + 1, width=width, tuned=True)
    verified = verify(kernel, *make_arguments(kernel.contract, kind), device=device)
    assert (verified.outputs["output"][::width, 1:] == 0).all()
    evidence.saw(verified.worst)


@numerics
@scatter
@given(geometry=strategies.scatter_geometries(40), ordered=st.booleans(), data=st.data())
def test_tuned_scatter(device, evidence, geometry, ordered, data):
    sizes = geometry.rows, geometry.width, geometry.destination_rows
    evidence.saw(holds(rk.build_scatter(*sizes, tuned=True, ordered=ordered), data, device))


@numerics
@scatter
@settings(max_examples=examples(0.4))
@given(rows=edgy(1, 70, near=(32, 64)), width=st.sampled_from([3, 132]), seed=st.integers(0, 2**32))
def test_the_ordered_scatter_adds_in_source_order(device, rows, width, seed):
    kernel = rk.build_scatter(rows, width, 4, tuned=True, ordered=True)
    destination, source, ids = make_arguments(kernel.contract, "normal", seed)
    in_order = destination.copy()
    np.add.at(in_order, ids[0], source)
    run(kernel, destination, source, ids, device=device)
    assert destination.tobytes() == in_order.tobytes()


@bounds
@scatter
@pytest.mark.parametrize("ordered", [False, True])
def test_a_bad_id_is_skipped_even_if_the_launch_does_not_check(ordered):
    destination, ids = np.zeros((4, 256), np.float32), np.array([2, -1, 4, 2**24 + 1, 0], np.int32)
    kernel = rk.build_scatter(5, 256, 4, tuned=True, ordered=ordered)
    execute(kernel, [destination.reshape(-1), np.ones(5 * 256, np.float32), ids])
    assert destination.sum(axis=1).tolist() == [256, 0, 256, 0]


@numerics
@update
@given(elements=strategies.update_sizes(), data=st.data())
def test_tuned_update(device, evidence, elements, data):
    evidence.saw(holds(rk.build_gradient_update(elements, tuned=True), data, device))


@bounds
@matmul
@given(shape=strategies.admitted_matmul_shapes())
def test_every_admitted_shape_builds_and_stays_in_its_buffers(shape):
    kernel = build(shape, tuned=True)
    assert len(kernel.instructions) < 700, "the code must not grow with k"
    if shape.k <= 512:
        assert_last_block_is_right(kernel, [(0, 0, 0)])


HUGE = {
    "matmul": lambda: rk.build_matmul(1024, 1024, 64, groups=4095, tuned=True),
    "matmul with a 4 GiB step": lambda: rk.build_matmul(
        32, 32, 64, orientation="AB", strides=(64, 2**27 - 8, 32), tuned=True
    ),
    "softmax": lambda: rk.build_softmax("causal-forward", rows=2**19, width=8192, tuned=True),
    "softmax backward": lambda: rk.build_softmax(
        "backward", rows=2**32 // 100, width=100, tuned=True
    ),
    "scatter": lambda: rk.build_scatter(2**22, 1024, 2**22, tuned=True),
    "update": lambda: rk.build_gradient_update(2**32 - 1, tuned=True),
}


@bounds
@for_each("name", HUGE, lambda name: f"tuned {name.split()[0]}")
def test_the_last_block_of_the_largest_tuned_launch(name):
    assert_last_block_is_right(HUGE[name]())


@counts
@for_each("name", TUNED, lambda name: CATALOGUE[name].subject)
def test_no_bank_conflict_and_no_wasted_sector(name):
    kernel = CATALOGUE[name].build()
    arguments = [
        sparse_zeros(each.extent, each.dtypes[0]) if isinstance(each, Buffer) else 1
        for each in kernel.contract.arguments
    ]
    traffic = run(kernel, *arguments, blocks=[0], checks=False).traffic
    assert [
        note for note in traffic if note.kind == "bank-conflict" and note.cost > note.least
    ] == []
    sectors = [note for note in traffic if note.kind == "sectors"]
    # A product is not bound by memory, and padding can put its rows across sectors.
    if "strides" not in name:
        assert sum(note.cost for note in sectors) <= 1.05 * sum(note.least for note in sectors)


@counts
@softmax
@pytest.mark.parametrize("variant", ["forward", "backward"])
@pytest.mark.parametrize("width", [256, 1024, 8192])
def test_softmax_reads_each_element_once_in_128_bits(variant, width):
    kernel = rk.build_softmax(variant, rows=4, width=width, tuned=True)
    loads = [each for each in kernel.instructions if each.mnemonic == "LDG"]
    assert {each.opcode for each in loads} == {"LDG.E.128"}
    assert 4 * len(loads) * kernel.block[0] == width * (2 if variant == "backward" else 1)


@counts
@for_each("name", TUNED, lambda name: CATALOGUE[name].subject)
def test_occupancy(name):
    """A product hides latency in its pipeline, and needs two blocks so that one can fill the
    other's barriers. The rest hide it with warps, and need two thirds of an SM86's.
    """
    kernel = CATALOGUE[name].build()
    least = 2 * kernel.block[0] // 32 if "matmul" in name else 32
    assert min(resident_warps(lower(kernel, arch)) for arch in ARCHS) >= least


@pytest.mark.gate("ptx")
@for_each("subject", [name for name in SMALL if name.startswith("tuned")], str)
def test_ptxas_accepts_a_tuned_kernel_as_ptx(subject):
    kernel = SMALL[subject]()
    assert read_cubin(vendor.ptxas(to_ptx(kernel), "sm_90")).shared_bytes == kernel.shared_bytes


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
@matmul
@pytest.mark.parametrize("arch", ["sm_86", "sm_90"])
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
