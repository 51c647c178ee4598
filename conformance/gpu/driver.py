"""The CUDA driver, with every status checked. This runs only in the worker process."""

import ctypes
import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from conformance.gpu.errors import DriverError, GpuUnavailable
from conformance.tensor_maps import ELEMENTS, INTERLEAVES, MAP_BYTES, SWIZZLES, TensorMap
from encoder.arch.limits import PORTABLE_CLUSTER_BLOCKS
from reference_kernels.model.contract import Array

STREAM = 0
"""The default stream, which cuBLAS and PyTorch use too."""
_MODULES_KEPT = 64


@dataclass(frozen=True)
class Identity:
    """Which GPU this is. `stand_in` is set when the driver is the tests' imitation of one."""

    name: str
    uuid: str
    arch: str
    driver: str
    l2_bytes: int
    devices: int
    stand_in: bool


class Closeable(Protocol):
    def close(self) -> None: ...


def _pointers_to(values: Sequence[Array]) -> Array:
    return np.array([value.ctypes.data for value in values], np.uint64)


class Driver:
    """One GPU's context. `kept` is what one job leaves on the device for later jobs."""

    def __init__(self, ordinal: int) -> None:
        self.kept: Closeable | None = None
        try:
            from cuda.bindings import driver

            self._api: Any = driver
            self.call("cuInit", 0)
            devices = self.call("cuDeviceGetCount")
        except (ImportError, RuntimeError) as error:
            raise GpuUnavailable(f"the CUDA driver finds no GPU ({error})") from None
        if ordinal >= devices:
            raise GpuUnavailable(f"GPU {ordinal} is wanted, and the CUDA driver sees {devices}")
        self._device = self.call("cuDeviceGet", ordinal)
        self.call("cuCtxSetCurrent", self.call("cuDevicePrimaryCtxRetain", self._device))
        self._modules: dict[tuple[bytes, str], tuple[Any, Any]] = {}
        version = self.call("cuDriverGetVersion")
        major, minor = (
            self._attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR")
        )
        self.identity = Identity(
            name=self.call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode(),
            uuid=str(uuid.UUID(bytes=bytes(self.call("cuDeviceGetUuid", self._device).bytes))),
            arch=f"sm_{major}{minor}",
            driver=f"{version // 1000}.{version % 1000 // 10}",
            l2_bytes=self._attribute("L2_CACHE_SIZE"),
            devices=devices,
            stand_in=hasattr(driver, "STAND_IN"),
        )

    def call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self._api, name)(*arguments)
        if status != self._api.CUresult.CUDA_SUCCESS:
            raise DriverError(name, status.name)
        return results[0] if results else None

    def release_kept(self) -> None:
        kept, self.kept = self.kept, None
        if kept:
            kept.close()

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", attribute, self._device))

    @contextmanager
    def allocation(self, size: int) -> Iterator[int]:
        address = int(self.call("cuMemAlloc", max(size, 1)))
        yield address
        # After an error the worker ends, and takes its memory with it.
        self.call("cuMemFree", address)

    def upload(self, address: int, array: Array) -> None:
        if array.nbytes:
            self.call("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)

    def download(self, address: int, size: int) -> Array:
        array = np.empty(size, np.uint8)
        if size:
            self.call("cuMemcpyDtoH", array.ctypes.data, address, size)
        return array

    def function(self, module: bytes, name: str) -> Any:
        """Loads PTX or a cubin. Validate a cubin first, since the driver takes no length."""
        if (module, name) not in self._modules:
            if len(self._modules) == _MODULES_KEPT:
                self.call("cuModuleUnload", self._modules.pop(next(iter(self._modules)))[0])
            contents = np.frombuffer(module + b"\0", np.uint8).copy()
            loaded = self.call("cuModuleLoadData", contents.ctypes.data)
            self._modules[module, name] = (
                loaded,
                self.call("cuModuleGetFunction", loaded, name.encode()),
            )
        # The last to be asked for is the last to be unloaded, since it may still be launched.
        self._modules[module, name] = self._modules.pop((module, name))
        return self._modules[module, name][1]

    def allow_shared(self, function: Any, dynamic_bytes: int) -> None:
        """Lets a kernel have more than 48 KiB of static and dynamic shared memory together."""
        limit = self._api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self.call("cuFuncSetAttribute", function, limit, dynamic_bytes)

    def launch(
        self,
        function: Any,
        grid: Sequence[int],
        block: Sequence[int],
        shared_bytes: int,
        values: Sequence[Array],
        is_cooperative: bool = False,
    ) -> None:
        pointers = _pointers_to(values)
        launch = function, *grid, *block, shared_bytes, STREAM, len(values) and pointers.ctypes.data
        if is_cooperative:
            self.call("cuLaunchCooperativeKernel", *launch)
        else:
            self.call("cuLaunchKernel", *launch, 0)

    def allow_cluster(self, function: Any, cluster: Sequence[int]) -> None:
        if math.prod(cluster) > PORTABLE_CLUSTER_BLOCKS:
            allowed = (
                self._api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
            )
            self.call("cuFuncSetAttribute", function, allowed, 1)

    def launch_clusters(
        self,
        function: Any,
        cluster: Sequence[int],
        grid: Sequence[int],
        block: Sequence[int],
        shared_bytes: int,
        values: Sequence[Array],
        is_cooperative: bool,
    ) -> None:
        api, pointers = self._api, _pointers_to(values)
        launch, size, cooperation = (
            api.CUlaunchConfig(),
            api.CUlaunchAttribute(),
            api.CUlaunchAttribute(),
        )
        size.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        size.value.clusterDim.x, size.value.clusterDim.y, size.value.clusterDim.z = cluster
        cooperation.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        cooperation.value.cooperative = int(is_cooperative)
        launch.gridDimX, launch.gridDimY, launch.gridDimZ = grid
        launch.blockDimX, launch.blockDimY, launch.blockDimZ = block
        launch.sharedMemBytes, launch.attrs, launch.numAttrs = shared_bytes, [size, cooperation], 2
        self.call("cuLaunchKernelEx", launch, function, len(values) and pointers.ctypes.data, 0)

    def tensor_map(self, described: TensorMap) -> Array:
        """Its bytes, as the driver makes them."""
        api = self._api
        made = self.call(
            "cuTensorMapEncodeTiled",
            api.CUtensorMapDataType([*ELEMENTS.values()].index(described.element)),
            len(described.sizes),
            described.address,
            [*map(api.cuuint64_t, described.sizes)],
            [*map(api.cuuint64_t, described.strides or [0])],  # It refuses a null pointer.
            [*map(api.cuuint32_t, described.box)],
            [*map(api.cuuint32_t, described.steps)],
            api.CUtensorMapInterleave(INTERLEAVES.index(described.interleave)),
            api.CUtensorMapSwizzle(SWIZZLES.index(described.swizzle)),
            api.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,  # As CUTLASS and Triton.
            api.CUtensorMapFloatOOBfill(int(described.fills_nan)),
        )
        return np.frombuffer(ctypes.string_at(made.getPtr(), MAP_BYTES), np.uint8)

    def synchronize(self) -> None:
        self.call("cuCtxSynchronize")
