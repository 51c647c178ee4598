"""The CUDA driver and cuBLAS as a stand-in, which runs a cubin's bytes on the emulator.

Its clock is made up: it counts instructions and bytes, so that verdicts can be tested.
"""

import ctypes
import hashlib
import math
import os
import struct
import time
import uuid
from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver as real

from conformance import KernelFault
from conformance.emulator import execute
from conformance.tensor_maps import ELEMENTS, INTERLEAVES, MAP_BYTES, SWIZZLES, TensorMap
from encoder import Binary, EncodingError, find_hazards, vendor
from encoder.arch import TARGETS, TENSOR_CORES
from encoder.cubin import read_cubin
from reference_kernels import Kernel
from reference_kernels.model.structs import Pointer, Struct
from tests.standin.libraries import ARCHS, SETTINGS, UUIDS, log
from tests.standin.loading import loads

Status = real.CUresult
OK = Status.CUDA_SUCCESS
TABLE_BYTES = 1024
FAULTS = {
    "out-of-bounds": "ILLEGAL_ADDRESS",
    "misaligned": "MISALIGNED_ADDRESS",
    "off-the-end": "INVALID_PC",
}


KIB_OF_SHARED = {75: 64, 80: 163, 87: 163, 90: 227, 100: 227}
"""What a block may opt in to, from CUDA's programming guide. The other GPUs have 99."""


def host(address, size):
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


def elf_at(address):
    """The driver gets no length, and has to take it from the header."""
    program_headers, section_headers = struct.unpack_from("<QQ", host(address, 64), 32)
    each_program, programs, each_section, sections = struct.unpack_from(
        "<4H", host(address, 64), 54
    )
    size = max(program_headers + each_program * programs, section_headers + each_section * sections)
    return host(address, size).tobytes()


