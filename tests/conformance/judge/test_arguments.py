"""Arguments as people have them: views, tensors, null pointers, structs and arrays of pointers."""

from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance import BadInput, KernelFault, empty, launch
from conformance.views import ArrayView
from tests.conformance.gpu.test_gpu_device import script
from tests.support.nvcc import cubin_of


def call(name, block=4, grid=1, **args):
    return launch(cubin_of("arguments.cu"), name, grid=grid, block=block, args=args)


def fault_of(name, **args):
    with pytest.raises(KernelFault) as raised:
        call(name, **args)
    return raised.value


def numbers(count):
    return np.arange(count, dtype=np.float32)


@given(st.data())
def test_a_view_knows_its_bytes(data):
    whole = np.zeros((4, 5, 6), np.int16)
    view = whole[(*(data.draw(st.slices(size)) for size in whole.shape),)]
    view = view.transpose(data.draw(st.permutations(range(3))))
    view[...] = -1
    own, marked = ArrayView("x", view), np.flatnonzero(whole.view(np.uint8))
    assert own.size == (marked[-1] + 1 - marked[0] if view.size else 0)
    assert own.has_gaps == (own.size != len(marked))
    assert np.count_nonzero(own.memory) == len(marked)


@pytest.mark.parametrize("step", [3, -3, -1])
def test_a_strided_view_is_passed_by_its_first_element(step):
    out, view = numbers(4), numbers(12)[::step]
    call("gather", out=out, source=view, stride=step)
    assert out.tolist() == view[:4].tolist()


def test_a_views_gaps_are_out_of_bounds():
    fault = fault_of("gather", out=numbers(4), source=numbers(12)[::3], stride=1)
    assert (fault.kind, fault.buffer, fault.thread) == ("out-of-bounds", "source", (1, 0, 0))
    rows = numbers(16).reshape(4, 4)
    assert "in a gap" in str(fault_of("copy_quads", block=3, out=numbers(16), source=rows[:, :3]))


def test_views_may_interleave():
    both = empty(8)
    call("interleave", even=both[::2], odd=both[1::2])
    call("shift", block=8, out=(out := numbers(8)), source=both)
    assert out.tolist() == [1, 2] * 4
    assert fault_of("shift", out=both[::2], source=both[1::2]).kind == "out-of-bounds"


def test_overlapping_views_have_their_own_bounds_and_one_memory():
    data = numbers(65)
    call("shift", block=64, out=data[1:], source=data[:-1])
    assert data.tolist() == [0, *range(64)]
    fault = fault_of("gather", block=64, out=data[1:], source=data[:-1], stride=1)
    assert (fault.kind, fault.buffer) == ("race", "the memory of source and out")
    fault = fault_of("shift", block=64, out=data[:63], source=data)
    assert (fault.kind, fault.buffer) == ("out-of-bounds", "out")


def test_a_race_through_a_read_only_view_is_seen():
    data = numbers(65)
    source = data[:-1]
    source.flags.writeable = False
    assert fault_of("gather", block=64, out=data[1:], source=source, stride=1).kind == "race"
    assert fault_of("shift", block=64, out=source, source=data[1:]).kind == "read-only"


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2"])
def test_torch_tensors_of_narrow_types(dtype):
    torch = pytest.importorskip("torch")
    source = torch.arange(16.0, requires_grad=True).to(getattr(torch, dtype))
    out = torch.zeros(2, 16, dtype=source.dtype)
    call("copy_halves", block=8 * source.itemsize, out=out[1], source=source)
    assert out.float().tolist() == [[0] * 16, source.float().tolist()]
    assert "gap" in str(fault_of("copy_halves", out=out[:, 0], source=source))
    with pytest.raises(BadInput, match="out cannot be seen as a NumPy array"):
        call("copy_halves", out=out.to("meta"), source=source)


def test_none_is_a_null_pointer():
    call("optional", out=(out := numbers(4)), bias=None)
    assert out.tolist() == [0, 1, 2, 3]
    assert "address 0x0 is in none" in str(fault_of("shift", out=out, source=None))


def test_a_tuple_is_a_struct():
    Span = namedtuple("Span", ["tag", "data", "length"])
    out, second = numbers(3), Span(np.int8(10), numbers(3), 3)
    call("spans", pair=((np.int8(0), out, 3), second))
    assert out.tolist() == [10, 11, 12]
    assert fault_of("spans", pair=((True, numbers(4), 4), second)).buffer == "pair[1].data"
    with pytest.raises(BadInput, match=r"pair takes 24 bytes .* its parameter has 48"):
        call("spans", pair=second)


def test_a_list_is_an_array_of_pointers_or_of_structs():
    first, third = np.zeros(4, np.float32), np.zeros(4, np.float32)
    call("each_array", grid=3, arrays=[first, None, third])
    call("each_span", grid=2, spans=[(False, first, 1), (False, third, 2)])
    assert (first.tolist(), third.tolist()) == ([7, 1, 1, 1], [7, 7, 3, 3])
    assert fault_of("each_array", grid=2, arrays=[first, first]).kind == "race"
    assert fault_of("each_array", grid=2, arrays=[first, third[:3]]).buffer == "arrays[1]"
    assert fault_of("each_array", grid=2, arrays=[first]).buffer == "arrays"
    with pytest.raises(BadInput, match=r"spans\[1\] has 8 bytes"):
        call("each_span", spans=[(False, first, 1), first])
    (endless := []).append(endless)
    with pytest.raises(BadInput, match="nested more than"):
        call("each_array", arrays=endless)


def test_the_same_arguments_on_a_gpu(stand_in, tmp_path):
    stand_in(gpus=["sm_86"])
    (tmp_path / "k.cubin").write_bytes(cubin_of("arguments.cu"))
    assert script("""
        from conformance import launch
        def call(name, grid=1, **args):
            launch("k.cubin", name, grid=grid, block=4, args=args, device="gpu")
        data = np.arange(16, dtype=np.float32)
        call("shift", out=data[1:5], source=data[:4])
        call("each_array", 3, arrays=[data[8:12], None, data[12:]])
        call("spans", pair=((False, data[5:6], 1), (np.int8(10), data[4:], 1)))
        call("gather", out=(reversed := np.zeros(4, np.float32)), source=data[::-2], stride=0)
        with pytest.raises(KernelFault, match="in a gap"):
            call("shift", out=data[::2], source=reversed)
        with pytest.raises(KernelFault, match="misaligned"):
            call("copy_quads", out=np.zeros(17, np.float32)[1:], source=data)
        print(json.dumps([data.tolist(), reversed.tolist()]))
    """) == [[0, 0, 1, 2, 3, 13, 6, 7, 9, 10, 11, 12, 15, 16, 17, 18], [18] * 4]
