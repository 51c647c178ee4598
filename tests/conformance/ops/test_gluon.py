"""A warp-specialised pipeline in Gluon, where the waits are the author's own."""

import pytest

from conformance import KernelFault, emulate_triton

torch = pytest.importorskip("torch")
gluon = pytest.importorskip("triton.experimental.gluon")
gl = gluon.language
hopper = pytest.importorskip("triton.experimental.gluon.language.nvidia.hopper")
TensorDescriptor = pytest.importorskip("triton.experimental.gluon.nvidia.hopper").TensorDescriptor
mbarrier, tma = hopper.mbarrier, hopper.tma


@gluon.jit
def load_rows(rows, stage, full, empty, turns, WAITS: gl.constexpr):
    for turn in range(turns):
        mbarrier.wait(empty, turn % 2 ^ 1, pred=WAITS)
        mbarrier.expect(full, rows.block_type.nbytes)
        tma.async_load(rows, [8 * turn, 0], full, stage)


@gluon.jit
def add_rows(out, stage, full, empty, turns):
    layout: gl.constexpr = gl.BlockedLayout([1, 2], [2, 16], [4, 1], [1, 0])
    sums = gl.zeros([8, 32], gl.float32, layout)
    for turn in range(turns):
        mbarrier.wait(full, turn % 2)
        sums += stage.load(layout)
        mbarrier.arrive(empty)
    gl.store(out + gl.arange(0, 32, gl.SliceLayout(0, layout)), gl.sum(sums, 0))


@gluon.jit
def column_sums(out, rows, turns, WAITS: gl.constexpr):
    stage = gl.allocate_shared_memory(gl.float32, [8, 32], rows.layout)
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, count=1)
    mbarrier.init(empty, count=1)
    gl.warp_specialize(
        [
            (add_rows, (out, stage, full, empty, turns)),
            (load_rows, (rows, stage, full, empty, turns, WAITS)),
        ],
        [1],
        [24],
    )


def summed(matrix, waits):
    layout, out = gl.NVMMASharedLayout.get_default_for([8, 32], gl.float32), torch.zeros(32)
    with emulate_triton("sm_90", strict=True):
        column_sums[(1,)](out, TensorDescriptor.from_tensor(matrix, [8, 32], layout), 3, waits)
    return out


def test_it_is_clean_until_a_wait_is_dropped():
    matrix = torch.randint(-9, 9, (20, 32)).float()
    assert torch.equal(summed(matrix, True), matrix.sum(0))
    with pytest.raises(KernelFault, match=r"^barrier: .*a wait is missing"):
        summed(matrix, False)