class StandInDriver:
    def __init__(self):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(len(ARCHS)))))
        names = filter(None, visible.split(","))
        self.devices = [
            int(name) if name.isdigit() else UUIDS.index(name.removeprefix("GPU-"))
            for name in names
        ]
        self.current = None
        self.memory, self.modules, self.functions, self.events = {}, [], [], []
        self.allowed_shared, self.allows_large_clusters = {}, set()
        self.milliseconds = 0.0
        self.sticky = OK

    def __getattribute__(self, name):
        if name[:2] == "cu" and name[2].isupper() and self.sticky != OK:
            return lambda *arguments: (self.sticky, None)
        return super().__getattribute__(name)

    @property
    def sm(self):
        return int(ARCHS[self.current][3:])

    def cuInit(self, flags):
        return (OK if self.devices else Status.CUDA_ERROR_NO_DEVICE,)

    def cuDriverGetVersion(self):
        return OK, 13000

    def cuDeviceGetCount(self):
        return OK, len(self.devices)

    def cuDeviceGet(self, ordinal):
        return OK, real.CUdevice(self.devices[ordinal])

    def cuDeviceGetName(self, length, device):
        return OK, f"stand-in {ARCHS[int(device)]}".encode().ljust(length, b"\0")

    def cuDeviceGetUuid(self, device):
        return OK, SimpleNamespace(bytes=uuid.UUID(UUIDS[int(device)]).bytes)

    def cuDeviceGetAttribute(self, attribute, device):
        major, minor = divmod(int(ARCHS[int(device)][3:]), 10)
        values = {
            "COMPUTE_CAPABILITY_MAJOR": major,
            "COMPUTE_CAPABILITY_MINOR": minor,
            "L2_CACHE_SIZE": 4096,
        }
        return OK, values[attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_")]

    def cuDevicePrimaryCtxRetain(self, device):
        return OK, real.CUcontext(int(device) + 1)

    def cuCtxSetCurrent(self, context):
        self.current = int(context) - 1
        return (OK,)

    def cuCtxSynchronize(self):
        return (OK,)

    # A device address is the host address of the array that stands for the allocation.

    def cuMemAlloc(self, size):
        assert self.current is not None
        assert size > 0
        if size + sum(map(len, self.memory.values())) > SETTINGS.get("memory", 2**33):
            return Status.CUDA_ERROR_OUT_OF_MEMORY, None
        block = np.empty(size, np.uint8)
        self.memory[block.ctypes.data] = block
        return OK, real.CUdeviceptr(block.ctypes.data)

    def cuMemFree(self, address):
        del self.memory[int(address)]
        return (OK,)

    def onward(self, address):
        """From an address to the end of its allocation, or None if it is in none."""
        blocks = (
            block[address - start :]
            for start, block in self.memory.items()
            if 0 <= address - start < len(block)
        )
        return next(blocks, None)

    def device(self, address, size):
        assert len(self.onward(address)) >= size
        return self.onward(address)[:size]

    def cuMemcpyHtoD(self, target, source, size):
        self.device(target, size)[:] = host(source, size)
        return (OK,)

    def cuMemcpyDtoH(self, target, source, size):
        host(target, size)[:] = self.device(source, size)
        return (OK,)

    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        self.device(target, size)[:] = self.device(source, size)
        self.milliseconds += size * 1e-6
        return (OK,)

    def cuMemsetD8(self, target, value, size):
        self.device(target, size)[:] = value
        return (OK,)

    def cuMemsetD8Async(self, target, value, size, stream):
        return self.cuMemsetD8(target, value, size)

    def cuModuleLoadData(self, address):
        if host(address, 4).tobytes() != b"\x7fELF":
            # For a GPU whose code the emulator cannot run, SM86's stands in.
            target = ARCHS[self.current] if ARCHS[self.current] in TARGETS else "sm_86"
            cubin = vendor.ptxas(ctypes.string_at(address).decode(), target)
        elif SETTINGS.get("refuses_cubins"):
            return Status.CUDA_ERROR_INVALID_IMAGE, None
        else:
            cubin = elf_at(address)
            if not loads(cubin, self.sm):
                return Status.CUDA_ERROR_NO_BINARY_FOR_GPU, None
            log("loaded", hashlib.sha256(cubin).hexdigest())
        self.modules.append(cubin)
        return OK, real.CUmodule(len(self.modules))

    def cuModuleUnload(self, module):
        self.modules[int(module) - 1] = None
        return (OK,)

    def cuModuleGetFunction(self, module, name):
        try:
            binary = read_cubin(self.modules[int(module) - 1], name.decode())
        except EncodingError:
            return Status.CUDA_ERROR_NOT_FOUND, None
        hazards = [str(each) for each in find_hazards(binary) if each.kind != "unchecked"]
        assert not hazards, hazards
        self.functions.append(binary)
        return OK, real.CUfunction(len(self.functions))

    def cuFuncSetAttribute(self, function, attribute, value):
        if attribute.name == "CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED":
            self.allows_large_clusters.add(int(function))
            return (OK,)
        assert attribute.name == "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"
        static = self.functions[int(function) - 1].shared_bytes
        if static + value > 1024 * KIB_OF_SHARED.get(self.sm, 99):
            return (Status.CUDA_ERROR_INVALID_VALUE,)
        self.allowed_shared[int(function)] = value
        return (OK,)

    def with_pointers(self, name, contents):
        """The emulator has to be told which words are addresses. A table starts with one."""
        pointers = []
        for offset in range(0, len(contents) - 7, 8):
            target = self.onward(int.from_bytes(contents[offset : offset + 8], "little"))
            if target is None:
                continue
            if self.onward(int.from_bytes(target[:8], "little")) is not None:
                target = self.with_pointers(name, target[:TABLE_BYTES].tobytes())
            pointers.append(Pointer(offset, name, target))
        return Struct(contents, 8, tuple(pointers))

    def cuLaunchCooperativeKernel(self, *launch):
        log("cooperative launch")
        return self.cuLaunchKernel(*launch, 0)

    def cuTensorMapEncodeTiled(self, kind, rank, address, sizes, strides, box, steps, *options):
        """As a driver may, it sets bits that the emulator's own maps leave clear."""
        interleave, swizzle, _promotion, fill = map(int, options)
        sizes, strides, box, steps = (tuple(map(int, e)) for e in (sizes, strides, box, steps))
        described = TensorMap(
            element=ELEMENTS[kind.name.removeprefix("CU_TENSOR_MAP_DATA_TYPE_")],
            sizes=sizes, strides=strides[: rank - 1], box=box, steps=steps, address=address,
            swizzle=SWIZZLES[swizzle], interleave=INTERLEAVES[interleave], fills_nan=bool(fill),
        )  # fmt: skip
        if described.broken_rule():
            return Status.CUDA_ERROR_INVALID_VALUE, None
        log("tensor map")
        made = real.CUtensorMap()
        host(made.getPtr(), MAP_BYTES)[:] = np.frombuffer(described.packed()[:-1] + b"\1", np.uint8)
        return OK, made

    def cuLaunchKernelEx(self, config, function, pointers, extra):
        size, cooperation = (each.value for each in config.attrs)
        cluster = [getattr(size.clusterDim, axis) for axis in "xyz"]
        if math.prod(cluster) > 8 and int(function) not in self.allows_large_clusters:
            return (Status.CUDA_ERROR_INVALID_CLUSTER_SIZE,)
        if cooperation.cooperative:
            log("cooperative launch")
        sizes = [getattr(config, f"{of}Dim{axis}") for of in ("grid", "block") for axis in "XYZ"]
        rest = config.sharedMemBytes, 0, pointers, extra
        return self.cuLaunchKernel(function, *sizes, *rest, cluster=cluster)

    def cuLaunchKernel(self, function, *rest, cluster=None):
        *sizes, dynamic_shared, _stream, pointers, extra = rest
        assert extra == 0
        binary = self.functions[int(function) - 1]
        if dynamic_shared > self.allowed_shared.get(int(function), 48 * 1024 - binary.shared_bytes):
            return (Status.CUDA_ERROR_INVALID_VALUE,)
        warps = -(-math.prod(sizes[3:]) // 32)
        if warps * 256 * -(-binary.registers // 8) > 2**16:
            return (Status.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,)
        arguments, parameters = [], []
        for at, parameter in enumerate(binary.parameters):
            (pointer,) = host(pointers + 8 * at, 8).view(np.uint64).tolist()
            value = host(pointer, parameter.size).tobytes()
            arguments.append(self.with_pointers(parameter.name, value))
            parameters.append(replace(parameter, pointer=False))
        binary = replace(binary, parameters=tuple(parameters))
        kernel = Kernel(
            **{each.name: getattr(binary, each.name) for each in fields(Binary)},
            grid=sizes[:3],
            block=sizes[3:],
            dynamic_shared_bytes=dynamic_shared,
            cluster=cluster,
        )
        try:
            if SETTINGS.get("faults"):
                raise KernelFault("out-of-bounds", "every launch faults")
            core = ARCHS[self.current] if ARCHS[self.current] in TENSOR_CORES else None
            execution = execute(
                kernel, arguments, checks=False, tensor_core=core, step_budget=20_000
            )
            self.milliseconds += execution.thread_instructions * 1e-6 * SETTINGS.get("slowdown", 1)
        except KernelFault as fault:
            while fault.kind == "step-budget":
                time.sleep(1)
            # As on a GPU, the launch succeeds and every later call fails.
            self.sticky = getattr(Status, f"CUDA_ERROR_{FAULTS.get(fault.kind, 'LAUNCH_FAILED')}")
        return (OK,)

    def cuEventCreate(self, flags):
        self.events.append(None)
        return OK, real.CUevent(len(self.events))

    def cuEventRecord(self, event, stream):
        self.events[int(event) - 1] = self.milliseconds
        return (OK,)

    def cuEventElapsedTime(self, start, stop):
        return OK, self.events[int(stop) - 1] - self.events[int(start) - 1]

    def cuEventDestroy(self, event):
        return (OK,)

    def cublasCreate_v2(self, handle):
        return 0

    def cublasDestroy_v2(self, handle):
        return 0

    def cublasGemmStridedBatchedEx(self, handle, turn_a, turn_b, m, n, k, alpha, *rest):
        """As cuBLAS documents it: column-major, C = op(A) op(B)."""
        a, b, beta, c, (batches, compute, _algorithm) = (
            rest[:4],
            rest[4:8],
            rest[8],
            rest[9:13],
            rest[13:],
        )
        assert (alpha[0], beta[0], compute) == (1, 0, 68)

        def matrices(pointer, kind, leading, stride, rows, columns, turned):
            flat = self.onward(pointer.value).view({0: np.float32, 2: np.float16}[kind])
            steps = (stride.value, *((leading, 1) if turned else (1, leading)))
            return np.lib.stride_tricks.as_strided(
                flat, (batches, rows, columns), [flat.itemsize * s for s in steps]
            )

        matrices(*c, m, n, 0)[:] = matrices(*a, m, k, turn_a).astype("f4") @ matrices(
            *b, k, n, turn_b
        ).astype("f4")
        self.milliseconds += batches * m * n * k * 1e-8
        return 0
