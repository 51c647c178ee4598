"""Other libraries' tensors as NumPy arrays on the same memory, and the other way for torch's."""

import ctypes
from typing import Any

import numpy as np

from encoder.errors import BadInput
from reference_kernels.model.contract import Array, dtype_named

# Published in dlpack.h, version 1.1.
_CPU, _PINNED = 1, 3
_UNSIGNED = 1
_NARROW_FLOATS = {
    4: "bfloat16",
    7: "float8_e3m4",
    8: "float8_e4m3",
    9: "float8_e4m3b11fnuz",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
_TYPE_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Relabelled:
    """Exports BF16 and FP8 as unsigned integers, since NumPy refuses them by their own names."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.true_type = ""

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        name = _capsule_name(capsule)
        address = _capsule_address(capsule, name) + _TYPE_CODE_OFFSETS[name]
        if (code := ctypes.c_uint8.from_address(address)).value in _NARROW_FLOATS:
            self.true_type, code.value = _NARROW_FLOATS[code.value], _UNSIGNED
        return capsule


def as_array(name: str, value: Any) -> Any:
    """A tensor as a NumPy array on the same memory. Any other value is returned as it is."""
    if isinstance(value, np.ndarray | np.generic) or not hasattr(value, "__dlpack__"):
        return value
    try:
        if value.__dlpack_device__()[0] not in (_CPU, _PINNED):
            raise BufferError("it is not in the CPU's memory; sassgate copies to a GPU by itself")
        # torch will not export what autograd follows.
        exported = _Relabelled(value.detach() if hasattr(value, "detach") else value)
        array = np.from_dlpack(exported)
    except (BufferError, RuntimeError, ValueError) as error:
        raise BadInput(f"{name} cannot be seen as a NumPy array: {error}") from None
    return array.view(dtype_named(exported.true_type)) if exported.true_type else array


def as_torch(array: Array) -> Any:
    import torch

    if array.dtype.name not in _NARROW_FLOATS.values():
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))
