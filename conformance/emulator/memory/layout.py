"""What the driver sets up for a launch: the buffers' addresses and the constant banks."""

import math
import operator
import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from conformance.emulator.memory.unwritten import Unwritten
from conformance.emulator.state import MULTIPROCESSORS
from conformance.emulator.values import Array
from conformance.views import Allocation, ArrayView, Reachable, aligned_copy
from encoder.arch import get_arch
from encoder.arch.limits import DRIVER_SHARED_BYTES, MAX_BANK_BYTES
from encoder.binary import Variable
from encoder.bits import WORD_BYTES
from encoder.errors import BadInput
from encoder.image import constants_read
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument
from reference_kernels.model.structs import LaunchArgument, Struct

REGION_BITS = 40
"""Buffers lie 2^40 bytes apart, so that no stray 32-bit index reaches from one into another."""
SHARED_REGION, LOCAL_REGION = 2**20, 2**20 + 1
"""The windows through which a generic address reaches shared and local memory."""
_NO_CONSTANTS = LOCAL_REGION + 1 << REGION_BITS
"""Where constant memory lies in the generic space, for a kernel that has none."""
STACK_TOP = 0xFFFDC0
RANK_AT = 24
"""Measured on ptxas's code: from this bit on, a shared address says which block of the cluster."""

_BANK_BYTES = MAX_BANK_BYTES + MAX_BANK_BYTES // 4
"""A bank's words, and right after them a byte for each that is set."""
_WORD, _ADDRESS = struct.Struct("<I"), struct.Struct("<Q")
_Sizes = tuple[int, ...]
_SHARED_GRANULE = 128
_BEFORE_CARRY = 2**32 - 256
"""A buffer starts just short of a multiple of 2^32, where an address that drops its carry fails."""


@dataclass
class Reach:
    """The bytes of a buffer that a run touched: `first` up to but not including `end`.

    `read_unwritten` is whether it loaded a word of an output before it had stored one there.
    """

    first: int = sys.maxsize
    end: int = 0
    words_written: int = 0
    read_unwritten: bool = False


@dataclass
class GlobalBuffer:
    """The caller's array, which ends in the same alignment as its device address, `first`.

    Views that share memory each have addresses and bounds of their own. Their accesses are then
    made, and checked, in one more buffer that has all of that memory: the one numbered `whole`.
    """

    view: ArrayView
    first: int
    unwritten: Unwritten | None = None
    is_output: bool = False
    whole: int = 0

    @property
    def name(self) -> str:
        return self.view.name

    @property
    def pointer(self) -> int:
        return self.first + self.view.address - self.view.start


def _moved(distance: bytes | bytearray, address: int) -> np.uint64:
    return np.uint64((int.from_bytes(distance, "little") + address) % 2**64)


def _fill(bank: bytearray, offset: int, raw: bytes) -> None:
    first, end = offset // 4, -(-(offset + len(raw)) // 4)
    bank[offset : offset + len(raw)] = raw
    bank[MAX_BANK_BYTES + first : MAX_BANK_BYTES + end] = b"\1" * (end - first)


@lru_cache(maxsize=16)
def _driver_bank(
    name: str, grid: _Sizes, block: _Sizes, cluster: _Sizes | None, dynamic: int, own: int
) -> bytes:
    """Bank 0, before the parameters. The block has `own` bytes of shared memory, some `dynamic`."""
    arch, bank = get_arch(name), bytearray(_BANK_BYTES)
    words = {
        arch.block_dim_offset: struct.pack("<3I", *block),
        arch.grid_dim_offset: struct.pack("<3I", *grid),
        arch.stack_offset: _WORD.pack(STACK_TOP),
        arch.descriptor_offset: bytes(8),  # Opaque; it need only be defined.
        arch.local_window_offset: _ADDRESS.pack(LOCAL_REGION << REGION_BITS),
        arch.dynamic_shared_offset: _WORD.pack(dynamic),
        arch.grid_id_offset: _ADDRESS.pack(1),
        arch.multiprocessors_offset: _WORD.pack(MULTIPROCESSORS),
        arch.driver_shared_offset: _WORD.pack(DRIVER_SHARED_BYTES),
    }
    if arch.shared_window_offset:
        words[arch.shared_window_offset] = _ADDRESS.pack(SHARED_REGION << REGION_BITS)
    # Assumed: where the driver's shared memory does not come first, it follows the block's own.
    of_driver = 0 if arch.reserved_shared_bytes else own
    words |= {at: _WORD.pack(of_driver + into) for at, into in arch.driver_area_offsets.items()}
    if clusters := arch.clusters:
        size = cluster or (1, 1, 1)
        words |= {
            clusters.is_explicit: _WORD.pack(cluster is not None),
            clusters.blocks: _WORD.pack(math.prod(size)),
            clusters.size: struct.pack("<3I", *size),
            clusters.reciprocal_size: struct.pack("<3f", *(1 / each for each in size)),
            clusters.count: struct.pack("<3I", *map(operator.floordiv, grid, size)),
        }
    for offset, raw in words.items():
        _fill(bank, offset, raw)
    return bytes(bank)


@lru_cache(maxsize=64)
def _driver_words(image: bytes, arch: str) -> frozenset[int | None]:
    """The offsets in bank 0 that the code names."""
    return frozenset(at for bank, at in constants_read(image, get_arch(arch)) if bank == 0) - {None}


