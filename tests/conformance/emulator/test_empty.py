"""`conformance.empty`: global memory that nothing has written."""

import numpy as np
import pytest

from conformance import BadInput, KernelFault, empty, launch
from tests.support.nvcc import cubin_of


class Tensor:
    """Another library's view of an array, as torch has."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def copy(source, target, count):
    launch(cubin_of("reported.cu"), "copies_bytes", grid=1, block=count, args=[source, target])


def is_defined(array, count):
    try:
        copy(array, np.zeros(count, np.uint8), count)
    except KernelFault as fault:
        assert "a global word that nothing wrote" in str(fault)  # noqa: PT017
        return False
    return True


def test_each_byte_is_remembered_across_launches_and_through_views():
    array = empty((4, 8), np.int32)
    raw = array.view(np.uint8).ravel()
    assert not is_defined(array, 1)
    copy(np.arange(64, dtype=np.uint8), Tensor(raw[33:]), 6)
    assert [at for at in range(30, 42) if is_defined(raw[at:], 1)] == [*range(33, 39)]
    assert is_defined(Tensor(raw[33:]), 6)
    assert not is_defined(Tensor(array[1]), 1)


def test_what_a_kernel_writes_is_defined_whatever_its_value():
    array = empty(4)
    copy(array.copy(), array, 16)
    assert is_defined(array, 16)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int32", "int64"])
@pytest.mark.parametrize("value", [0, -1, 7])
def test_what_the_host_writes_is_defined(dtype, value):
    array = empty(8, dtype)
    array[:3] = value
    assert is_defined(array, 3 * array.itemsize)
    assert not is_defined(array[3:], 1)


@pytest.mark.parametrize("size", [1, 3, 4, 9, 64])
def test_bytes_that_the_host_fills_are_defined(size):
    array = empty(size, np.uint8)
    array[:] = 0
    assert is_defined(array, size)


def test_a_sum_into_memory_that_was_not_cleared():
    args = {"in": np.ones(32, np.int32), "out": empty(32, np.int32)}
    with pytest.raises(KernelFault, match=r"^undefined: .*nothing wrote"):
        launch(cubin_of("reported.cu"), "accumulates", grid=1, block=32, args=args)
    args["out"][:] = 1
    launch(cubin_of("reported.cu"), "accumulates", grid=1, block=32, args=args)
    assert args["out"].tolist() == [2] * 32


@pytest.mark.parametrize(("shape", "dtype"), [(-1, "f4"), (2.5, "f4"), (4, object), (4, "flaot")])
def test_bad_input(shape, dtype):
    with pytest.raises(BadInput):
        empty(shape, dtype)
