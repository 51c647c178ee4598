"""One kernel with its buffers on the device. This runs only in the worker process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conformance.gpu.driver import Driver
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
        for holder, offset, target, distance in self.request.relocations:
            address = np.array([self.buffers[target][0] + distance], np.uint64).view(np.uint8)
            if holder in self.buffers:
                self._driver.upload(self.buffers[holder][0] + offset, address)
            else:
                self._values[holder].view(np.uint8)[offset : offset + len(address)] = address

    def launcher(self, request: Request) -> Callable[[], None]:
        """Loads a kernel that is to run on these buffers, and returns what launches it."""
        function = self._driver.function(request.module, request.name)
        if request.shared_bytes:
            self._driver.allow_shared(function, request.shared_bytes)
        feeds = range(len(self._values)) if request.feeds is None else request.feeds
        values = [self._values[each] if type(each) is int else np.array([each]) for each in feeds]
        shape = request.grid, request.block, request.shared_bytes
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
        for holder, offset, *_ in self.request.relocations:
            if holder in contents:  # As it was given, since an address here means nothing there.
                contents[holder].data[offset : offset + POINTER_BYTES] = 0
        return contents


def launch_once(driver: Driver, request: Request) -> dict[int, Contents]:
    with ExitStack() as resources:
        loaded = Loaded(driver, request, resources)
        loaded.launch()
        return loaded.contents()
