"""The values that reach Triton's launcher, as a kernel's parameters."""

import gc
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from conformance.fault import KernelFault
from conformance.subjects.mapping import as_argument
from conformance.subjects.tensors import as_array
from conformance.tensor_maps import ELEMENTS, SWIZZLES, TensorMap
from conformance.views import ArrayView
from encoder.errors import BadInput
from reference_kernels.model.arguments import NUMBER_TYPES
from reference_kernels.model.contract import Array

_SCALARS = {name.replace("f", "fp"): dtype.type for name, dtype in NUMBER_TYPES.items()}
_SCALARS |= {"i1": np.uint8, "u1": np.uint8, "bf16": ml_dtypes.bfloat16}
_LOWEST_ADDRESS = 2**22
"""No heap lies lower, and few tests have indices as high."""


class ArrayAsTensor:
    """A NumPy array with what Triton asks of a tensor."""

    def __init__(self, array: Array) -> None:
        self.base = array
        self.dtype = array.dtype.name

    def data_ptr(self) -> int:
        return self.base.ctypes.data


def array_of(name: str, value: Any) -> Any:
    """The array of a tensor, of a descriptor, or of what `triton.reinterpret` gives."""
    while not hasattr(value, "__dlpack__") and getattr(value, "base", None) is not None:
        value = value.base
    return as_array(name, value)


def flattened(
    signature: Mapping[str, Any], values: Sequence[Any], layouts: Iterator[Mapping[str, Any]]
) -> Iterator[tuple[str, object]]:
    """Each parameter's name and value. What Triton compiled in, such as a 1, has none.

    `layouts` are what the compiler chose for each descriptor, if it made tensor maps of them.
    """
    for (name, kind), value in zip(signature.items(), values, strict=True):
        if isinstance(kind, tuple):
            members = {f"{name}[{at}]": each for at, each in enumerate(kind)}
            yield from flattened(members, value, layouts)
        elif kind.startswith("*"):
            yield name, _pointer(name, value)
        elif kind.startswith("tensordesc"):
            layout = next(layouts, None)
            yield from _mapped(name, value, layout) if layout else _descriptor(name, value)
        elif kind in ("i64", "u64") and (arrays := _arrays_at([int(value)])):
            yield name, arrays[0]
        elif kind != "constexpr":
            yield name, _SCALARS[kind](value)


def _pointer(name: str, value: Any) -> object:
    if isinstance(value, int):
        return arrays[0] if (arrays := _arrays_at([value])) else np.uint64(value)
    if value is None:
        return None
    if not isinstance(array := array_of(name, value), np.ndarray):
        raise BadInput(f"{name} is {type(value).__name__}, whose bounds are unknown; pass a tensor")
    return pointed_to_by(array) or array


def pointed_to_by(array: Array) -> list[Array | None] | None:
    """The tensors whose addresses it holds, as for a grouped product, if it holds nothing else."""
    if array.dtype not in (np.int64, np.uint64) or not array.flags.c_contiguous:
        return None
    may_be_addresses = ((array == 0) | (array >= _LOWEST_ADDRESS)).all()
    return _arrays_at(array.ravel().tolist()) if may_be_addresses else None


def _arrays_at(numbers: list[int]) -> list[Array | None] | None:
    """The tensors of which these are the `data_ptr()`, if each is one or is 0."""
    torch, wanted = sys.modules.get("torch"), {*numbers} - {0}
    if not torch or not wanted or min(wanted) < _LOWEST_ADDRESS:
        return None
    kinds = torch.Tensor, torch.nn.Parameter
    tensors = (each for each in gc.get_objects() if type(each) in kinds)
    plain = (each for each in tensors if each.is_cpu and each.layout == torch.strided)
    views = [ArrayView("", as_array("", each)) for each in plain if each.data_ptr() in wanted]
    found = {view.address: view.array for view in sorted(views, key=lambda view: view.array.nbytes)}
    return [found.get(each) for each in numbers] if wanted <= found.keys() else None


def _mapped(name: str, value: Any, layout: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """From sm_90 on, a descriptor is a tensor map, its shape and its strides."""
    if layout.get("is_im2col") or layout["fp4_padded"]:
        raise KernelFault(
            "unsupported", f"{name} is a map of im2col or of FP4, and is not emulated"
        )
    element = next(each for each in ELEMENTS.values() if each.code == layout["elem_type"])
    described = TensorMap(
        element=ELEMENTS["TFLOAT32"] if getattr(value, "round_f32_to_tf32", False) else element,
        sizes=(*reversed(value.shape),),
        strides=(*(element.size * each for each in reversed(value.strides[:-1])),),
        box=(*reversed(layout["block_size"]),),
        steps=(1,) * len(value.shape),
        swizzle=SWIZZLES[layout["swizzle"]],
        fills_nan=value.padding == "nan",
    )
    yield name, as_argument(described, array_of(name, value))
    numbers = *map(np.int32, value.shape), *map(np.int64, value.strides)
    yield from ((f"{name}[{at}]", each) for at, each in enumerate(numbers))


def _descriptor(name: str, value: Any) -> Iterator[tuple[str, object]]:
    """Before sm_90, Triton takes a descriptor apart into a pointer and numbers."""
    flags = [value.padding == "nan"]
    flags += [value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else []
    numbers = [
        *map(np.int64, (*value.shape, *value.strides)),
        *map(np.uint8, flags),
        *map(np.int32, value.shape),
        *map(np.int64, value.strides),
    ]
    yield name, array_of(name, value)
    yield from ((f"{name}[{at}]", each) for at, each in enumerate(numbers))
