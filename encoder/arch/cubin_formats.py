"""What ptxas writes into a cubin for each architecture."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class CubinFormat:
    """How a cubin differs between architectures. All was measured on ptxas 13.0.88."""

    hopper_layout: bool
    """Whether its sections, symbols, attributes and segments are those that SM90 introduced."""
    header_flags: int
    """The low byte of the ELF header's flags, whose meaning is unknown."""
    attribute_5f: int
    """The value of an attribute whose meaning is unknown."""
    fast_finalization: int = 0
    """The last record of `.nv.compat`, which cuobjdump calls CAN_FASTPATH_FINALIZE."""
    workarounds: int | None = None
    """The value of the attribute WORKAROUNDS, if there is one."""
    has_workaround_2861232: bool = False
    """Whether there is an attribute of that name."""
    reserved_section_bytes: int = 0
    """The size of `.nv.shared.reserved.0`."""
    names_reserved_cap: bool = False
    """Whether a symbol gives the size of the reserved shared memory."""
    marks_pointers: bool = False
    """Whether a parameter's record says that it is a pointer, as nvcc's `.ptr` makes it do."""
    has_vrc_count: bool = False
    """Whether there is an attribute VRC_CTA_INIT_COUNT."""


SM89 = CubinFormat(hopper_layout=False, header_flags=4, attribute_5f=0)
SM80 = SM86 = replace(SM89, has_workaround_2861232=True)
SM90 = CubinFormat(hopper_layout=True, header_flags=4, attribute_5f=0x101, workarounds=8)
SM121 = CubinFormat(
    hopper_layout=True,
    header_flags=2,
    attribute_5f=0x101,
    workarounds=0,
    reserved_section_bytes=0x40,
    names_reserved_cap=True,
    marks_pointers=True,
    has_vrc_count=True,
)
SM120 = replace(SM121, fast_finalization=0x50)
