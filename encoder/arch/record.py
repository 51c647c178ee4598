"""The record that holds every fact about an architecture."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from encoder.arch.cubin_formats import CubinFormat
from encoder.arch.tensor_cores import TensorCore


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
    cluster_blocks: int = 0
    """For a kernel that has opted in. It is 0 where there are no clusters."""


@dataclass(frozen=True, kw_only=True)
class Latencies:
    """The cycle counts that differ between architectures.

    `encoder.hazards.latency` has the rest, and says what published and measured mean.
    """

    read_after_tensor: tuple[int, ...]
    """From a full-depth tensor result to its reader: ALU FMA HALF WIDE FP64 HMMA MUFU memory."""
    read_after_short_tensor: tuple[int, ...]
    """The same from the next faster class: half the depth, or on Blackwell integers."""
    write_after_tensor: int
    """From a full-depth tensor result to another unit's write of the same register."""
    write_after_tensor_read: int
    """From a full-depth tensor instruction to another unit's write of one of its sources."""
    uniform_move_after_alu: int
    """From a result of uniform arithmetic to a uniform move that reads it."""
    fp64_is_scoreboarded: bool
    """If not, FP64 has a fixed latency."""
    read_after_pair_move: int
    """From CS2R to a reader in the FMA unit."""
    tensor_interval: int
    """What the scheduler leaves between two full-depth tensor instructions."""
    fp64_interval: int
    """What the scheduler leaves between two FP64 instructions."""
    barriers_drain_shared_loads: bool = False
    """Whether a shared load counts as done long after a barrier: see `hazards.drained`."""
    short_tensor_is_deep: bool = False
    """Whether the faster class holds its registers against writes as the full-depth one does."""
    compares_halves_on_alu: bool = False
    """Whether HSETP2 and its kin give and take predicates about as fast as the ALU."""
    cautious_tensor_write_after_read: int = 2
    """What the scheduler leaves from a read to a tensor instruction's write of that register."""
    cautious_global_after_uniform: int | None = None
    """What the scheduler leaves from a uniform move to a global access, if more than it must."""
    cautious_fp64_overwrite: bool = False
    """Whether the scheduler spaces out a write after a read where either is FP64."""


@dataclass(frozen=True, kw_only=True)
class ClusterOffsets:
    """Where constant bank 0 describes a launch's clusters. The last three have x, y and z."""

    is_explicit: int
    blocks: int
    size: int
    reciprocal_size: int
    count: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Arch:
    """One architecture. Its offsets are into constant bank 0.

    The offsets and the reserved bytes were measured on the output of ptxas 13.0.
    """

    sm: int
    builds: str = ""
    """The letters that its target may end in: `a` for this GPU alone, `f` for its family."""
    nvdisasm_target: str
    """What to tell nvdisasm so that it knows all of the architecture's instructions."""
    portable_only: bool = False
    """Whether its table is cut down to the portable forms."""

    parameter_base: int
    descriptor_offset: int
    stack_offset: int
    block_dim_offset: int
    grid_dim_offset: int
    shared_window_offset: int | None
    """None where a special register gives that window."""
    local_window_offset: int
    constant_window_offset: int
    parameter_window_offset: int
    parameter_window_start: int
    """The offset whose generic address is at `parameter_window_offset`."""
    dynamic_shared_offset: int
    workspace_offset: int
    """It holds the address of a cooperative launch's workspace, high word first."""
    grid_id_offset: int
    multiprocessors_offset: int
    driver_shared_offset: int
    """It holds the size of the driver's part of a block's shared memory."""
    driver_area_offsets: Mapping[int, int]
    """Each holds the address that lies so many bytes into that part. The distances are assumed."""
    clusters: ClusterOffsets | None

    reserved_shared_bytes: int
    """What the driver keeps at the start of a block's shared memory."""

    limits: Limits
    latencies: Latencies
    cubin: CubinFormat
    tensor_core: TensorCore

    @property
    def name(self) -> str:
        return f"sm_{self.sm}"

    @property
    def generation(self) -> int:
        """CUDA's major version. Within one, an instruction has the same word everywhere."""
        return self.sm // 10

    def __repr__(self) -> str:
        return self.name
