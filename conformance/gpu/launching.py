"""One kernel with its buffers on the device. This runs only in the worker process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conformance.gpu.driver import Driver
from conformance.tensor_maps import MAP_BYTES, TensorMap
from reference_kernels.model.contract import Argument, Array
from reference_kernels.model.structs import POINTER_BYTES

GUARD_BYTES = 2**16
GUARD = 0xFF
"""A NaN of every width, so that a stray read shows in the result as a stray write shows here."""


class DevicePointer(NamedTuple):
    """At `offset` in the argument `holder` goes an address, `distance` into the buffer `target`."""

    holder: int
    offset: int
    target: int
    distance: int
    starts_tensor_map: bool = False


@dataclass(frozen=True)
class Request:
    """One launch: a cubin or PTX, the kernel in it, and its arguments."""

    module: bytes
    name: str
    grid: Sequence[int]
    block: Sequence[int]
    arguments: Sequence[Argument]
    shared_bytes: int = 0
    """The dynamic part."""
    feeds: Sequence[int | float | np.generic] | None = None
    """For each parameter, an argument's position or a NumPy number. None takes them in order."""
    is_cooperative: bool = False
    relocations: Sequence[DevicePointer] = ()
    cluster: Sequence[int] | None = None


@dataclass(frozen=True)
class Contents:
    """A buffer after the run. `stray` is the offset of the first changed byte outside it."""

    data: Array
    stray: int | None


class Loaded:
    """A kernel ready to launch. Its buffers lie between guard bands, and go with `resources`."""

    def __init__(self, driver: Driver, request: Request, resources: ExitStack) -> None:
        self.request = request
        self._driver = driver
        self.buffers: dict[int, tuple[int, int]] = {}
        """The address and size of each array, by its position among the arguments."""
        self._values = []
        for at, argument in enumerate(request.arguments):
            if isinstance(argument, np.ndarray):
                whole = argument.nbytes + 2 * GUARD_BYTES
                start = resources.enter_context(driver.allocation(whole))
                driver.call("cuMemsetD8", start, GUARD, whole)
                driver.upload(start + GUARD_BYTES, argument)
                self.buffers[at] = start + GUARD_BYTES, argument.nbytes
            self._values.append(
                np.array([np.uint64(self.buffers[at][0]) if at in self.buffers else argument])
            )
        self._relocate()
        self.launch = self.launcher(request)

    def _relocate(self) -> None:
        for each in self.request.relocations:
            address = self.buffers[each.target][0] + each.distance
            if each.starts_tensor_map:
                described = TensorMap.unpacked(self._as_given(each).tobytes())
                placed = self._driver.tensor_map(replace(described, address=address))
            else:
                placed = np.array([address], np.uint64).view(np.uint8)
            if each.holder in self.buffers:
                self._driver.upload(self.buffers[each.holder][0] + each.offset, placed)
            else:
                self._values[each.holder].view(np.uint8)[each.offset :][: len(placed)] = placed

    def _as_given(self, pointer: DevicePointer) -> Array:
        """The bytes that are replaced for it on the device."""
        holder = np.frombuffer(self.request.arguments[pointer.holder].data, np.uint8)
        return holder[pointer.offset :][: MAP_BYTES if pointer.starts_tensor_map else POINTER_BYTES]

    def launcher(self, request: Request) -> Callable[[], None]:
        """Loads a kernel that is to run on these buffers, and returns what launches it."""
        function = self._driver.function(request.module, request.name)
        if request.shared_bytes:
            self._driver.allow_shared(function, request.shared_bytes)
        feeds = range(len(self._values)) if request.feeds is None else request.feeds
        values = [self._values[each] if type(each) is int else np.array([each]) for each in feeds]
        shape = request.grid, request.block, request.shared_bytes
        if cluster := request.cluster:
            self._driver.allow_cluster(function, cluster)
            return lambda: self._driver.launch_clusters(
                function, cluster, *shape, values, request.is_cooperative
            )
        return lambda: self._driver.launch(function, *shape, values, request.is_cooperative)

    def contents(self) -> dict[int, Contents]:
        self._driver.synchronize()
        contents = {}
        for at, (address, size) in self.buffers.items():
            whole = self._driver.download(address - GUARD_BYTES, size + 2 * GUARD_BYTES)
            before, data, after = np.split(whole, [GUARD_BYTES, GUARD_BYTES + size])
            strays = [
                *np.flatnonzero(before != GUARD)[:1] - GUARD_BYTES,
                *np.flatnonzero(after != GUARD)[:1] + size,
            ]
            contents[at] = Contents(data, int(strays[0]) if strays else None)
        for each in self.request.relocations:
            if each.holder in contents:  # An address here means nothing there.
                given = self._as_given(each)
                contents[each.holder].data[each.offset :][: len(given)] = given
        return contents


def launch_once(driver: Driver, request: Request) -> dict[int, Contents]:
    with ExitStack() as resources:
        loaded = Loaded(driver, request, resources)
        loaded.launch()
        return loaded.contents()
