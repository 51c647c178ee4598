"""The records of the `.nv.info` sections. Every number was measured on ptxas 13.0."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from encoder.cubin.elf import Section
from encoder.errors import EncodingError


class Attribute(IntEnum):
    """Named after what `cuobjdump -elf` prints, or by number where its meaning is unknown."""

    MAXIMUM_THREADS = 0x05
    PARAMETER_BANK = 0x0A
    EXTERNS = 0x0F
    REQUIRED_THREADS = 0x10
    FRAME_SIZE = 0x11
    MINIMUM_STACK_SIZE = 0x12
    PARAMETER = 0x17
    PARAMETER_BYTES = 0x19
    MAXIMUM_REGISTERS = 0x1B
    EXIT_OFFSETS = 0x1C
    RECONVERGENCE_STACK_SIZE = 0x1E
    WARP_SYNCHRONOUS_OFFSETS = 0x28
    WARP_SYNCHRONOUS_MASKS = 0x29
    REGISTER_COUNT = 0x2F
    INDIRECT_BRANCH_TARGETS = 0x34
    WORKAROUND_2861232 = 0x35
    WORKAROUNDS = 0x36
    API_VERSION = 0x37
    CLUSTER_SIZE = 0x3D
    EXPLICIT_CLUSTER = 0x3E
    LARGE_PARAMETER = 0x45
    VRC_CTA_INIT_COUNT = 0x4A
    BARRIER_COUNT = 0x4C
    SPARSE_MMA_MASK = 0x50
    REALLOCATES_REGISTERS = 0x54
    UNKNOWN_5F = 0x5F


_EMPTY, _BYTE, _HALF, _SIZED = 1, 2, 3, 4
_HEAD = struct.Struct("<BBH")

PARAMETER_RECORD = struct.Struct("<IHHI")
"""Zero, the ordinal, the offset, and a word with the size from `PARAMETER_SIZE_SHIFT` up."""
PARAMETER_SIZE_SHIFT = 18
BANK_RECORD = struct.Struct("<IHH")
"""The symbol of the constant section, the parameter base and the parameter bytes."""
SYMBOL_RECORD = struct.Struct("<II")
"""A function's symbol and a value."""


def empty(attribute: Attribute) -> bytes:
    return _HEAD.pack(_EMPTY, attribute, 0)


def byte(attribute: int, value: int) -> bytes:
    return _HEAD.pack(_BYTE, attribute, value)


def half(attribute: Attribute, value: int) -> bytes:
    return _HEAD.pack(_HALF, attribute, value)


def sized(attribute: Attribute, payload: bytes) -> bytes:
    if len(payload) > 0xFFFF:
        raise EncodingError(f"{attribute.name} needs {len(payload)} bytes; a record holds 65535")
    return _HEAD.pack(_SIZED, attribute, len(payload)) + payload


def listed(attribute: Attribute, *values: int) -> bytes:
    return sized(attribute, struct.pack(f"<{len(values)}I", *values))


class Records(NamedTuple):
    """One section's records, each as its attribute and the bytes of its value."""

    section: str
    records: tuple[tuple[int, bytes], ...]

    def unpacked(self, attribute: Attribute, shape: struct.Struct) -> Iterator[tuple[int, ...]]:
        """Every value of that shape in every record of the attribute."""
        for found, payload in self.records:
            if found != attribute:
                continue
            if len(payload) % shape.size:
                raise EncodingError(
                    f"{attribute.name} in {self.section} has {len(payload)} bytes, "
                    f"which is not a multiple of {shape.size}"
                )
            yield from shape.iter_unpack(payload)

    def only(self, attribute: Attribute, shape: struct.Struct) -> tuple[int, ...] | None:
        values = list(self.unpacked(attribute, shape))
        if len(values) > 1:
            raise EncodingError(f"{self.section} has {len(values)} values for {attribute.name}")
        return values[0] if values else None

    def has(self, attribute: Attribute) -> bool:
        return any(found == attribute for found, _ in self.records)

    def number(self, attribute: Attribute) -> int:
        """The value of a byte or half record, which ptxas leaves out when it is zero."""
        return (self.only(attribute, struct.Struct("<H")) or (0,))[0]

    def numbers(self, attribute: Attribute) -> list[int]:
        return [value for (value,) in self.unpacked(attribute, struct.Struct("<I"))]


def parse_records(section: Section) -> Records:
    records, at = [], 0
    while at < len(section.data):
        start, end = at + 2, at + _HEAD.size
        form = section.data[at]
        if form not in (_EMPTY, _BYTE, _HALF, _SIZED):
            raise EncodingError(f"the record at {at:#x} of {section.name} has format {form}")
        if form == _SIZED:
            start, end = end, end + int.from_bytes(section.data[start:end], "little")
        if end > len(section.data):
            raise EncodingError(f"the record at {at:#x} runs past the end of {section.name}")
        records.append((section.data[at + 1], section.data[start:end]))
        at = end
    return Records(section.name, tuple(records))
