"""The target that a cubin was compiled for."""

import re

from encoder.arch import ARCHS, Arch
from encoder.cubin import elf
from encoder.cubin.attributes import parse_records
from encoder.errors import EncodingError

TOOL_NOTE = ".note.nv.tkinfo"
SPECIFIC_RECORD = 0x09
"""The record of `.nv.compat` that is 1 in an `a` build, from CUDA 13 on."""
_SPECIFIC_FLAG, _CUDA_12_SPECIFIC_FLAG = 0x8, 0x800
"""Measured on ptxas 12.9 and 12.0, which mark an `a` build in the header's flags instead."""
_FAMILY_OPTION = re.compile(rb"-arch sm_\d+f\b")
"""Measured: only the options in the tool's note tell an `f` build from a plain one."""


def header_flags(arch: Arch, cuinfo_index: int) -> int:
    """The ELF header's flags, as measured on ptxas."""
    return cuinfo_index << 24 | arch.sm << 8 | arch.cubin.header_flags


def arch_of(sm: int) -> Arch:
    """The architecture that a cubin with this number in its header is for."""
    name = f"sm_{sm}"
    if name not in ARCHS:
        raise EncodingError(f"this cubin is for {name}; compile it for one of {', '.join(ARCHS)}")
    return ARCHS[name]


def compiled_for(file: elf.Elf) -> str | None:
    """The cubin's target if that is an `a` or `f` build, such as `sm_90a`."""
    arch, note = arch_of(file.header.sm), file.find(TOOL_NOTE)
    if "a" in arch.builds and _is_specific(file):
        return f"{arch}a"
    if "f" in arch.builds and note and _FAMILY_OPTION.search(note.data):
        return f"{arch}f"
    return None


def _is_specific(file: elf.Elf) -> bool:
    header, compat = file.header, file.find(".nv.compat")
    is_old = (header.os_abi, header.abi_version) == elf.CUDA_12_ABI
    if header.flags & (_CUDA_12_SPECIFIC_FLAG if is_old else _SPECIFIC_FLAG):
        return True
    records = parse_records(compat).records if compat else ()
    return any(kind == SPECIFIC_RECORD and any(value) for kind, value in records)
