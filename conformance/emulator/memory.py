"""The memories that a launch can reach."""

import math
import mmap
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from conformance.emulator.values import Array, Origins
from encoder import Binary
from encoder.arch import get_arch
from reference_kernels.contract import Argument

REGION_BITS = 40
"""Buffers lie 2^40 bytes apart, so that no stray 32-bit index reaches from one into another."""
_BEFORE_CARRY = 2**32 - 256
"""A buffer starts just short of a multiple of 2^32, where an address that drops its carry fails."""
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0
CONSTANT_BANK_WORDS = 2**14


def sparse_zeros(shape: int | Sequence[int], dtype: DTypeLike) -> Array:
    """An array of zeros that takes memory only for the pages that are written, however large."""
    count = shape if isinstance(shape, int) else math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    if size < 2**24:
        return np.zeros(shape, dtype)
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    return np.frombuffer(pages, dtype).reshape(shape)


class Access(NamedTuple):
    """Each of `lanes` touches `span` words, starting at its element of `words`."""

    lanes: Array
    words: Array
    span: int


@dataclass
class Reach:
    """The bytes of a buffer that a run touched: `first` up to but not including `end`."""

    first: int = sys.maxsize
    end: int = 0
    words_written: int = 0


class GlobalBuffer:
    """The caller's array at a device address that keeps its alignment."""

    def __init__(self, name: str, array: Array, region: int, *, writable: bool) -> None:
        self.name = name
        self.size = array.nbytes
        self.address = (region << REGION_BITS) + _BEFORE_CARRY + array.ctypes.data % 16
        self.writable = writable and array.flags.writeable
        self.reach = Reach()
        # Words start at the first aligned byte, which is the first that an access can name.
        self.lead = -self.address % 4
        aligned = array.view(np.uint8)[self.lead :]
        self.words = aligned[: len(aligned) // 4 * 4].view(np.uint32)


class SharedMemory:
    """The shared memory of each block in a batch, end to end."""

    name = "shared memory"

    def __init__(self, binary: Binary, blocks: int, origins: Origins) -> None:
        self.first = get_arch(binary.arch).reserved_shared_bytes
        self.size = binary.shared_bytes
        self.block_words = -(-self.size // 4)
        self.words = np.zeros(blocks * self.block_words, np.uint32)
        unwritten = origins.number("a shared word that nothing wrote")
        self.doubt = np.full(len(self.words), unwritten, np.int32)


class LaunchMemory:
    """The global buffers of a launch, and the constant bank that the driver would fill."""

    def __init__(
        self,
        binary: Binary,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Sequence[Argument],
        read_only: Collection[str],
    ) -> None:
        self.buffers: dict[int, GlobalBuffer] = {}
        self.constants = np.zeros(CONSTANT_BANK_WORDS, np.uint32)
        self.constant_is_set = np.zeros(CONSTANT_BANK_WORDS, np.bool_)
        arch = get_arch(binary.arch)
        self._set(arch.block_dim_offset, np.array(block, np.uint32))
        self._set(arch.grid_dim_offset, np.array(grid, np.uint32))
        # Both are opaque to a kernel. What matters is that they are defined.
        self._set(arch.stack_offset, np.uint32(0xFFFDC0))
        self._set(arch.descriptor_offset, np.uint64(0))
        for parameter, argument in zip(binary.parameters, arguments, strict=True):
            value = argument
            if isinstance(argument, np.ndarray):
                region, writable = len(self.buffers) + 1, parameter.name not in read_only
                self.buffers[region] = GlobalBuffer(
                    parameter.name, argument, region, writable=writable
                )
                value = np.uint64(self.buffers[region].address)
            self._set(binary.parameter_base + parameter.offset, value)

    def _set(self, offset: int, value: Argument) -> None:
        raw = np.frombuffer(value.tobytes(), np.uint8)
        self.constants.view(np.uint8)[offset : offset + len(raw)] = raw
        self.constant_is_set[offset // 4 : -(-(offset + len(raw)) // 4)] = True
