"""Triton's tensor descriptors, its pipelines and its clusters, which must be right and clean."""

from itertools import product

import pytest

from conformance import BadInput, KernelFault, emulate_triton
from conformance.suite.harness.matrix import sampled

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language
TensorDescriptor = pytest.importorskip("triton.tools.tensor_descriptor").TensorDescriptor

M, N, K = 200, 136, 264


@triton.jit
def persistent(a, b, c, m, n, k, SPECIALISED: tl.constexpr):
    """C = A B'. Each program takes every so many tiles, in one loop with those along k."""
    down = tl.cdiv(m, a.block_shape[0])
    tiles = down * tl.cdiv(n, b.block_shape[0])
    for tile in tl.range(
        tl.program_id(0),
        tiles,
        tl.num_programs(0),
        flatten=not SPECIALISED,
        warp_specialize=SPECIALISED,
    ):
        row, column = tile % down * a.block_shape[0], tile // down * b.block_shape[0]
        sums = tl.zeros(c.block_shape, tl.float32)
        for along in range(0, k, a.block_shape[1]):
            sums = tl.dot(a.load([row, along]), b.load([column, along]).T, sums)
        c.store([row, column], sums.to(c.dtype))


@triton.jit
def with_its_own_maps(a, b, c, m, n, k, SPECIALISED: tl.constexpr):
    persistent(
        tl.make_tensor_descriptor(a, [m, k], [k, 1], [128, 32]),
        tl.make_tensor_descriptor(b, [n, k], [k, 1], [64, 32]),
        tl.make_tensor_descriptor(c, [m, n], [n, 1], [128, 64]),
        m, n, k, SPECIALISED,
    )  # fmt: skip


def operands(dtype=torch.float16):
    a, b = (torch.randint(-2, 3, (rows, K)).to(dtype) for rows in (M, N))
    return a, b, torch.full((M, N), torch.nan, dtype=torch.float16)


def assert_right(a, b, c):
    assert torch.equal(c.double(), a.double() @ b.double().T)


BUILDS = {
    "two warpgroups": (128, torch.bfloat16, {"num_warps": 8, "num_stages": 4}),
    "a cluster": (128, torch.float16, {"num_ctas": 2}),
    "tf32": (64, torch.float32, {"num_stages": 2}),
}
USUAL = 64, torch.float16, {"num_stages": 3}
CELLS = [(arch, name) for arch in ("sm_90", "sm_120") for name in BUILDS]


@pytest.mark.parametrize(
    ("arch", "name"), [("sm_90", "usual"), ("sm_120", "usual"), *sampled(CELLS, 2, "descriptors")]
)
def test_a_persistent_pipelined_product(arch, name):
    rows, dtype, options = BUILDS.get(name, USUAL)
    a, b, c = operands(dtype)
    boxes = (a, [rows, 64]), (b, [64, 64]), (c, [rows, 64])
    maps = [TensorDescriptor.from_tensor(*each) for each in boxes]
    with emulate_triton(arch, strict=True):
        compiled = persistent[(2,)](*maps, M, N, K, False, **options)
    assert "cp.async.bulk.tensor" in compiled.asm["ptx"]
    assert ("wgmma" in compiled.asm["ptx"]) == (arch == "sm_90")
    assert_right(a, b, c)


@pytest.mark.parametrize(
    ("arch", "is_specialised"), sampled(product(["sm_90", "sm_120"], [True, False]), 1, "own maps")
)
def test_a_product_whose_maps_are_built_on_the_device(arch, is_specialised):
    """For sm_90, Triton can specialise warps only with such maps."""
    a, b, c = operands()
    with emulate_triton(arch, strict=True):
        compiled = with_its_own_maps[(3,)](a, b, c, M, N, K, is_specialised)
    assert ("setmaxnreg" in compiled.asm["ptx"]) == is_specialised
    assert "tensormap.replace" in compiled.asm["ptx"]
    assert_right(a, b, c)


@triton.jit
def add_rows(total, rows):
    total.atomic_add([0, 0], rows.load([8 * tl.program_id(0), 0]))


def added(total, rows, **options):
    maps = (
        TensorDescriptor.from_tensor(total, [8, 16]),
        TensorDescriptor(rows, block_shape=[8, 16], **options),
    )
    with emulate_triton("sm_90", strict=True):
        add_rows[(3,)](*maps)


def test_a_reduction_with_padding():
    total, rows = torch.ones(8, 12), torch.arange(20 * 12.0).reshape(20, 12)
    added(total, rows, shape=[20, 12], strides=[12, 1], padding="nan")
    assert torch.equal(total[:4], 1 + rows[:4] + rows[8:12] + rows[16:])
    assert total[4:].isnan().all()


def test_a_descriptor_larger_than_its_tensor_is_a_fault():
    with pytest.raises(KernelFault, match="of rows, which has 960 bytes") as caught:
        added(torch.ones(8, 12), torch.ones(20, 12), shape=[24, 12], strides=[12, 1])
    assert caught.value.kind == "out-of-bounds"


def test_one_that_the_driver_would_refuse_is_bad_input():
    with pytest.raises(BadInput, match="stride of axis 0 must be"):
        added(torch.ones(8, 12), torch.ones(20, 12), shape=[1, 12], strides=[2**38, 1])
