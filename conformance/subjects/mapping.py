"""A tensor map of an array, as an argument of a kernel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance.subjects.tensors import as_array
from conformance.tensor_maps import ELEMENTS, MAP_BYTES, PIECE, Element, TensorMap
from encoder.errors import BadInput
from reference_kernels.model.contract import Array
from reference_kernels.model.options import choice, integer, integers
from reference_kernels.model.structs import Pointer, Struct


def tensor_map(
    array: object,
    box: int | Sequence[int],
    *,
    swizzle: int = 0,
    element_strides: int | Sequence[int] | None = None,
    fill: str = "zero",
    tf32: bool = False,
) -> Struct:
    """A `CUtensorMap` of an array or a tensor, to pass by value, in a struct or in a list.

    `box` is the shape that one copy moves, and `element_strides` its steps through the array. Both
    are in NumPy's order of axes, which is the reverse of the driver's and of a copy's coordinates.
    `swizzle` is 0, 32, 64 or 128 bytes. A load gives what is out of bounds the `fill`, `zero` or
    `nan`, and with `tf32` rounds float32 to that.

    Raises BadInput, with the rule, for a map that the driver would refuse.
    """
    if not isinstance(array := as_array("array", array), np.ndarray):
        raise BadInput(f"a tensor map needs an array or a tensor, and got {type(array).__name__}")
    box = integers("box", box)
    steps = (
        (1,) * len(box) if element_strides is None else integers("element_strides", element_strides)
    )
    for name, values in (("box", box), ("element_strides", steps)):
        if len(values) != array.ndim:
            raise BadInput(f"{name} is {values}, and the array has {array.ndim} axes")
    described = TensorMap(
        element=_element_of(array.dtype, tf32),
        sizes=array.shape[::-1],
        strides=_outer_strides(array)[::-1],
        box=box[::-1],
        steps=steps[::-1],
        swizzle=integer("swizzle", swizzle),
        fills_nan=choice("fill", fill, ("zero", "nan")) == "nan",
    )
    return as_argument(described, array)


def as_argument(described: TensorMap, array: Array) -> Struct:
    """The map with that array's address. A launch names the array after the argument."""
    if rule := replace(described, address=array.ctypes.data).broken_rule():
        raise BadInput(f"the driver would refuse this tensor map: {rule}")
    return Struct(described.packed(), MAP_BYTES, (Pointer(0, "", array, starts_tensor_map=True),))


def _element_of(dtype: np.dtype, is_tf32: bool) -> Element:
    """A type that maps lack is copied as the unsigned one of its size."""
    if is_tf32 and dtype != np.float32:
        raise BadInput(f"only float32 is rounded to TF32, and the array is {dtype}")
    unsigned = ELEMENTS.get(f"UINT{8 * dtype.itemsize}")
    if not unsigned or dtype.hasobject or not dtype.isnative:
        raise BadInput(f"a tensor map has native numbers of 1, 2, 4 or 8 bytes, and not {dtype}")
    return ELEMENTS.get("TFLOAT32" if is_tf32 else dtype.name.upper(), unsigned)


def _outer_strides(array: Array) -> tuple[int, ...]:
    """NumPy gives an axis of one element any stride."""
    if array.ndim and array.shape[-1] > 1 and array.strides[-1] != array.itemsize:
        raise BadInput(
            f"a tensor map's last axis must be contiguous, and its stride is {array.strides[-1]} "
            f"bytes for elements of {array.itemsize}; map the transpose, or a copy"
        )
    axes = zip(array.shape[:-1], array.strides, strict=False)
    return tuple(each if size > 1 else abs(each) + -abs(each) % PIECE for size, each in axes)
