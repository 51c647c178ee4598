"""What Triton asks of a driver."""

import linecache
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import ty_to_cpp

from conformance.emulator import empty
from conformance.emulator.state import MULTIPROCESSORS
from conformance.fault import KernelFault
from conformance.judge.running import run
from conformance.ops.triton.arguments import flattened
from conformance.ops.triton.session import SESSIONS
from conformance.subjects.loading import load
from conformance.subjects.packing import packed
from conformance.views import aligned_bytes
from encoder.arch import get_arch
from encoder.arch.limits import BLOCK_REGISTERS, REGISTER_GRANULE, WARP
from encoder.arch.targets import sm_of
from encoder.cubin import read_cubin
from encoder.cubin.elf import aligned
from reference_kernels.model.kernel import MAX_BLOCK_THREADS

_FIRST_DEVICE = 1000
"""Triton keeps compiled kernels by device, so each target gets a number that no GPU has."""
_SHARED_ELEMENTS = (
    "  (Triton may give one element to several warps of a program. A store and another access to "
    "it then need tl.debug_barrier() between them. Between programs, that does not help.)"
)


class EmulatedDriver:
    def __init__(self, arch: str) -> None:
        self._sm = sm_of(arch)
        self.utils = _Utilities(arch)
        self.launcher_cls = _Launcher

    def get_current_device(self) -> int:
        return _FIRST_DEVICE + self._sm

    def set_current_device(self, device: object) -> None:
        """There is only one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self._sm, WARP)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(self._sm, 10)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """For other autotuners than Triton's own. It runs each candidate, and times none."""

        def run_once(call: Callable[[], object], quantiles: Sequence[float], **_: object) -> Any:
            call()
            return [1.0 for _ in quantiles]

        return run_once

    def get_device_interface(self) -> None:
        raise KernelFault("unsupported", "the emulator keeps no time, so do_bench cannot run on it")

    def map_python_to_cpp_type(self, name: str) -> str:
        return str(ty_to_cpp(name))


class _Utilities:
    def __init__(self, arch: str) -> None:
        self._arch = get_arch(arch)

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {
            "max_shared_mem": self._arch.limits.block_shared_bytes,
            "max_num_regs": BLOCK_REGISTERS,
            "multiprocessor_count": MULTIPROCESSORS,
            "warpSize": WARP,
        }

    def load_binary(self, name: str, cubin: bytes, *_: object) -> tuple[object, ...]:
        """It gives no module, which a kernel would ask some later driver to unload."""
        return None, cubin, *_resources(cubin, name)

    def set_printf_fifo_size(self, size: int) -> None:
        """Ours has no limit."""


@cache
def _resources(cubin: bytes, name: str) -> tuple[int, int, int]:
    """Its registers, the words that it spills, and the most threads that a block has room for."""
    code = read_cubin(cubin, name)
    threads = BLOCK_REGISTERS // aligned(code.registers, REGISTER_GRANULE) // WARP * WARP
    return code.registers, code.local_bytes // 4, min(threads, MAX_BLOCK_THREADS)


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._source = source
        self._metadata = metadata

    def __call__(self, x: int, y: int, z: int, _: int, cubin: bytes, *rest: Any) -> None:
        __tracebackhide__ = True
        _, described, on_entry, on_exit, *values = rest
        if on_entry:
            on_entry(described)
        if x and y and z:
            self._launch(cubin, (x, y, z), values)
        if on_exit:
            on_exit(described)

    def _launch(self, cubin: bytes, grid: tuple[int, int, int], values: list[Any]) -> None:
        __tracebackhide__ = True
        metadata, session = self._metadata, SESSIONS[-1]
        layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())
        arguments = dict(flattened(self._source.signature, values, layouts))
        # A program of several blocks is a cluster.
        blocks, cluster = (grid[0] * metadata.num_ctas, *grid[1:]), metadata.num_ctas
        # Triton adds these two to every kernel.
        own = math.prod(blocks) * metadata.global_scratch_size
        profiled = math.prod(blocks) * metadata.profile_scratch_size
        arguments["Triton's scratch"] = empty(own, "uint8") if own else None
        arguments["its profiler's scratch"] = aligned_bytes(profiled) if profiled else None
        named = [(name, packed(name, value)) for name, value in arguments.items()]
        block = WARP * metadata.num_warps
        kernel, bound = load(
            cubin,
            metadata.name,
            blocks,
            block,
            named,
            metadata.shared,
            None,
            cluster=cluster if cluster > 1 else None,
        )
        options = session.options
        if self._source.language.name != "TRITON":
            # In Gluon, shared memory is the author's business, but not who stores each element.
            options = options | {"allow": [*options.get("allow", ()), "same-value"]}
        elif kernel.source_facts:
            kernel = replace(kernel, source_facts=kernel.source_facts._replace(hides_threads=True))
        try:
            execution = run(kernel, *bound, **options)
        except KernelFault as fault:
            session.show(fault.printed)
            fault.args = (f"{fault}\n{self._context(fault, grid, values)}",)
            raise fault.with_traceback(None) from None
        session.saw(execution)

    def _context(self, fault: KernelFault, grid: tuple[int, ...], values: list[Any]) -> str:
        pairs = zip(self._source.signature, values, strict=True)
        numbers = [f"{name}={value}" for name, value in pairs if isinstance(value, int | float)]
        numbers.append(f"num_warps={self._metadata.num_warps}")
        lines = [f"  of {self._metadata.name}[{grid}]({', '.join(numbers)})"]
        if fault.source and fault.code:
            path = dict(fault.code.source_files).get(fault.source.file, "")
            if text := linecache.getline(path, fault.source.line).strip():
                lines.append(f"    {text}")
        if fault.kind == "race":
            lines.append(_SHARED_ELEMENTS)
        return "\n".join(lines)
