"""The memory that a launch can reach: the bytes of each array, and which arrays share some."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from encoder.errors import BadInput
from reference_kernels import Kernel
from reference_kernels.model.contract import Array
from reference_kernels.model.structs import LaunchArgument, Pointer, Struct

_ALIGNMENT = 256
"""As cudaMalloc gives."""


class ArrayView:
    """An array's place in host memory, from address `start` up to `end`, gaps included.

    A pointer to it has the `address` of its first element, which is `start` unless a stride is
    negative. `pointers` are those that it holds itself.
    """

    def __init__(
        self, name: str, array: Array, *, writable: bool = True, pointers: Sequence[Pointer] = ()
    ) -> None:
        if array.dtype.hasobject:
            raise BadInput(f"{name} holds Python objects, not numbers")
        self.name = name
        self.array = array
        self.pointers = pointers
        self.is_writable = writable and array.flags.writeable
        self.address = self.start = array.ctypes.data
        self.size, self.has_gaps = array.nbytes, False
        if not array.flags.c_contiguous:
            self._measure()
        self.end = self.start + self.size

    def _measure(self) -> None:
        self.size = self.array.itemsize
        axes = zip(self.array.strides, self.array.shape, strict=True)
        for stride, length in sorted(axes, key=lambda axis: abs(axis[0])):
            self.has_gaps |= length > 1 and abs(stride) > self.size
            self.size += abs(stride) * (length - 1)
            self.start += min(stride, 0) * (length - 1)

    @cached_property
    def memory(self) -> Array:
        """All its bytes, with those in its gaps."""
        if self.array.flags.c_contiguous:
            return self.array.reshape(-1).view(np.uint8)
        corner = (slice(-1, None) if stride < 0 else slice(1) for stride in self.array.strides)
        lowest = self.array[(*corner,)].reshape(1).view(np.uint8)
        return as_strided(lowest, (self.size,), (1,))

    def elements_in(self, twin: Array, start: int) -> Array:
        """Its elements' bytes in `twin`, which has one for each byte of memory from `start` on."""
        shape, strides = (*self.array.shape, self.array.itemsize), (*self.array.strides, 1)
        return as_strided(twin[self.address - start :], shape, strides)

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for two that are one buffer to a kernel."""
        layout = (self.array.shape, self.array.strides) if self.has_gaps else ()
        return self.address, self.start, self.end, self.is_writable, layout


class Allocation:
    """Views that overlap, or interleave, in the order of their addresses."""

    def __init__(self, views: Sequence[ArrayView]) -> None:
        self.views = views
        self.start, self.end = views[0].start, max(view.end for view in views)

    @property
    def name(self) -> str:
        *first, last = (view.name for view in self.views)
        return f"the memory of {', '.join(first)} and {last}" if first else last

    @property
    def memory(self) -> Array:
        return as_strided(self.views[0].memory, (self.end - self.start,), (1,))


def allocations_of(views: Iterable[ArrayView]) -> list[Allocation]:
    """Each view is in one. They are in the order of the views, whatever the host's addresses."""
    place = {view: at for at, view in enumerate(views)}
    groups: list[list[ArrayView]] = [[view] for view in place if not view.size]
    end = 0
    for view in sorted((view for view in place if view.size), key=lambda view: view.start):
        if view.start >= end:
            groups.append([])
        groups[-1].append(view)
        end = max(end, view.end)
    groups.sort(key=lambda group: min(map(place.__getitem__, group)))
    return [*map(Allocation, groups)]


class Reachable:
    """All that a launch's arguments point to. An array that is passed twice is one view."""

    def __init__(self, kernel: Kernel, arguments: Sequence[LaunchArgument]) -> None:
        pairs = zip(kernel.parameters, arguments, strict=True)
        self.parameters = [Struct.holding(each.name, value) for each, value in pairs]
        self._read_only = kernel.read_only
        self._distinct: dict[tuple[object, ...], ArrayView] = {}
        self._targets: dict[int, ArrayView] = {}
        for parameter in self.parameters:
            self._follow(parameter.pointers)
        self.allocations = allocations_of(self._distinct.values())

    def _follow(self, pointers: Iterable[Pointer]) -> None:
        for pointer in pointers:
            name, target = pointer.name, pointer.target
            if isinstance(target, Struct):  # A kernel may change a tensor map where it lies.
                table, writable = aligned_copy(target.contents), target.has_tensor_maps
                view = ArrayView(name, table, writable=writable, pointers=target.pointers)
            else:
                view = ArrayView(name, target, writable=name not in self._read_only)
            self._targets[id(pointer)] = self._distinct.setdefault(view.key, view)
            self._follow(view.pointers)

    def targets(self, holder: Struct | ArrayView) -> Iterator[tuple[Pointer, ArrayView]]:
        """Each pointer in a parameter or a view, and what it points to."""
        return ((each, self._targets[id(each)]) for each in holder.pointers)


def aligned_bytes(size: int) -> Array:
    room = np.zeros(size + _ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % _ALIGNMENT :][:size]


def aligned_copy(contents: bytes) -> Array:
    copy = aligned_bytes(len(contents))
    copy[:] = np.frombuffer(contents, np.uint8)
    return copy