class LaunchMemory:
    def __init__(self, kernel: Kernel, arguments: Sequence[LaunchArgument]) -> None:
        self.buffers: list[GlobalBuffer] = []
        """In the order of their regions, from 1."""
        self.first_shared = get_arch(kernel.arch).reserved_shared_bytes
        """The address of the first of the `shared_bytes` that the code may touch."""
        self.shared_bytes = kernel.shared_bytes + kernel.dynamic_shared_bytes
        own = self.shared_bytes + -self.shared_bytes % _SHARED_GRANULE
        self.shared_allocation = own + DRIVER_SHARED_BYTES
        launch = kernel.arch, kernel.grid, kernel.block, kernel.cluster
        self.banks = {0: bytearray(_driver_bank(*launch, kernel.dynamic_shared_bytes, own))}
        self._place_arguments(kernel, Reachable(kernel, arguments))
        for number, contents in kernel.constant_banks:
            self._set(0, np.frombuffer(contents, np.uint8), number)
        self.image = bytearray(kernel.image)
        """The code, with the addresses that the loader puts into it."""
        self._place_variables(kernel.variables)
        self._add_what_is_read(kernel)

    def _place_arguments(self, kernel: Kernel, reachable: Reachable) -> None:
        placed: dict[ArrayView, GlobalBuffer] = {}
        for allocation in reachable.allocations:
            placed |= self._place_allocation(allocation, kernel.overwritten)

        def fill_in(contents: Array, holder: Struct | ArrayView) -> Array:
            for pointer, target in reachable.targets(holder):
                _ADDRESS.pack_into(contents.data, pointer.offset, placed[target].pointer)
            return contents

        for view in placed:
            fill_in(view.array, view)
        for parameter, value in zip(kernel.parameters, reachable.parameters, strict=True):
            contents = np.frombuffer(bytearray(value.contents), np.uint8)
            self._set(kernel.parameter_base + parameter.offset, fill_in(contents, value))

    def _place_allocation(
        self, allocation: Allocation, outputs: frozenset[str]
    ) -> dict[ArrayView, GlobalBuffer]:
        placed = {view: self._add(view, allocation.start) for view in allocation.views}
        if len(placed) > 1:
            whole = ArrayView(allocation.name, allocation.memory)
            whole.is_writable = any(view.is_writable for view in placed)
            self._add(whole, allocation.start)
            for buffer in placed.values():
                buffer.whole = len(self.buffers)
        accessed = self.buffers[-1]
        accessed.is_output = accessed.name in outputs
        accessed.unwritten = Unwritten.of(accessed.view)
        return placed

    def _place_variables(self, variables: Sequence[Variable]) -> None:
        copies = [aligned_copy(each.contents) for each in variables]
        for each, copy in zip(variables, copies, strict=True):
            address = self._place(each.name, copy, not each.is_constant).first
            for number, offset in each.pointers:
                held = self.banks.get(number, b"")[offset : offset + 8]
                self._set(offset, _moved(held, address), number)
            for holder, offset in each.holders:
                if not (0 <= holder < len(copies) and 0 <= offset <= len(copies[holder]) - 8):
                    raise BadInput(f"the address of {each.name} lies outside every variable")
                place = copies[holder][offset : offset + 8]
                place.view(np.uint64)[0] = _moved(place.tobytes(), address)
            for index, word, distance in each.immediates:
                half = (address + distance >> 32 * word) % 2**32
                struct.pack_into("<I", self.image, WORD_BYTES * index + 4, half)

    def _add_what_is_read(self, kernel: Kernel) -> None:
        """Memory of the driver's. In code with no use for it, it would only hide stray accesses."""
        arch, read = get_arch(kernel.arch), _driver_words(kernel.image, kernel.arch)
        if not any(each.is_constant for each in kernel.variables):
            self._set(arch.constant_window_offset, np.uint64(_NO_CONSTANTS))
        if not read.isdisjoint(arch.driver_area_offsets):
            self.first_shared, self.shared_bytes = 0, self.shared_allocation
        if not read.isdisjoint((at := arch.workspace_offset, at + 4)):
            address = self._place("the grid's barrier", aligned_copy(bytes(8)), True).first
            self._set(at, np.array(divmod(address, 2**32), np.uint32))
        if (at := arch.parameter_window_offset) in read:
            end = kernel.parameter_base + max(
                (p.offset + p.size for p in kernel.parameters), default=0
            )
            copy = aligned_copy(bytes(self.banks[0][:end]))
            address = self._place("the parameters", copy, False).first
            self._set(at, np.uint64(address + arch.parameter_window_start))

    def _place(self, name: str, array: Array, writable: bool) -> GlobalBuffer:
        """Memory of the kernel's own, or of the driver's."""
        view = ArrayView(name, array, writable=writable)
        return self._add(view, view.start)

    def _add(self, view: ArrayView, base: int) -> GlobalBuffer:
        """`base` is the host's address of its allocation."""
        offset = _BEFORE_CARRY + base % 16 + view.start - base
        self.buffers.append(GlobalBuffer(view, (len(self.buffers) + 1 << REGION_BITS) + offset))
        return self.buffers[-1]

    def _set(self, offset: int, value: Argument, bank: int = 0) -> None:
        raw = value.tobytes()
        if not 0 <= offset <= MAX_BANK_BYTES - len(raw):
            raise BadInput(f"{len(raw)} bytes at {offset} do not fit in constant bank {bank}")
        if bank not in self.banks:
            self.banks[bank] = bytearray(_BANK_BYTES)
        _fill(self.banks[bank], offset, raw)
