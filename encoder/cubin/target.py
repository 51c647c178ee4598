"""What a cubin's header says about its architecture, and the limits of a launch."""

from encoder.arch import ARCHS, Arch
from encoder.errors import EncodingError

MAX_REGISTERS = 255
"""Published."""
MAX_STATIC_SHARED_BYTES = 48 * 1024
"""Published. Measured: the reserved bytes of SM90 and SM121 come on top."""
MAX_PARAMETER_BYTES = 4352
"""Measured: beyond this ptxas uses other attributes and, on SM86, another parameter base."""


def header_flags(arch: Arch, cuinfo_index: int) -> int:
    """Measured. The meaning of the low byte is unknown."""
    return cuinfo_index << 24 | arch.sm << 8 | (4 if arch.sm < 100 else 2)


def arch_of(flags: int) -> Arch:
    name = f"sm_{flags >> 8 & 0xFF}"
    if name not in ARCHS:
        raise EncodingError(f"this cubin is for {name}; only {', '.join(ARCHS)} are known")
    return ARCHS[name]
