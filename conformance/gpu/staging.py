"""A launch's arrays on their way to a GPU and back. Those that overlap share one allocation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from conformance.fault import KernelFault
from conformance.gpu.launching import GUARD, Contents, DevicePointer, Request
from conformance.views import Allocation, ArrayView, Reachable
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument, Array
from reference_kernels.model.structs import LaunchArgument, Struct

_WIDEST_ACCESS = 16


def _lead(allocation: Allocation) -> int:
    """The bytes that go before it, so that it is aligned on the device as it is here."""
    return allocation.start % _WIDEST_ACCESS


class Staged:
    def __init__(self, kernel: Kernel, arguments: Sequence[LaunchArgument]) -> None:
        self._reachable = Reachable(kernel, arguments)
        self._allocations = self._reachable.allocations

    def filled(self, request: Request) -> Request:
        """Its arguments are the allocations, as they are now, and then the parameters."""
        parameters = self._reachable.parameters
        buffers: list[Argument] = [
            np.concatenate([np.full(_lead(each), GUARD, np.uint8), each.memory])
            for each in self._allocations
        ]
        feeds = range(len(buffers), len(buffers) + len(parameters))
        places = {
            view: (at, _lead(each) + view.address - each.start)
            for at, each in enumerate(self._allocations)
            for view in each.views
        }
        holders: dict[Struct | ArrayView, int] = dict(zip(parameters, feeds, strict=True))
        holders |= {view: at for view, (at, _) in places.items()}
        relocations = [
            DevicePointer(at, pointer.offset, *places[target], pointer.starts_tensor_map)
            for holder, at in holders.items()
            for pointer, target in self._reachable.targets(holder)
        ]
        arguments = [*buffers, *(np.void(each.contents) for each in parameters)]
        return replace(request, arguments=arguments, feeds=feeds, relocations=relocations)

    def copy_back(self, contents: Mapping[int, Contents]) -> None:
        _copy_back((each, _lead(each), contents[at]) for at, each in enumerate(self._allocations))


def copy_back(
    kernel: Kernel, arguments: Sequence[Argument], contents: Mapping[int, Contents]
) -> None:
    """For a launch whose buffers were its parameters' own arrays."""

    def allocation(at: int) -> Allocation:
        name, array = kernel.parameters[at].name, np.asarray(arguments[at])
        return Allocation([ArrayView(name, array, writable=name not in kernel.read_only)])

    _copy_back((allocation(at), 0, after) for at, after in contents.items())


def _copy_back(results: Iterable[tuple[Allocation, int, Contents]]) -> None:
    """Writes nothing unless every guard band, gap and input is intact."""
    written = [
        (allocation, after.data[lead:])
        for allocation, lead, after in results
        if _checked_change(allocation, lead, after)
    ]
    for allocation, data in written:
        for view in allocation.views:
            if view.is_writable:
                own = view.elements_in(data, allocation.start)
                view.elements_in(view.memory, view.start)[...] = own


def _checked_change(allocation: Allocation, lead: int, after: Contents) -> bool:
    """Whether anything changed. Raises KernelFault for a change that no view allows."""
    name, size = allocation.name, allocation.end - allocation.start
    strays = [] if after.stray is None else [after.stray]
    if strays := [*np.flatnonzero(after.data[:lead] != GUARD), *strays]:
        reason = f"a write at byte {strays[0] - lead} of {name}, which has {size} bytes"
        raise KernelFault("out-of-bounds", reason, buffer=name)
    changed: Array = allocation.memory != after.data[lead:]
    if not changed.any():
        return False
    for view in allocation.views:
        if view.is_writable:
            view.elements_in(changed, allocation.start)[...] = False
    for view in allocation.views:
        if view.elements_in(changed, allocation.start).any():
            reason = f"{view.name} was changed, and is only to be read"
            raise KernelFault("read-only", reason, buffer=view.name)
    if changed.any():
        reason = f"a write at byte {changed.argmax()} of {name}, in a gap between its elements"
        raise KernelFault("out-of-bounds", reason, buffer=name)
    return True
