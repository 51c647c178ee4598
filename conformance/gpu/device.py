"""A GPU as something to run kernels on, by the native route or the portable one."""

import atexit
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import MappingProxyType
from typing import ClassVar, Concatenate, Literal

from conformance.fault import KernelFault
from conformance.gpu.driver import Driver, Identity
from conformance.gpu.errors import DriverError, GpuUnavailable
from conformance.gpu.launching import Request, launch_once
from conformance.gpu.staging import Staged
from conformance.gpu.telemetry import Sensors
from conformance.gpu.worker import Arguments, T, Worker, WorkerLost
from encoder import EncodingError
from encoder.arch import ARCHS, SM86, SM89, get_arch, target_name
from encoder.arch.targets import loads_on, newest_for, sm_of
from encoder.cubin import original_cubin, write_cubin
from encoder.errors import BadInput
from encoder.image import constants_read, decode_program
from encoder.lowering import Choices, loadable, lower
from encoder.ptx import to_ptx
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument
from reference_kernels.model.structs import LaunchArgument

Route = Literal["native", "ptx"]
Controls = Literal["kept", "derived"]
ROUTES: dict[str, Route] = {"gpu": "native", "gpu-ptx": "ptx"}
DEADLINE_SECONDS = 30

_FAULTS = {
    "CUDA_ERROR_ILLEGAL_ADDRESS": "out-of-bounds",
    "CUDA_ERROR_MISALIGNED_ADDRESS": "misaligned",
    "CUDA_ERROR_ILLEGAL_INSTRUCTION": "illegal-instruction",
    "CUDA_ERROR_INVALID_PC": "off-the-end",
    "CUDA_ERROR_INVALID_ADDRESS_SPACE": "out-of-bounds",
    "CUDA_ERROR_HARDWARE_STACK_ERROR": "launch-failed",
    "CUDA_ERROR_LAUNCH_FAILED": "launch-failed",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": "launch-failed",
    "CUDA_ERROR_ASSERT": "assert",
    "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE": "launch-failed",
    "CUDA_ERROR_INVALID_CLUSTER_SIZE": "launch-failed",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "hang",
}


@dataclass(frozen=True)
class GpuExecution:
    """What ran where. Only the `native` route says anything about the kernel's bytes.

    `controls` says whether its stalls, scoreboards and waits were `kept`, or `derived` anew.
    """

    gpu: Identity
    route: Route
    controls: Controls
    warnings: ClassVar[tuple[KernelFault, ...]] = ()
    """Only the emulator has any."""
    lines: ClassVar[Mapping[tuple[str, int], int]] = MappingProxyType({})
    """Only the emulator counts them."""
    printed: ClassVar[str] = ""
    """The driver itself sends `printf`'s text to standard output."""


def _identify(driver: Driver) -> Identity:
    return driver.identity


