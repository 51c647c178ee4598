"""Host memory for a launch's state."""

import math
import mmap
import sys
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from conformance.emulator.checks.in_flight import table_bytes
from conformance.emulator.checks.lessons import PAGE_BITS, copy_page
from conformance.emulator.native.records import ALIGNMENT, address_of
from conformance.emulator.state import Copy, MachineState, Region, Ticket, TrafficSample
from conformance.emulator.values import Array
from conformance.tensor_maps import PIECE

_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0
_SPARSE_FROM = 2**24
_HUGE_PAGE = 2**21
_CHUNK = 2**15
MOST_PIECES = 2**14
"""Of one asynchronous access. That is more than any block's shared memory holds."""
_AT_ONCE = 16
"""How many copies or samples there is room for at first."""


def _pages(size: int) -> mmap.mmap:
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)


def sparse_zeros(shape: int | Sequence[int], dtype: DTypeLike) -> Array:
    """An array of zeros that takes memory only for the pages that are written, however large."""
    count = shape if isinstance(shape, int) else math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    if size < _SPARSE_FROM:
        return np.zeros(shape, dtype)
    return np.frombuffer(_pages(size), dtype).reshape(shape)


class Allocator:
    """It owns what it hands out. Compiled code calls the `add_` methods when it first needs to.

    A region of up to `dense_bytes` is taken to be mostly touched, so its shadow gets huge pages.
    """

    def __init__(self, machine: MachineState, dense_bytes: int) -> None:
        self._machine = machine
        self._dense_bytes = dense_bytes
        self._unused = self._chunk_end = 0
        self._owned: list[Array] = []
        self._backups: list[tuple[Region, Array]] = []
        self.samples: list[Array] = []

    def zeros(self, size: int, *, is_dense: bool = False) -> Array:
        """Aligned bytes."""
        alignment = ALIGNMENT if size < _HUGE_PAGE // 2 else _HUGE_PAGE
        if alignment == ALIGNMENT:
            raw = np.zeros(size + alignment, np.uint8)
        else:
            raw = np.frombuffer(pages := _pages(size + 2 * alignment), np.uint8)
            with suppress(AttributeError, OSError):  # Only Linux has them, and may refuse.
                pages.madvise(mmap.MADV_HUGEPAGE if is_dense else mmap.MADV_NOHUGEPAGE)
        self._owned.append(raw)
        return raw[-address_of(raw) % alignment :][:size]

    def reserve(self, size: int, *, is_dense: bool = False) -> int:
        """The address of aligned zeros. Small ones are cut from one array, which is quicker."""
        if size > _CHUNK // 4:
            return address_of(self.zeros(size, is_dense=is_dense))
        if size > self._chunk_end - self._unused or not self._unused:
            self._unused = address_of(self.zeros(_CHUNK))
            self._chunk_end = self._unused + _CHUNK
        address = self._unused
        self._unused += size + -size % ALIGNMENT
        return address

    def per_word(self, region: Region, size: int, *, is_sparse: bool = False) -> int:
        words = (region.lead + region.size + 3) // 4
        return self.reserve(
            size * words, is_dense=region.size <= self._dense_bytes and not is_sparse
        )

    def add_plane(self, address: int, plane: int) -> None:
        Region(address).planes[plane] = self.per_word(Region(address), 8)

    def add_noncoherent(self, address: int) -> None:
        Region(address).noncoherent = self.per_word(Region(address), 4)

    def add_in_flight(self, address: int, plane: int) -> None:
        Region(address).in_flight[plane] = self.reserve(table_bytes(Region(address)))

    def add_stores(self, address: int) -> None:
        Region(address).stores = self.per_word(Region(address), 4)

    def add_tickets(self) -> None:
        self._machine.next_ticket = first = self.reserve(_CHUNK)
        self._machine.tickets_end = first + _CHUNK // Ticket.SIZE * Ticket.SIZE

    def add_staging(self) -> None:
        machine, staging = self._machine, self._machine.staging
        staging.data, staging.marks, staging.marked_bits = (
            self.reserve(PIECE * MOST_PIECES) for _ in range(3)
        )
        for pieces in (machine.source, machine.target):
            pieces.places, pieces.masks = (self.reserve(size * MOST_PIECES) for size in (8, 2))

    def add_backup(self, address: int) -> None:
        region = Region(address)
        saved = self.zeros((region.lead + region.size >> PAGE_BITS) + 1)
        region.saved_pages, region.backup = address_of(saved), self.per_word(region, 4)
        self._backups.append((region, saved))

    def restore(self) -> None:
        """Puts back what the buffers held before the launch."""
        for region, saved in self._backups:
            for page in np.flatnonzero(saved).tolist():
                copy_page(region, page, region.data, region.backup)

    def add_copies(self) -> None:
        first = Copy(self.reserve(_AT_ONCE * Copy.SIZE))
        for at in range(_AT_ONCE - 1):
            first.sibling(at).following = first.sibling(at + 1).address
        self._machine.free_copies = first.address

    def add_samples(self) -> None:
        self.samples.append(
            room := self.zeros((_AT_ONCE << len(self.samples)) * TrafficSample.SIZE)
        )
        self._machine.next_sample = address_of(room)
        self._machine.samples_end = address_of(room) + len(room)
