"""The record that holds every fact about an architecture."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a block may ask for, and what one multiprocessor can hold.

    All are published in the CUDA programming guide. `encoder.arch.limits` has those that are the
    same on every architecture.
    """

    block_shared_bytes: int
    """Static and dynamic together, for a block whose kernel has opted in."""
    resident_shared_bytes: int
    resident_warps: int
    resident_blocks: int


@dataclass(frozen=True, kw_only=True)
class Latencies:
    """The cycle counts that differ between architectures.

    `encoder.hazards.latency` has the rest, and says what published and measured mean.
    """

    read_after_tensor: tuple[int, ...]
    """From a full-depth tensor result to its reader: ALU FMA HALF WIDE FP64 HMMA MUFU memory."""
    write_after_tensor: int
    """From a full-depth tensor result to another unit's write of the same register."""
    write_after_tensor_read: int
    """From a full-depth tensor instruction to another unit's write of one of its sources."""
    tensor_write_after_read: int
    """From another unit's instruction to a tensor instruction's write of one of its sources."""
    uniform_move_after_alu: int
    """From a result of uniform arithmetic to a uniform move that reads it."""
    fp64_is_scoreboarded: bool
    """If not, FP64 has a fixed latency."""
    tensor_interval: int
    """What the scheduler leaves between two full-depth tensor instructions."""
    fp64_interval: int
    """What the scheduler leaves between two FP64 instructions."""
    cautious_global_after_uniform: int | None = None
    """What the scheduler leaves from a uniform move to a global access, if more than it must."""
    cautious_fp64_overwrite: bool = False
    """Whether the scheduler spaces out a write after a read where either is FP64."""


@dataclass(frozen=True, kw_only=True)
class CubinFormat:
    """How a cubin differs between architectures. All was measured on ptxas 13.0.88."""

    hopper_layout: bool
    """Whether its sections, symbols, attributes and segments are those that SM90 introduced."""
    header_flags: int
    """The low byte of the ELF header's flags, whose meaning is unknown."""
    attribute_5f: int
    """The value of an attribute whose meaning is unknown."""
    compat_0b: int = 0
    """The value of the last record of `.nv.compat`, whose meaning is unknown."""
    workarounds: int | None = None
    """The value of the attribute WORKAROUNDS, if there is one."""
    reserved_section_bytes: int = 0
    """The size of `.nv.shared.reserved.0`."""
    names_reserved_cap: bool = False
    """Whether a symbol gives the size of the reserved shared memory."""
    marks_pointers: bool = False
    """Whether a parameter's record says that it is a pointer, as nvcc's `.ptr` makes it do."""
    has_vrc_count: bool = False
    """Whether there is an attribute VRC_CTA_INIT_COUNT."""


@dataclass(frozen=True, kw_only=True)
class TensorCore:
    """How HMMA adds: `block` products at a time, each cut to `fraction_bits` below the largest.

    The parameters are published by Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores"
    (doi:10.1145/3830409), who measured them.
    """

    block: int
    fraction_bits: int
    lowest_exponent: int
    measured_on: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Arch:
    """One architecture. Its offsets are into constant bank 0.

    The offsets and the reserved bytes were measured on the output of ptxas 13.0.
    """

    sm: int
    aliases: tuple[str, ...] = ()
    """Other targets, whose code is read as this one's."""
    gpus: tuple[str, ...]
    """The GPUs that are given our code for it."""
    launched_as: Arch | None = None
    """If set, its code can only be read and written, and is launched as that architecture's."""
    nvdisasm_target: str
    """What to tell nvdisasm so that it knows all of the architecture's instructions."""
    portable_only: bool = False
    """Whether its table is cut down to the portable forms."""

    parameter_base: int
    descriptor_offset: int
    stack_offset: int
    block_dim_offset: int
    grid_dim_offset: int
    # None where it has not been measured.
    shared_window_offset: int | None = None
    local_window_offset: int | None = None
    constant_window_offset: int | None = None
    parameter_window_offset: int | None = None
    """It holds the generic address of bank 0."""
    dynamic_shared_offset: int | None = None
    workspace_offset: int | None = None
    """It holds the address of a cooperative launch's workspace, high word first."""
    grid_id_offset: int | None = None
    multiprocessors_offset: int | None = None
    driver_shared_offsets: tuple[int, int, int] | None = None
    """They hold the size of the driver's shared memory, and where two areas of it start."""

    reserved_shared_bytes: int
    """What the driver keeps at the start of a block's shared memory."""
    reallocates_registers: bool
    """Whether a warp can change its register count as it runs, with USETMAXREG."""

    limits: Limits
    latencies: Latencies
    cubin: CubinFormat
    tensor_core: TensorCore

    @property
    def name(self) -> str:
        return f"sm_{self.sm}"

    def __repr__(self) -> str:
        return self.name
