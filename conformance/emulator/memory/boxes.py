"""The box of a tensor copy: what its map says, and where each piece of it lies."""

import ctypes
import math
from functools import lru_cache

import numpy as np

from conformance.emulator.checks.in_flight import WHOLE_PIECE
from conformance.emulator.memory import pieces
from conformance.emulator.memory.addressing import regions_of
from conformance.emulator.native import choose, routine
from conformance.emulator.native.records import address_of
from conformance.emulator.state import Box, MachineState, Pieces
from conformance.emulator.values import Array
from conformance.tensor_maps import PIECE, USED_BYTES, TensorMap, UnknownMap

_NAN_FILL = 0x7FF7_7FF7_7FF7_7FF7
_KINDS = {
    "UINT32": "U32",
    "INT32": "S32",
    "UINT64": "U64",
    "INT64": "S64",
    "FLOAT16": "F16.RN",
    "BFLOAT16": "BF16.RN",
    "FLOAT64": "F64.RN",
    **dict.fromkeys(("FLOAT32", "FLOAT32_FTZ", "TFLOAT32", "TFLOAT32_FTZ"), "F32.RN"),
}
_OPERATIONS = {
    "U32": "ADD MIN MAX INC DEC AND OR XOR",
    "S32": "ADD MIN MAX AND OR XOR",
    "U64": "ADD MIN MAX AND OR XOR",
    "S64": "MIN MAX AND OR XOR",
    "F16.RN": "ADD MIN MAX",
    "BF16.RN": "ADD MIN MAX",
    "F32.RN": "ADD",
    "F64.RN": "ADD",
}
"""Published in the PTX ISA."""


def swizzled(address: Array, width: int) -> Array:
    """Within each `width` bytes, the pieces change places by the number of their 128-byte line."""
    return address ^ address >> 3 & choose(width, width - PIECE, 0)


@routine
def list_in_global(machine: MachineState, listed: Pieces, role: int, lane: int) -> None:
    """What is out of the tensor's bounds takes no part."""
    box, at = machine.box, 0
    pieces.start(machine, listed, role, box.rows * box.row_bytes // PIECE, lane)
    first, end = box.corner[0] * box.element_bytes, box.sizes[0] * box.element_bytes
    for row in range(box.rows):
        address, rest, is_inside = box.base, row, True
        for axis in range(1, box.rank):
            index = box.corner[axis] + rest % box.counts[axis] * box.steps[axis]
            rest //= box.counts[axis]
            is_inside &= 0 <= index < box.sizes[axis]
            address += index * box.strides[axis]
        for byte in range(first, first + box.row_bytes, PIECE):
            has_any = is_inside and 0 <= byte < end
            listed.places[at] = address + byte
            listed.masks[at] = choose(has_any, (1 << min(end - byte, PIECE)) - 1, 0)
            at += 1
    pieces.locate_in_global(machine, listed, box.base, lane)


@routine
def list_in_shared(machine: MachineState, listed: Pieces, role: int, start: int, lane: int) -> None:
    box, at = machine.box, 0
    pieces.start(machine, listed, role, box.rows * box.row_bytes // PIECE, lane)
    row_bytes, width = box.row_bytes, box.swizzle
    for row in range(box.rows):
        for byte in range(0, row_bytes, PIECE):
            listed.places[at] = swizzled(start + row * max(row_bytes, width) + byte, width)
            listed.masks[at] = WHOLE_PIECE
            at += 1


@lru_cache(maxsize=256)
def _read(contents: bytes) -> tuple[TensorMap, str | None, bytes]:
    """The map, the rule that it breaks, and otherwise its Box."""
    described = TensorMap.unpacked(contents)
    if rule := described.broken_rule():
        return described, rule, b""
    room = np.zeros(Box.SIZE, np.uint8)
    box, element = Box(address_of(room)), described.element
    box.base, box.rank, box.swizzle = described.address, len(described.sizes), described.swizzle
    box.element_bytes, box.is_tf32 = element.size, element.is_tf32
    box.fill = _NAN_FILL if described.fills_nan else 0
    box.row_bytes, box.rows = described.row_bytes, math.prod(described.counts[1:])
    for name in ("sizes", "counts", "steps"):
        getattr(box, name).put(0, np.array(getattr(described, name)))
    box.strides.put(0, np.array([0, *described.strides]))
    return described, None, room.tobytes()


class TensorMaps:
    """Compiled code calls its methods, for the warp that is running."""

    def __init__(self, machine: MachineState) -> None:
        self._machine = machine
        self._box = machine.box.address
        self._acquired: dict[int, tuple[int, dict[int, bytes]]] = {}

    def _of_block(self) -> dict[int, bytes]:
        """What each map held when the block last acquired it, by address."""
        block = self._machine.block
        if self._acquired.get(block.address, (None,))[0] != block.ordinal:
            self._acquired[block.address] = block.ordinal, {}
        return self._acquired[block.address][1]

    def acquire(self, address: int) -> None:
        if 1 <= (number := regions_of(address)) <= self._machine.buffer_count:
            region = self._machine.buffers.sibling(number - 1)
            if 0 <= (offset := address - region.first) <= region.size - USED_BYTES:
                start = region.data + region.lead + offset
                self._of_block()[address] = ctypes.string_at(start, USED_BYTES)

    def describe(self, lane: int, address: int, copy: int, was_written: int, rank: int) -> None:
        """Fills in the machine's box. `copy` is where the map has been read to."""
        machine, contents = self._machine, ctypes.string_at(copy, USED_BYTES)
        try:
            self._described, rule, box = _read(contents)
        except UnknownMap as error:
            machine.faults.stop("unsupported", f"this tensor map is not emulated: {error}", lane)
        if self._described.interleave:
            machine.faults.stop("unsupported", "interleaved tensor maps are not emulated", lane)
        if rule:
            machine.faults.stop("tensor-map", f"the driver would refuse this map: {rule}", lane)
        if rank != len(self._described.sizes):
            reason = f"this copy has {rank} coordinates, and its map {len(self._described.sizes)}"
            machine.faults.stop("tensor-map", reason, lane)
        if was_written and self._of_block().get(address) != contents:
            machine.async_faults.unacquired_map(lane)
        ctypes.memmove(self._box, box, len(box))

    def reduce(self, lane: int, operation: str) -> None:
        """Only the map says of what type."""
        name = self._described.element.name
        if operation not in _OPERATIONS.get(kind := _KINDS.get(name, ""), "").split():
            reason = f"a tensor of {name} has no reduction {operation}"
            self._machine.faults.stop("tensor-map", reason, lane)
        pieces.deliver(self._machine, lane, operation=operation, kind=kind)
