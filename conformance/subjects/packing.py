"""A caller's Python values as what a kernel's parameters get."""

from dataclasses import replace

import numpy as np

from conformance.subjects.tensors import as_array
from encoder.errors import BadInput
from reference_kernels.model.arguments import by_value
from reference_kernels.model.structs import POINTER_BYTES, Struct

_DEEPEST = 16


def packed(name: str, value: object, depth: int = 0) -> object:
    """None is a null pointer, a tuple a struct, and a list an array of pointers or of structs.

    A tensor becomes an array. A number stays as it is, until its parameter gives it a size.
    """
    if value is None:
        return np.uint64(0)
    if isinstance(value, Struct):  # A tensor map does not know what its array is called.
        named = (each._replace(name=each.name or name) for each in value.pointers)
        return replace(value, pointers=(*named,))
    if not isinstance(value, tuple | list):
        return as_array(name, value)
    if depth > _DEEPEST:
        raise BadInput(f"{name} is nested more than {_DEEPEST} deep")
    labels = [f".{field}" for field in getattr(value, "_fields", ())]
    labels = labels or [f"[{at}]" for at in range(len(value))]
    members = [
        as_member(name + label, packed(name + label, each, depth + 1))
        for label, each in zip(labels, value, strict=True)
    ]
    if isinstance(value, tuple):
        return Struct.joining(members)
    for label, each, member in zip(labels, value, members, strict=True):
        if not (each is None or isinstance(each, tuple) or member.pointers):
            raise BadInput(
                f"{name} is a list, so an array of pointers or of structs, and {name}{label} is "
                f"{type(each).__name__}; give numbers as a NumPy array, and a struct as a tuple"
            )
        if member.nbytes != members[0].nbytes:
            raise BadInput(
                f"{name}{label} has {member.nbytes} bytes, and {name}[0] has {members[0].nbytes}"
            )
    return Struct.pointing_to(name, Struct.joining(members))


def as_member(name: str, value: object) -> Struct:
    """What `packed` gave, where nothing declares its size. A Python number has 4 bytes."""
    if isinstance(value, np.ndarray | np.generic | Struct):
        return Struct.holding(name, value)
    if isinstance(value, bytes):
        return Struct(value, max(1, min(len(value) & -len(value), POINTER_BYTES)))
    return Struct.holding(name, by_value(name, 1 if isinstance(value, bool) else 4, value))
