"""What a cubin's header says about its architecture, and the limits of a launch."""

from encoder.arch import ARCHS, READ_AS, Arch
from encoder.errors import EncodingError

MAX_REGISTERS = 255
"""Published."""
MAX_STATIC_SHARED_BYTES = 48 * 1024
"""Published. Measured: the reserved bytes of SM90 and SM121 come on top."""
MAX_SHARED_BYTES = {"sm_86": 99 * 1024, "sm_90": 227 * 1024, "sm_121": 99 * 1024}
"""Published: static and dynamic together, for a block whose kernel has opted in."""
MAX_LOCAL_BYTES = 512 * 1024
"""Published, for each thread."""
MAX_BANK_BYTES = 64 * 1024
"""Published."""
MAX_PARAMETER_BYTES = 4352
"""Measured: beyond this ptxas uses other attributes and, on SM86, another parameter base."""


def header_flags(arch: Arch, cuinfo_index: int) -> int:
    """Measured. The meaning of the low byte is unknown."""
    return cuinfo_index << 24 | arch.sm << 8 | (4 if arch.sm < 100 else 2)


def arch_of(sm: int) -> Arch:
    name = f"sm_{READ_AS.get(sm, sm)}"
    if name not in ARCHS:
        raise EncodingError(f"this cubin is for {name}; compile it with -arch=sm_86")
    return ARCHS[name]


def loads_on(cubin_sm: int, gpu_sm: int) -> bool:
    """Published: a cubin runs on its own major version, from its own minor version up."""
    return cubin_sm // 10 == gpu_sm // 10 and cubin_sm <= gpu_sm
