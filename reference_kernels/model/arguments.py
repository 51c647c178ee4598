"""Checking a launch's arguments before anything is written."""

from collections.abc import Sequence
from itertools import combinations
from numbers import Real

import numpy as np
from numpy.lib.stride_tricks import as_strided

from encoder import Parameter
from encoder.errors import BadInput
from reference_kernels.model.contract import Argument, Array, Buffer, Contract, Scalar, is_float
from reference_kernels.model.options import suggestion
from reference_kernels.model.structs import LaunchArgument, Struct

NUMBER_TYPES = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}")
    for kind in "iuf"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("f", 1)
}


def bind(contract: Contract, given: Sequence[object]) -> list[Argument]:
    """The arguments as the kernel sees them: flat views of the caller's arrays, and scalars."""
    expected = contract.arguments
    optional = [each.default for each in expected[len(given) :] if isinstance(each, Scalar)]
    given = [*given, *(default for default in optional if default is not None)]
    _check_count([each.name for each in expected], given)
    bound = [
        _storage(each, value) if isinstance(each, Buffer) else _scalar(each, value)
        for each, value in zip(expected, given, strict=True)
    ]
    buffers = [pair for pair in zip(expected, bound, strict=True) if isinstance(pair[0], Buffer)]
    for (first, one), (second, other) in combinations(buffers, 2):
        written = any(isinstance(each, Buffer) and each.written for each in (first, second))
        if written and np.may_share_memory(one, other):
            raise BadInput(f"{first.name} and {second.name} overlap, and the kernel writes there")
    contract.check(*as_matrices(contract, bound))
    return bound


def bind_unchecked(
    parameters: Sequence[Parameter], given: Sequence[object]
) -> list[LaunchArgument]:
    """As `bind`, for a kernel with no contract, where only each parameter's size is known."""
    _check_count([parameter.name for parameter in parameters], given)
    bound: list[LaunchArgument] = []
    for parameter, value in zip(parameters, given, strict=True):
        if isinstance(value, Struct) and value.nbytes == parameter.size:
            bound.append(value)
        elif parameter.pointer:
            if not isinstance(value, np.ndarray):
                raise BadInput(f"{parameter.name} must be an array, and is {type(value).__name__}")
            if value.dtype.hasobject:
                raise BadInput(f"{parameter.name} holds Python objects, not numbers")
            if not value.dtype.isnative:
                raise BadInput(f"{parameter.name} is big-endian ({value.dtype.str})")
            bound.append(value.reshape(-1) if value.flags.c_contiguous else value)
        elif isinstance(value, np.generic) and value.nbytes == parameter.size:
            bound.append(value)
        else:
            raise BadInput(
                f"{parameter.name} must be a NumPy scalar of {parameter.size} bytes, "
                f"such as np.int{8 * parameter.size}(1), and is {value!r}"
            )
    return bound


def named(contract: Contract, name: str) -> Buffer | Scalar:
    known = {each.name: each for each in contract.arguments}
    if name not in known:
        raise BadInput(f"the contract has no argument {name!r}; {suggestion(name, known)}")
    return known[name]


def typed_number(what: str, type_name: str, number: float) -> np.generic:
    """The number as one of `NUMBER_TYPES`. A float is rounded, as in C, but never to infinity."""
    if type_name not in NUMBER_TYPES:
        raise BadInput(f"{what}: there is no type {type_name}; use {', '.join(NUMBER_TYPES)}")
    dtype = NUMBER_TYPES[type_name]
    try:
        if dtype.kind == "f" or isinstance(number, int):
            with np.errstate(over="raise"):
                typed: np.generic = dtype.type(number)
            return typed
    except (OverflowError, FloatingPointError):
        pass
    raise BadInput(f"{what}: {type_name} cannot hold {number}")


def by_value(name: str, size: int, value: object) -> np.generic:
    """What goes into a parameter of that size. A Python number takes the size that it needs."""
    if isinstance(value, bytes):
        value = np.void(value)
    if isinstance(value, np.generic):
        if value.dtype.hasobject or value.nbytes != size:
            raise BadInput(f"{name} is {value.dtype}, and its parameter has {size} bytes")
        return value
    if not isinstance(value, int | float):
        raise BadInput(
            f"{name} must be a NumPy array, a number or bytes, and is {type(value).__name__}"
        )
    type_name = f"{'f' if isinstance(value, float) else 'i' if value < 0 else 'u'}{8 * size}"
    if type_name not in NUMBER_TYPES:
        raise BadInput(f"{name} has {size} bytes, so {value} cannot fill it; pass a struct's bytes")
    return typed_number(name, type_name, value)


def as_matrices(contract: Contract, bound: Sequence[Argument]) -> list[Argument]:
    return [
        each.matrix(np.asarray(value)) if isinstance(each, Buffer) else value
        for each, value in zip(contract.arguments, bound, strict=True)
    ]


def _check_count(names: Sequence[str], given: Sequence[object]) -> None:
    if len(given) != len(names):
        raise BadInput(f"the kernel takes the arguments ({', '.join(names)}), and got {len(given)}")


def _is_narrow_float(value: object) -> bool:
    return isinstance(value, np.generic) and is_float(value.dtype)


def _scalar(scalar: Scalar, value: object) -> np.generic:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.reshape(())[()]
    if isinstance(value, bool) or not (isinstance(value, Real) or _is_narrow_float(value)):
        raise BadInput(f"{scalar.name} must be a number, and is {type(value).__name__}")
    converted: np.generic = np.dtype(scalar.dtype).type(value)
    return converted


def _storage(buffer: Buffer, array: object) -> Array:
    name = buffer.name
    if not isinstance(array, np.ndarray):
        raise BadInput(f"{name} must be a NumPy array, and is {type(array).__name__}")
    if array.dtype not in [np.dtype(dtype) for dtype in buffer.dtypes]:
        raise BadInput(
            f"{name} must have dtype {' or '.join(buffer.dtypes)}, and has {array.dtype}"
        )
    if not _is_laid_out(buffer, array):
        padding = f", {buffer.stride} apart," if buffer.stride != buffer.width else ""
        order = "" if array.flags.c_contiguous else f" with strides of {array.strides} bytes"
        raise BadInput(
            f"{name} must be {buffer.rows} rows of {buffer.width} elements{padding} in row-major "
            f"order or as a flat array of that size, and has shape {array.shape}{order}"
        )
    if past := array.ctypes.data % buffer.alignment:
        raise BadInput(
            f"{name} must be aligned to {buffer.alignment} bytes, and starts {past} bytes past that"
        )
    if buffer.written and not array.flags.writeable:
        raise BadInput(f"{name} is read-only, and the kernel writes it")
    return as_strided(array, (buffer.extent,), (array.itemsize,))


def _is_laid_out(buffer: Buffer, array: Array) -> bool:
    """Whether it is the whole storage, padding and all, or a view of just the elements."""
    if array.flags.c_contiguous and buffer.extent <= array.size <= buffer.rows * buffer.stride:
        return array.ndim <= 1 or buffer.rows == 1 or array.shape[-1] == buffer.stride
    if array.size != buffer.rows * buffer.width or array.shape[-1:] != (buffer.width,):
        return False
    steps = [array.itemsize, buffer.stride * array.itemsize]
    for count in array.shape[-2:0:-1]:
        steps.append(steps[-1] * count)
    axes = zip(array.shape[::-1], array.strides[::-1], steps, strict=False)
    return all(count == 1 or stride == step for count, stride, step in axes)
