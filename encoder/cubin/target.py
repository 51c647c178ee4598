"""The architecture in a cubin's header, and the GPUs that load it."""

from encoder.arch import CODE_ARCHS, Arch, launched_as
from encoder.errors import EncodingError


def header_flags(arch: Arch, cuinfo_index: int) -> int:
    """The ELF header's flags, as measured on ptxas."""
    return cuinfo_index << 24 | arch.sm << 8 | arch.cubin.header_flags


def arch_of(sm: int) -> Arch:
    """The architecture that a cubin with this number in its header is launched as."""
    name = f"sm_{sm}"
    if name not in CODE_ARCHS:
        raise EncodingError(f"this cubin is for {name}; compile it with -arch=sm_86")
    return launched_as(CODE_ARCHS[name])


def sm_of(target: str) -> int:
    """90 for `sm_90` or `sm_90a`."""
    return int(target.removeprefix("sm_").rstrip("af"))


def loads_on(cubin_sm: int, gpu_sm: int) -> bool:
    """Published: a cubin runs on its own major version, from its own minor version up."""
    return cubin_sm // 10 == gpu_sm // 10 and cubin_sm <= gpu_sm
