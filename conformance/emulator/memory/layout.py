"""What the driver sets up for a launch: the buffers' addresses and the constant banks."""

import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from conformance.emulator.native.records import address_of
from conformance.emulator.values import Array
from encoder.arch import get_arch
from encoder.arch.limits import MAX_BANK_BYTES
from encoder.bits import WORD_BYTES
from encoder.errors import BadInput
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument

REGION_BITS = 40
"""Buffers lie 2^40 bytes apart, so that no stray 32-bit index reaches from one into another."""
SHARED_REGION, LOCAL_REGION = 2**20, 2**20 + 1
"""The windows through which a generic address reaches shared and local memory."""
STACK_TOP = 0xFFFDC0

_BANK_BYTES = MAX_BANK_BYTES + MAX_BANK_BYTES // 4
"""A bank's words, and right after them a byte for each that is set."""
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
    """The caller's array, which ends in the same alignment as its device address, `first`."""

    name: str
    array: Array
    first: int
    is_writable: bool
    is_output: bool = False


def _fill(bank: bytearray, offset: int, raw: bytes) -> None:
    first, end = offset // 4, -(-(offset + len(raw)) // 4)
    bank[offset : offset + len(raw)] = raw
    bank[MAX_BANK_BYTES + first : MAX_BANK_BYTES + end] = b"\1" * (end - first)


@lru_cache(maxsize=16)
def _driver_bank(name: str, grid: tuple[int, ...], block: tuple[int, ...], shared: int) -> bytes:
    """Bank 0, before the parameters. `shared` is the dynamic shared memory."""
    arch, bank = get_arch(name), bytearray(_BANK_BYTES)
    for offset, raw in (
        (arch.block_dim_offset, struct.pack("<3I", *block)),
        (arch.grid_dim_offset, struct.pack("<3I", *grid)),
        (arch.stack_offset, struct.pack("<I", STACK_TOP)),
        (arch.descriptor_offset, bytes(8)),  # Opaque; it need only be defined.
        (arch.shared_window_offset, struct.pack("<Q", SHARED_REGION << REGION_BITS)),
        (arch.local_window_offset, struct.pack("<Q", LOCAL_REGION << REGION_BITS)),
        (arch.dynamic_shared_offset, struct.pack("<I", shared)),
    ):
        if offset is not None:
            _fill(bank, offset, raw)
    return bytes(bank)


class LaunchMemory:
    def __init__(self, kernel: Kernel, arguments: Sequence[Argument]) -> None:
        self.buffers: list[GlobalBuffer] = []
        """In the order of their regions, from 1."""
        launch = kernel.arch, kernel.grid, kernel.block, kernel.dynamic_shared_bytes
        self.banks = {0: bytearray(_driver_bank(*launch))}
        self._placed: dict[tuple[int, int, bool], GlobalBuffer] = {}
        read_only, outputs = kernel.read_only, kernel.overwritten
        for parameter, argument in zip(kernel.parameters, arguments, strict=True):
            value = argument
            if isinstance(argument, np.ndarray):
                buffer = self._place(parameter.name, argument, parameter.name not in read_only)
                buffer.is_output |= parameter.name in outputs
                value = np.uint64(buffer.first)
            self._set(kernel.parameter_base + parameter.offset, value)
        for number, contents in kernel.constant_banks:
            self._set(0, np.frombuffer(contents, np.uint8), number)
        self.image = bytearray(kernel.image)
        """The code, with the addresses that the loader puts into it."""
        for name, contents, pointers, immediates in kernel.variables:
            address = self._place(name, np.frombuffer(contents, np.uint8).copy(), True).first
            for number, offset in pointers:
                self._set(offset, np.uint64(address), number)
            for index, word, distance in immediates:
                half = (address + distance >> 32 * word) % 2**32
                struct.pack_into("<I", self.image, WORD_BYTES * index + 4, half)

    def _place(self, name: str, array: Array, writable: bool) -> GlobalBuffer:
        """An array that is passed twice gets one address, so that races through both are seen."""
        if not array.flags.c_contiguous or array.dtype.hasobject:
            raise BadInput(f"{name} must be a contiguous array of numbers")
        key = address_of(array), array.nbytes, writable
        if key not in self._placed:
            writable = writable and array.flags.writeable
            for other in self.buffers:
                if (other.is_writable or writable) and np.may_share_memory(other.array, array):
                    raise BadInput(
                        f"{other.name} and {name} overlap in part, which would hide races between "
                        "them; pass one array twice, or make both read-only"
                    )
            first = (len(self.buffers) + 1 << REGION_BITS) + _BEFORE_CARRY + key[0] % 16
            self._placed[key] = GlobalBuffer(name, array, first, writable)
            self.buffers.append(self._placed[key])
        return self._placed[key]

    def _set(self, offset: int, value: Argument, bank: int = 0) -> None:
        raw = value.tobytes()
        if not 0 <= offset <= MAX_BANK_BYTES - len(raw):
            raise BadInput(f"{len(raw)} bytes at {offset} do not fit in constant bank {bank}")
        if bank not in self.banks:
            self.banks[bank] = bytearray(_BANK_BYTES)
        _fill(self.banks[bank], offset, raw)
