"""How many warps of a kernel one multiprocessor can hold."""

import math

from encoder.arch import get_arch
from encoder.arch.limits import DRIVER_SHARED_BYTES, PARTITIONS, RESIDENT_REGISTERS, WARP
from reference_kernels import Kernel


def resident_warps(kernel: Kernel) -> int:
    """The warps that fit at once. The kernel must be lowered, so that its registers are rounded."""
    limits, warps = get_arch(kernel.arch).limits, -(-math.prod(kernel.block) // WARP)
    by_registers = PARTITIONS * (RESIDENT_REGISTERS // PARTITIONS // (WARP * kernel.registers))
    by_warps = min(limits.resident_warps, by_registers) // warps
    shared_bytes = kernel.shared_bytes + kernel.dynamic_shared_bytes
    by_shared = limits.resident_shared_bytes // (shared_bytes + DRIVER_SHARED_BYTES)
    return warps * min(limits.resident_blocks, by_warps, by_shared)
