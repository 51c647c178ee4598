"""What a cubin's header says about its architecture, and the limits of a launch."""

from encoder.arch import ARCHS, SM86, Arch
from encoder.errors import EncodingError

MAX_REGISTERS = 255
"""Published."""
MAX_STATIC_SHARED_BYTES = 48 * 1024
"""Published. Measured: the reserved bytes of SM90 and SM121 come on top."""
MAX_LOCAL_BYTES = 512 * 1024
"""Published, for each thread."""
MAX_BANK_BYTES = 64 * 1024
"""Published."""
MAX_PARAMETER_BYTES = 4352
"""Measured: beyond this ptxas uses other attributes and, on SM86, another parameter base."""

_READ_AS_SM86 = (80, 89)
"""Published: SM86 runs sm_80's code as it is. Measured: ptxas encodes for sm_89 as for sm_86."""


def header_flags(arch: Arch, cuinfo_index: int) -> int:
    """Measured. The meaning of the low byte is unknown."""
    return cuinfo_index << 24 | arch.sm << 8 | (4 if arch.sm < 100 else 2)


def arch_of(sm: int) -> Arch:
    name = SM86.name if sm in _READ_AS_SM86 else f"sm_{sm}"
    if name not in ARCHS:
        raise EncodingError(f"this cubin is for {name}; compile it with -arch=sm_86")
    return ARCHS[name]


def loads_on(cubin_sm: int, gpu_sm: int) -> bool:
    """Published: a cubin runs on its own major version, from its own minor version up."""
    return cubin_sm // 10 == gpu_sm // 10 and cubin_sm <= gpu_sm
