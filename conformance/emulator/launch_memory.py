"""What the driver sets up for a launch: the buffers' addresses and the constant banks."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conformance.emulator.memory import STACK_TOP, GlobalBuffer
from conformance.emulator.values import Array, Mask
from encoder.arch import get_arch
from encoder.bits import WORD_BYTES
from encoder.errors import BadInput
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument

REGION_BITS = 40
"""Buffers lie 2^40 bytes apart, so that no stray 32-bit index reaches from one into another."""
SHARED_REGION, LOCAL_REGION = 2**20, 2**20 + 1
"""The windows through which a generic address reaches shared and local memory."""
BANK_WORDS = 2**14

_BEFORE_CARRY = 2**32 - 256
"""A buffer starts just short of a multiple of 2^32, where an address that drops its carry fails."""


class Bank(NamedTuple):
    words: Array
    is_set: Mask


class LaunchMemory:
    def __init__(self, kernel: Kernel, arguments: Sequence[Argument]) -> None:
        self.buffers: dict[int, GlobalBuffer] = {}
        """By region."""
        self._banks: dict[int, Bank] = {}
        self._placed: dict[tuple[int, int, bool], GlobalBuffer] = {}
        self._describe_launch(kernel)
        read_only, outputs = kernel.read_only, kernel.overwritten
        for parameter, argument in zip(kernel.parameters, arguments, strict=True):
            value = argument
            if isinstance(argument, np.ndarray):
                value = self._place(parameter.name, argument, parameter.name not in read_only)
                if parameter.name in outputs:
                    self.buffers[int(value) >> REGION_BITS].start_unwritten()
            self._set(kernel.parameter_base + parameter.offset, value)
        for number, contents in kernel.constant_banks:
            self._set(0, np.frombuffer(contents, np.uint8), number)
        self.image = bytearray(kernel.image)
        """The code, with the addresses that the loader puts into it."""
        for name, contents, pointers, immediates in kernel.variables:
            address = self._place(name, np.frombuffer(contents, np.uint8).copy(), writable=True)
            for number, offset in pointers:
                self._set(offset, address, number)
            for index, word, distance in immediates:
                half = (int(address) + distance >> 32 * word) % 2**32
                struct.pack_into("<I", self.image, WORD_BYTES * index + 4, half)

    def bank(self, number: int) -> Bank:
        if number not in self._banks:
            self._banks[number] = Bank(np.zeros(BANK_WORDS, np.uint32), np.zeros(BANK_WORDS, bool))
        return self._banks[number]

    def _describe_launch(self, kernel: Kernel) -> None:
        arch = get_arch(kernel.arch)
        self._set(arch.block_dim_offset, np.array(kernel.block, np.uint32))
        self._set(arch.grid_dim_offset, np.array(kernel.grid, np.uint32))
        self._set(arch.stack_offset, np.uint32(STACK_TOP))
        self._set(arch.descriptor_offset, np.uint64(0))  # Opaque; it need only be defined.
        for offset, value in (
            (arch.shared_window_offset, np.uint64(SHARED_REGION << REGION_BITS)),
            (arch.local_window_offset, np.uint64(LOCAL_REGION << REGION_BITS)),
            (arch.dynamic_shared_offset, np.uint32(kernel.dynamic_shared_bytes)),
        ):
            if offset is not None:
                self._set(offset, value)

    def _place(self, name: str, array: Array, writable: bool) -> np.uint64:
        """An array that is passed twice gets one address, so that races through both are seen."""
        key = array.ctypes.data, array.nbytes, writable
        if key not in self._placed:
            for other in self.buffers.values():
                if other.overlaps(array) and (
                    other.writable or (writable and array.flags.writeable)
                ):
                    raise BadInput(
                        f"{other.name} and {name} overlap in part, which would hide races between "
                        "them; pass one array twice, or make both read-only"
                    )
            region = len(self.buffers) + 1
            address = (region << REGION_BITS) + _BEFORE_CARRY
            self._placed[key] = GlobalBuffer(name, array, address, writable=writable)
            self.buffers[region] = self._placed[key]
        return np.uint64(self._placed[key].first)

    def _set(self, offset: int, value: Argument, bank: int = 0) -> None:
        raw, (words, is_set) = np.frombuffer(value.tobytes(), np.uint8), self.bank(bank)
        words.view(np.uint8)[offset : offset + len(raw)] = raw
        is_set[offset // 4 : -(-(offset + len(raw)) // 4)] = True
