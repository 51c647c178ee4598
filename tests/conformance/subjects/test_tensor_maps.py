"""`tensor_map`: the driver's rules, the ways to pass one, and what a kernel does wrong with one."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance import BadInput, KernelFault, launch, tensor_map
from conformance.suite.corpus import CASES
from conformance.suite.corpus.bulk import TensorCopy
from conformance.tensor_maps import ELEMENTS, SWIZZLES, TensorMap
from tests.support.nvcc import cubin_of

MATRIX = np.zeros((16, 64), np.float32)
both_targets = pytest.mark.parametrize("arch", ["sm_90a", "sm_120a"])


@pytest.mark.parametrize(
    ("array", "box", "options", "rule"),
    [
        (MATRIX[:, 1:], (8, 8), {}, "address must be a multiple of 16, and lies 4 bytes past"),
        (np.zeros((4, 6), "f4"), (4, 4), {}, "stride of axis 0 must be a multiple of 16 .* is 24"),
        (MATRIX[::-1], (8, 8), {}, "stride of axis 0 .* is -256"),
        (MATRIX.T, (8, 8), {}, "last axis must be contiguous"),
        (MATRIX[:0], (8, 8), {}, "the size along axis 0 must be from 1 to"),
        (MATRIX, (257, 8), {}, "the box along axis 0 must be from 1 to 256, and is 257"),
        (MATRIX, (8, 0), {}, "the box along axis 1 must be from 1 to 256, and is 0"),
        (MATRIX, (8, 6), {}, "has 24 bytes, and must have a multiple of 16"),
        (MATRIX, (256, 256), {}, "the box has 262144 bytes"),
        (MATRIX, (8, 32), {"swizzle": 64}, "128 bytes, and must be no wider than its swizzle"),
        (MATRIX, (8, 4), {"swizzle": 16}, "swizzle must be 0, 32, 64 or 128"),
        (MATRIX, (8, 8), {"element_strides": (9, 1)}, "element stride along axis 0 .* 1 to 8"),
        (MATRIX.view("i4"), (8, 8), {"fill": "nan"}, "only floats .* fill with NaN"),
        (MATRIX.reshape(2, 2, 2, 2, 4, 16), (4,) * 6, {}, "1 to 5 axes, and this has 6"),
        (MATRIX, 8, {}, r"box is \(8,\), and the array has 2 axes"),
        (MATRIX, (8, 8), {"element_strides": 2}, "element_strides is"),
        (MATRIX, (8, 8.5), {}, "box"),
        (MATRIX, (8, 8), {"fill": "one"}, "fill"),
        (MATRIX.view("f2"), (8, 8), {"tf32": True}, "only float32 is rounded to TF32"),
        (MATRIX.view("c16"), (8, 8), {}, "1, 2, 4 or 8 bytes, and not complex128"),
        (MATRIX.view(">f4"), (8, 8), {}, "native numbers"),
        ([1.0, 2.0], 4, {}, "needs an array or a tensor, and got list"),
    ],
)
def test_a_map_that_the_driver_would_refuse_is_bad_input(array, box, options, rule):
    with pytest.raises(BadInput, match=rule):
        tensor_map(array, box, **options)


@st.composite
def descriptions(draw):
    rank = draw(st.integers(1, 5))

    def each_axis(least, most, count=rank):
        return draw(st.tuples(*[st.integers(least, most)] * count))

    return TensorMap(
        element=draw(st.sampled_from([*ELEMENTS.values()])),
        sizes=each_axis(1, 2**32),
        strides=tuple(16 * each for each in each_axis(0, 2**36 - 1, rank - 1)),
        box=each_axis(1, 256),
        steps=each_axis(1, 8),
        swizzle=draw(st.sampled_from(SWIZZLES)),
        fills_nan=draw(st.booleans()),
        address=draw(st.integers(0, 2**64 - 1)),
    )


@given(descriptions())
def test_its_bytes_hold_all_of_it(described):
    assert TensorMap.unpacked(described.packed()) == described


@st.composite
def boxes(draw):
    """Of up to 1 KiB, anywhere in or around a view of a larger array."""
    dtype = np.dtype(draw(st.sampled_from([np.uint8, ml_dtypes.bfloat16, np.int32, np.float64])))
    piece, outer = 16 // dtype.itemsize, draw(st.lists(st.integers(1, 5), max_size=3))
    swizzle = draw(st.sampled_from(SWIZZLES))
    whole = np.arange(np.prod(outer, dtype=int) * 8 * piece) % 100 + 1
    tensor = whole.astype(dtype).reshape(*outer, -1)[..., : draw(st.integers(1, 8 * piece))]
    shape = [draw(st.integers(1, 8 if len(outer) == 1 else 2)) for _ in outer]
    steps = [draw(st.integers(1, 3)) for _ in outer]
    corner = [draw(st.integers(-2, size)) for size in outer]
    shape.append(piece * draw(st.integers(1, (swizzle or 128) // 16)))
    corner.append(piece * draw(st.integers(-2, 8)))
    return TensorCopy(tensor, shape, corner, swizzle, [*steps, 1], 128 * draw(st.integers(0, 7)))


@both_targets
@given(box=boxes())
def test_any_box_is_loaded_as_indexing_has_it(arch, box):
    image = np.full(2048, 0x3C, np.uint8)
    wanted = box.loaded_into(image)
    args = [image, box.map, box.corner, box.tensor.ndim, box.offset, box.bytes]
    cubin = cubin_of(CASES["tensor_loads"].source, arch)
    launch(cubin, "tensor_loads", grid=1, block=64, args=args, strict=True)
    assert image.tobytes() == wanted.tobytes()


def loaded(name, arch, *args, **options):
    """The box of 4 by 8 words that a kernel of tensor_maps.cu loads."""
    out = np.zeros((4, 8), np.float32)
    cubin = cubin_of("tensor_maps.cu", arch)
    return out, launch(cubin, name, grid=1, block=32, args=[out, *args], **options).warnings


def numbered():
    return np.arange(96, dtype=np.float32).reshape(6, 16)


@both_targets
def test_a_map_is_passed_by_value_in_a_struct_or_in_a_list(arch):
    other, right = tensor_map(-numbered(), (4, 8)), tensor_map(numbered(), (4, 8))
    for name, args in {
        "by_value": [right, 8, 0],
        "in_a_struct": [(8, right)],
        "in_an_array": [[other, right], 1],
    }.items():
        out, warnings = loaded(name, arch, *args)
        assert (out.tolist(), warnings) == (numbered()[:4, 8:].tolist(), ())


def test_a_tensor_is_mapped_as_an_array_is():
    tensor = pytest.importorskip("torch").from_numpy(numbered())[1:]
    out, _ = loaded("by_value", "sm_90a", tensor_map(tensor, (4, 8)), 0, 0)
    np.testing.assert_array_equal(out, numbered()[1:5, :8])


def test_a_map_for_a_pointer_says_how_to_pass_it():
    with pytest.raises(BadInput, match="is a tensor map, and its parameter a pointer; put it in a"):
        loaded("in_an_array", "sm_90a", tensor_map(numbered(), (4, 8)), 0)


def test_a_map_for_a_constant_says_so_too():
    with pytest.raises(BadInput, match="constant own cannot be set to a tensor map; pass it as"):
        loaded("by_value", "sm_90a", constants={"own": tensor_map(numbered(), (4, 8))})


@both_targets
@pytest.mark.parametrize(
    ("shape", "box", "start", "offset", "said"),
    [
        ((6, 16), (4, 8), 2, 0, "misaligned: .*8 bytes past a multiple of 16"),
        ((6, 16), (4, 8), 0, 64, "misaligned: .*64 bytes past a multiple of 128"),
        ((6, 16), (8, 8), 0, 0, "barrier: .*128 bytes more than its phase expects"),
        ((6, 16), (2, 8), 0, 0, "deadlock: .*64 bytes"),
        ((1, 6, 16), (1, 4, 8), 0, 0, "tensor-map: this copy has 2 coordinates, and its map 3"),
    ],
)
def test_a_copy_that_does_not_fit_its_map(arch, shape, box, start, offset, said):
    with pytest.raises(KernelFault, match=f"(?s)^{said}"):
        loaded("by_value", arch, tensor_map(numbered().reshape(shape), box), start, offset)


@both_targets
def test_a_map_that_is_changed_on_the_device(arch):
    def changed(width, acquires):
        return loaded("with_another_box", arch, [tensor_map(numbered(), (4, 4))], width, acquires)

    out, warnings = changed(8, 1)
    assert (out.tolist(), warnings) == (numbered()[:4, :8].tolist(), ())
    _, (warning,) = changed(8, 0)
    assert "no fence.proxy.tensormap::generic.acquire" in str(warning)
    with pytest.raises(KernelFault, match=r"tensor-map: the driver would refuse .* has 28 bytes"):
        changed(7, 1)


@both_targets
def test_im2col_is_refused_by_name(arch):
    with pytest.raises(KernelFault, match="IM2COL mode is not emulated") as caught:
        loaded("as_columns", arch, tensor_map(numbered().reshape(1, 6, 16), (1, 4, 8)))
    assert caught.value.is_inconclusive
