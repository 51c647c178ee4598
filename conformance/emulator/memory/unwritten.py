"""Global memory that nothing has written yet, remembered from one launch to the next.

It is found by address, so any view of it will do. What a kernel writes is known exactly. What the
host writes shows only as a change from the pattern that the memory starts with.
"""

import ctypes
import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from conformance.emulator.memory.marks import PARTLY_UNWRITTEN
from conformance.emulator.native.records import address_of
from conformance.emulator.values import ALL, Array
from conformance.views import ArrayView, aligned_bytes
from encoder.errors import BadInput
from reference_kernels.model.contract import dtype_named
from reference_kernels.model.options import integers

_PATTERN = np.array([0xA5, 0xFF, 0xF7, 0xFF], np.uint8)
"""A NaN in every float format of 16 bits or more. No one value of a narrow type fills a word so."""


@dataclass
class _Fresh:
    """One array of `empty`'s. `unwritten` has a row for each word, and an element for each byte."""

    size: int
    has_half_floats: bool
    unwritten: Array

    def notice_host_writes(self, start: int, first: int, end: int) -> None:
        """For those words, of the array at address `start`."""
        unwritten = self.unwritten[first:end]
        held = np.frombuffer(ctypes.string_at(start + 4 * first, unwritten.size), np.uint8)
        changed = unwritten & (held.reshape(-1, 4) != _PATTERN)
        # An integer may equal its part of the pattern by chance, so all its word counts as written.
        unit = np.dtype(np.uint16 if self.has_half_floats else np.uint32)
        unwritten.view(unit)[changed.view(unit) != 0] = 0
        if self.size % 4 and 1 < end == len(self.unwritten) and changed[-2:-1].any():
            unwritten[-1] &= self.has_half_floats


_FRESH: dict[int, _Fresh] = {}
"""By address."""


def empty(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """An array that is undefined until a launch, or the host, writes it.

    `dtype` is anything that NumPy takes, or a name from ml_dtypes such as `bfloat16`.
    """
    try:
        kind = dtype_named(dtype)
    except TypeError:
        raise BadInput(f"{dtype!r} is no type that NumPy knows") from None
    sizes = integers("shape", shape)
    if kind.hasobject or not kind.itemsize or min(sizes, default=0) < 0:
        raise BadInput(f"there can be no array of numbers with shape {sizes} and type {kind}")
    size = math.prod(sizes) * kind.itemsize
    raw = aligned_bytes(size + -size % 4)
    raw.view(np.uint32)[:] = _PATTERN.view(np.uint32)
    has_half_floats = kind.itemsize == 2 and kind.kind not in "iu"
    _FRESH[address_of(raw)] = _Fresh(size, has_half_floats, np.ones((len(raw) // 4, 4), bool))
    weakref.finalize(raw.base, _FRESH.pop, address_of(raw), None)
    return raw[:size].view(kind).reshape(sizes)


def _holder(view: ArrayView) -> tuple[int, _Fresh] | None:
    """The array of `empty`'s that it lies in, with that one's address."""
    for start, fresh in [*_FRESH.items()]:
        if start <= view.start and view.end <= start + fresh.size:
            return start, fresh
    return None


def unwritten_elements(array: Array) -> Array:
    """Which of its elements have a byte that nothing is known to have written."""
    if not (found := _holder(view := ArrayView("", array))) or not array.size:
        return np.zeros(array.shape, bool)
    start, fresh = found
    fresh.notice_host_writes(start, 0, len(fresh.unwritten))
    return np.asarray(view.elements_in(fresh.unwritten.reshape(-1), start).any(axis=-1))


class Snapshot:
    """What an array holds, and what of it has been written."""

    def __init__(self, array: Array) -> None:
        self._view = ArrayView("", array)
        self._contents = self._view.memory.copy()
        found = _holder(self._view)
        self._marks = found and (found[1].unwritten, found[1].unwritten.copy())

    def restore(self) -> None:
        if self._view.is_writable:
            self._view.memory[:] = self._contents
        if self._marks:
            np.copyto(*self._marks)


class Unwritten:
    """The words of one buffer, which lies in an array of `empty`'s and is not all written."""

    def __init__(self, unwritten: Array) -> None:
        self._unwritten = unwritten

    @classmethod
    def of(cls, view: ArrayView) -> "Unwritten | None":
        if not (found := _holder(view)):
            return None
        start, fresh = found
        # From where the buffer's positions count.
        first, end = (view.start - start) // 16 * 4, -(-(view.end - start) // 4)
        if not fresh.unwritten[first:end].any():
            return None
        fresh.notice_host_writes(start, first, end)
        return cls(fresh.unwritten[first:end])

    def __len__(self) -> int:
        return len(self._unwritten)

    def fill(self, marks: Array, marked_bits: Array) -> None:
        marked_bits[:] = self._unwritten.view(np.uint32)[:, 0] * 0xFF
        marks[:] = np.where(marked_bits == ALL, ALL, np.where(marked_bits, PARTLY_UNWRITTEN, 0))

    def update(self, marks: Array, marked_bits: Array) -> None:
        """After a launch."""
        bits = np.where(marks >> 31, ALL, np.where(marks, marked_bits, 0)).astype(np.uint32)
        self._unwritten &= bits.view(np.uint8).reshape(-1, 4) == 0xFF
