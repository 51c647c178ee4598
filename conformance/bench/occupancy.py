"""How many warps of a kernel one multiprocessor can hold."""

import math
from typing import NamedTuple

from reference_kernels import Kernel


class _Limits(NamedTuple):
    warps: int
    blocks: int
    shared_bytes: int


# Published in the CUDA programming guide.
_LIMITS = {
    "sm_86": _Limits(48, 16, 100 * 1024),
    "sm_90": _Limits(64, 32, 228 * 1024),
    "sm_121": _Limits(48, 24, 100 * 1024),
}
_PARTITIONS, _REGISTERS_PER_PARTITION, _SHARED_BYTES_RESERVED = 4, 16384, 1024


def resident_warps(kernel: Kernel) -> int:
    """For a lowered kernel, whose register count is what the hardware allocates."""
    limits, warps = _LIMITS[kernel.arch], -(-math.prod(kernel.block) // 32)
    by_registers = _PARTITIONS * (_REGISTERS_PER_PARTITION // (32 * kernel.registers))
    shared_bytes = kernel.shared_bytes + kernel.dynamic_shared_bytes
    by_shared = limits.shared_bytes // (shared_bytes + _SHARED_BYTES_RESERVED)
    return warps * min(limits.blocks, min(limits.warps, by_registers) // warps, by_shared)
