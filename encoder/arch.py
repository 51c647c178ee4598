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
SM80 = replace(SM86, name="sm_80", sm=80)
"""Only for reading and writing code. It lacks a few of SM86's forms, and one latency differs."""
READ_AS = {80: 86, 89: 86, 120: 121}
"""Published: SM86 runs sm_80's code as it is, and SM121 sm_120's. Measured: ptxas encodes for
sm_89 as for sm_86."""

_FOR_CODE = ARCHS | {"sm_80": SM80, "sm_89": SM86, "sm_90a": SM90, "sm_120": SM121}


def get_arch(name: str | Arch) -> Arch:
    """Look up `sm_86`, also when it is spelled `SM86` or `86`."""
    return _looked_up(name, ARCHS)


def code_arch(name: str | Arch) -> Arch:
    """Like `get_arch`, for text and words. Those may also be for a target that is read as ours."""
    return _looked_up(name, _FOR_CODE)


def launched_as(arch: Arch) -> Arch:
    return SM86 if arch is SM80 else arch


def _looked_up(name: str | Arch, known: dict[str, Arch]) -> Arch:
    if isinstance(name, Arch):
        return name
    digits = str(name).lower().removeprefix("sm").removeprefix("_")
    try:
        return known[f"sm_{digits}"]
    except KeyError:
        raise EncodingError(f"unknown architecture {name!r}; use {', '.join(known)}") from None
