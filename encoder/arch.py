"""The architectures that the encoder knows, and where the CUDA driver puts things on each."""

from dataclasses import dataclass, replace

from encoder.errors import EncodingError


@dataclass(frozen=True, eq=False)
class Arch:
    """Offsets are into constant bank 0. All were measured on the output of ptxas 13.0."""

    name: str
    sm: int
    parameter_base: int
    descriptor_offset: int
    stack_offset: int
    block_dim_offset: int
    grid_dim_offset: int
    reserved_shared_bytes: int
    complete: bool = False
    """Whether its table covers what nvcc emits, or only the portable forms."""

    def __repr__(self) -> str:
        return self.name


SM86 = Arch("sm_86", 86, 0x160, 0x118, 0x28, 0x0, 0xC, 0, complete=True)
SM90 = Arch("sm_90", 90, 0x210, 0x208, 0x28, 0x0, 0xC, 0x400)
SM121 = Arch("sm_121", 121, 0x380, 0x358, 0x37C, 0x360, 0x370, 0x400)
ARCHS = {arch.name: arch for arch in (SM86, SM90, SM121)}
PORTABLE = replace(SM86, complete=False)
"""SM86 with only the forms that every architecture has: those with a lowering and a PTX."""


def get_arch(name: str | Arch) -> Arch:
    """Look up `sm_86`, also when it is spelled `SM86` or `86`."""
    if isinstance(name, Arch):
        return name
    digits = str(name).lower().removeprefix("sm").removeprefix("_")
    try:
        return ARCHS[f"sm_{digits}"]
    except KeyError:
        raise EncodingError(f"unknown architecture {name!r}; use {', '.join(ARCHS)}") from None