class Gpu:
    def __init__(self, ordinal: int) -> None:
        self._worker = Worker(ordinal)
        atexit.register(self.close)
        self.identity = self.call(DEADLINE_SECONDS, _identify)

    @cached_property
    def sensors(self) -> Sensors:
        return Sensors(self.identity.uuid)

    @property
    def native_arch(self) -> str:
        """What to lower to and compile for: the newest of our architectures that it loads."""
        if not (arch := newest_for(self.sm)):
            raise GpuUnavailable(
                f"{self.identity.name} is {self.identity.arch}, and native code exists for "
                f"{', '.join(ARCHS)} only; the device gpu-ptx runs the same program as PTX"
            )
        return arch.name

    def close(self) -> None:
        self._worker.stop()

    def call(
        self,
        deadline: float,
        job: Callable[Concatenate[Driver, Arguments], T],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> T:
        """Run a job in the worker, and tell the kernel's failures from the machine's."""
        try:
            return self._worker.call(deadline, job, *arguments, **options)
        except WorkerLost as error:
            raise KernelFault("hang" if error.timed_out else "crash", str(error)) from None
        except DriverError as error:
            if error.status in _FAULTS:
                raise KernelFault(_FAULTS[error.status], str(error)) from None
            if error.call.startswith("cuModule") and "OUT_OF_MEMORY" not in error.status:
                hint = "if this was our cubin, the device gpu-ptx runs the same program as PTX"
                raise KernelFault(
                    "rejected", f"the driver refused the code ({error}); {hint}"
                ) from None
            raise GpuUnavailable(str(error)) from None

    @property
    def sm(self) -> int:
        return sm_of(self.identity.arch)

    def runs_as(self, kernel: Kernel, arch: str) -> bool:
        """Whether `arch` is a true name for what this GPU runs of the kernel."""
        names = self.native_arch, kernel.arch, SM86.name
        return get_arch(arch).name in names and loads_on(target_name(arch), self.sm)

    def _unlowered(self, kernel: Kernel) -> Kernel | None:
        """The kernel under a target that this GPU loads, if its words can stay as they are."""
        if kernel.arch == SM89.name:
            with suppress(EncodingError):  # Most of it is SM86 code by another name.
                decode_program(kernel.image, SM86)
                kernel = replace(kernel, arch=SM86.name)
        return kernel if loads_on(kernel.compiled_for or kernel.arch, self.sm) else None

    def controls_of(self, kernel: Kernel, route: Route, choices: Choices | None = None) -> Controls:
        """Whether the kernel would run here with its own controls."""
        if route == "native" and original_cubin(kernel, self.sm):
            return "kept"
        is_for_this_gpu = route == "native" and self._unlowered(kernel)
        return "kept" if is_for_this_gpu and not (kernel.lacks_controls or choices) else "derived"

    def cubin_for(self, kernel: Kernel, choices: Choices | None = None) -> bytes:
        """The file that it came from if this GPU loads that, or else its code made fit to load."""
        if self.controls_of(kernel, "native", choices) == "derived":
            return write_cubin(lower(kernel, self.native_arch, choices))
        return original_cubin(kernel, self.sm) or write_cubin(
            loadable(self._unlowered(kernel) or kernel)
        )

    def request(
        self,
        kernel: Kernel,
        arguments: Sequence[Argument],
        route: Route,
        choices: Choices | None = None,
    ) -> Request:
        """What the worker needs to launch a kernel."""
        dynamic = kernel.dynamic_shared_bytes
        self._require_room(kernel.shared_bytes + dynamic)
        if route == "native":
            module = self.cubin_for(kernel, choices)
        elif self.sm >= 80:
            # The translation declares all shared memory in its entry.
            whole = replace(
                kernel, shared_bytes=kernel.shared_bytes + dynamic, dynamic_shared_bytes=0
            )
            module, dynamic = to_ptx(whole).encode(), 0
        else:
            raise GpuUnavailable(f"{self.identity.name} is {self.identity.arch}, older than sm_80")
        launch = kernel.name, kernel.grid, kernel.block, arguments, dynamic
        return Request(
            module, *launch, is_cooperative=_has_grid_barrier(kernel), cluster=kernel.cluster
        )

    def _require_room(self, shared_bytes: int) -> None:
        """Code for SM80 loads on GPUs that have less shared memory than it may ask for."""
        arch = ARCHS.get(self.identity.arch)
        if arch and shared_bytes > (room := arch.limits.block_shared_bytes):
            raise BadInput(
                f"the launch needs {shared_bytes} bytes of shared memory, "
                f"and a block of {self.identity.name} has {room}"
            )

    def run(
        self,
        kernel: Kernel,
        arguments: Sequence[LaunchArgument],
        route: Route,
        *,
        deadline: float | None = None,
        choices: Choices | None = None,
    ) -> GpuExecution:
        staged = Staged(kernel, arguments)
        request = staged.filled(self.request(kernel, (), route, choices))
        staged.copy_back(self.call(deadline or DEADLINE_SECONDS, launch_once, request))
        return GpuExecution(self.identity, route, self.controls_of(kernel, route, choices))


def _has_grid_barrier(kernel: Kernel) -> bool:
    """Whether it reads the workspace that only a cooperative launch has."""
    arch = get_arch(kernel.arch)
    if arch.workspace_offset is None or kernel.origin is None:
        return False
    halves = (0, arch.workspace_offset), (0, arch.workspace_offset + 4)
    return not constants_read(kernel.image, arch).isdisjoint(halves)


@cache
def open_gpu() -> Gpu:
    """The first GPU that CUDA sees. Under pytest-xdist, each worker takes its own."""
    return Gpu(int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")))
