"""Structs and arrays that hold pointers, laid out as C does. The device fills in the addresses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference_kernels.model.contract import Argument, Array

POINTER_BYTES = 8


class Pointer(NamedTuple):
    """The address of `target` belongs at `offset`. A Struct as a target lies in global memory."""

    offset: int
    name: str
    target: "Array | Struct"
    starts_tensor_map: bool = False
    """If so, on a GPU the driver makes all of that map."""


@dataclass(frozen=True, eq=False)
class Struct:
    """Bytes, with zeros where the pointers go."""

    contents: bytes
    alignment: int
    pointers: tuple[Pointer, ...] = ()

    @classmethod
    def pointing_to(cls, name: str, target: "Array | Struct") -> "Struct":
        return cls(bytes(POINTER_BYTES), POINTER_BYTES, (Pointer(0, name, target),))

    @classmethod
    def holding(cls, name: str, value: "LaunchArgument") -> "Struct":
        """A struct of one member."""
        if isinstance(value, Struct):
            return value
        if isinstance(value, np.ndarray):
            return cls.pointing_to(name, value)
        return cls(value.tobytes(), value.dtype.alignment)

    @classmethod
    def joining(cls, members: Sequence["Struct"]) -> "Struct":
        contents, pointers = bytearray(), list[Pointer]()
        for member in members:
            contents += bytes(-len(contents) % member.alignment)
            pointers += (
                each._replace(offset=len(contents) + each.offset) for each in member.pointers
            )
            contents += member.contents
        alignment = max((member.alignment for member in members), default=1)
        return cls(bytes(contents + bytes(-len(contents) % alignment)), alignment, (*pointers,))

    @property
    def has_tensor_maps(self) -> bool:
        return any(each.starts_tensor_map for each in self.pointers)

    @property
    def nbytes(self) -> int:
        return len(self.contents)


LaunchArgument = Argument | Struct
