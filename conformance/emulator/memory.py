"""Global, shared and local memory: where an address lies in each, and what is stored there."""

import math
import mmap
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from conformance.emulator.values import GARBAGE, Array, Origins, Value, settled
from encoder.arch import get_arch
from reference_kernels import Kernel

STACK_TOP = 0xFFFDC0
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0


def sparse_zeros(shape: int | Sequence[int], dtype: DTypeLike) -> Array:
    """An array of zeros that takes memory only for the pages that are written, however large."""
    count = shape if isinstance(shape, int) else math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    if size < 2**24:
        return np.zeros(shape, dtype)
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    return np.frombuffer(pages, dtype).reshape(shape)


class Access(NamedTuple):
    """Each of `lanes` touches `span` cells of `grain` bytes, from its element of `cells` on.

    A cell is a word, unless the access is narrower than that.
    """

    lanes: Array
    cells: Array
    span: int
    grain: int = 4

    def in_words(self) -> "Access":
        return self if self.grain == 4 else Access(self.lanes, self.cells * self.grain >> 2, 1)

    def in_cells_of(self, grain: int) -> "Access":
        """The same bytes, in cells that are no larger."""
        parts = self.grain // grain
        return (
            self if parts == 1 else Access(self.lanes, self.cells * parts, self.span * parts, grain)
        )


@dataclass
class Reach:
    """The bytes of a buffer that a run touched: `first` up to but not including `end`.

    `read_unwritten` is whether it loaded a word of an output before it had stored one there.
    """

    first: int = sys.maxsize
    end: int = 0
    words_written: int = 0
    read_unwritten: bool = False


class Memory:
    """`size` bytes from the address `first`. Values go in and out for an access's lanes only."""

    name: str
    first: int
    size: int
    writable = True
    _bytes: Array

    def access(self, lanes: Array, offsets: Array, size: int) -> Access:
        grain = min(size, 4)
        return Access(lanes, offsets >> grain // 2, size // grain, grain)

    def cells(self, grain: int) -> Array:
        return self._bytes.view(f"u{grain}")

    def load(self, access: Access) -> list[Value]:
        cells = self.cells(access.grain)
        return [Value(cells[at:].take(access.cells)) for at in range(access.span)]

    def store(self, access: Access, values: Sequence[Value]) -> None:
        cells = self.cells(access.grain)
        for at, value in enumerate(values):
            cells[at:][access.cells] = value.bits


class GlobalBuffer(Memory):
    """The caller's array, which ends in the same alignment as its device address."""

    def __init__(self, name: str, array: Array, address: int, *, writable: bool) -> None:
        self.name = name
        self.first = address + array.ctypes.data % 16
        self.size = array.nbytes
        self.writable = writable and array.flags.writeable
        self.reach = Reach()
        self._bytes = array.view(np.uint8)
        self._written: Array | None = None

    def start_unwritten(self) -> None:
        self._written = sparse_zeros(self.size // 4 + 1, np.bool_)

    def load(self, access: Access) -> list[Value]:
        if self._written is not None:
            words = access.in_words()
            if not all(self._written[at:].take(words.cells).all() for at in range(words.span)):
                self.reach.read_unwritten, self._written = True, None
        return super().load(access)

    def store(self, access: Access, values: Sequence[Value]) -> None:
        if self._written is not None and access.grain == 4:
            for at in range(access.span):
                self._written[at:][access.cells] = True
        super().store(access, values)

    def overlaps(self, array: Array) -> bool:
        return np.may_share_memory(self._bytes, array)

    def lead(self, grain: int) -> int:
        """Cells start at the first aligned byte, which is the first that an access can name."""
        return -self.first % grain

    def cells(self, grain: int) -> Array:
        aligned = self._bytes[self.lead(grain) :]
        return aligned[: len(aligned) // grain * grain].view(f"u{grain}")


class Scratch(Memory):
    """Memory that starts undefined, with one copy for each owner, end to end."""

    _CELL: str

    def __init__(self, size: int, owners: Array, origins: Origins) -> None:
        """`owners` is the copy that each lane sees."""
        self.size = size
        self.stride = size + -size % 16
        self._starts = owners * self.stride
        self._bytes = np.full((self._starts[-1] + self.stride) // 4, GARBAGE, np.uint32).view(
            np.uint8
        )
        self._mask_grain = 4
        self.unwritten = origins.number(f"a {self._CELL} that nothing wrote")
        self._undefined_mask = np.full(len(self._bytes) // 4, self.unwritten, np.int32)

    def access(self, lanes: Array, offsets: Array, size: int) -> Access:
        starts = self._starts if len(lanes) == len(self._starts) else self._starts[lanes]
        return super().access(lanes, offsets + starts, size)

    def _mask_cells(self, access: Access) -> list[list[Array]]:
        """For each of an access's cells, the places that say whether it is defined."""
        if access.grain < self._mask_grain:
            self._undefined_mask, self._mask_grain = (
                np.repeat(self._undefined_mask, self._mask_grain),
                1,
            )
        parts, first = (
            access.grain // self._mask_grain,
            access.in_cells_of(self._mask_grain).cells,
        )
        return [[first + (at * parts + part) for part in range(parts)] for at in range(access.span)]

    def load(self, access: Access) -> list[Value]:
        """A word that is partly written counts as defined, as compilers widen narrow loads."""
        places = self._mask_cells(access)
        return [
            Value(value.bits, settled(reduce(np.minimum, map(self._undefined_mask.take, parts))))
            for value, parts in zip(super().load(access), places, strict=True)
        ]

    def store(self, access: Access, values: Sequence[Value]) -> None:
        super().store(access, values)
        for value, parts in zip(values, self._mask_cells(access), strict=True):
            for part in parts:
                self._undefined_mask[part] = (
                    0 if value.undefined_mask is None else value.undefined_mask
                )


class SharedMemory(Scratch):
    name = "shared memory"
    _CELL = "shared word"

    def __init__(self, kernel: Kernel, block_of: Array, origins: Origins) -> None:
        super().__init__(self.bytes_of(kernel), block_of, origins)
        self.first = get_arch(kernel.arch).reserved_shared_bytes

    @staticmethod
    def bytes_of(kernel: Kernel) -> int:
        return kernel.shared_bytes + kernel.dynamic_shared_bytes


class LocalMemory(Scratch):
    name = "local memory"
    _CELL = "local word"

    def __init__(self, kernel: Kernel, lanes: Array, origins: Origins) -> None:
        super().__init__(kernel.local_bytes + -kernel.local_bytes % 16, lanes, origins)
        self.first = STACK_TOP - self.size
