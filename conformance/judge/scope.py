"""Steering and watching the launches that a user's own function makes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from conformance.emulator import Execution
from conformance.fault import KernelFault
from conformance.gpu.device import GpuExecution
from reference_kernels import Kernel
from reference_kernels.model.structs import LaunchArgument


class Launched(NamedTuple):
    kernel: Kernel
    arguments: Sequence[LaunchArgument]
    execution: Execution | GpuExecution


@dataclass
class LaunchScope:
    """While it is entered, `run` takes these options on top of its own, and reports here.

    `before` sees each launch's arguments before they change. `faults` has even those that the
    user's function caught.
    """

    device: str = "emulator"
    schedule: int | None = None
    allow: frozenset[str] = frozenset()
    strict: bool = False
    before: Callable[[Kernel, Sequence[LaunchArgument]], None] | None = None
    launches: list[Launched] = field(default_factory=list)
    faults: list[KernelFault] = field(default_factory=list)

    @contextmanager
    def entered(self) -> Iterator["LaunchScope"]:
        token = _CURRENT.set(self)
        try:
            yield self
        finally:
            _CURRENT.reset(token)


_CURRENT = ContextVar[LaunchScope | None]("sassgate's launch scope", default=None)


def current_scope() -> LaunchScope | None:
    return _CURRENT.get()


def device_in_scope(device: str) -> str:
    """Where a launch goes that asks for this device, or leaves it at the default."""
    scope = current_scope()
    return scope.device if scope and device == "emulator" else device
