"""Making `np.empty` and `torch.empty` as undefined as `conformance.empty`, while an op runs.

Otherwise an output that nothing wrote could hold the right answer, left there by an earlier run.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any
from unittest.mock import patch

import numpy as np

from conformance.emulator import empty
from conformance.ops.formats import TYPES
from conformance.subjects.tensors import as_array, as_torch
from conformance.views import ArrayView
from reference_kernels.model.contract import Array


def _undefined_like(array: Array) -> Array:
    storage = empty(ArrayView("", array).size // array.itemsize, array.dtype)
    return np.ndarray(array.shape, array.dtype, storage, strides=array.strides)


def _of_numpy(array: Any) -> Any:
    is_plain = type(array) is np.ndarray and array.dtype in TYPES.values()
    return _undefined_like(array) if is_plain and array.size else array


def _of_torch(tensor: Any) -> Any:
    is_known = str(tensor.dtype).removeprefix("torch.") in TYPES
    if is_known and tensor.is_cpu and str(tensor.layout) == "torch.strided" and tensor.numel():
        tensor.data = as_torch(_undefined_like(as_array("", tensor)))
    return tensor


@contextmanager
def undefined_allocations() -> Iterator[None]:
    is_active = True

    def spoiling(allocate: Callable[..., Any], spoil: Callable[[Any], Any]) -> Callable[..., Any]:
        @wraps(allocate)
        def allocating(*args: Any, **kwargs: Any) -> Any:
            allocated = allocate(*args, **kwargs)
            return spoil(allocated) if is_active else allocated

        return allocating

    places: list[tuple[object, str, Callable[[Any], Any]]]
    places = [(np, name, _of_numpy) for name in ("empty", "empty_like")]
    if torch := sys.modules.get("torch"):
        places += [(torch, name, _of_torch) for name in ("empty", "empty_like", "empty_strided")]
        places.append((torch.Tensor, "new_empty", _of_torch))
    with ExitStack() as patches:
        for owner, name, spoil in places:
            patches.enter_context(patch.object(owner, name, spoiling(getattr(owner, name), spoil)))
        try:
            yield
        finally:
            is_active = False  # A module that was imported meanwhile may have kept ours.
