"""The architectures that the encoder knows. A new one is a record here, listed in `KNOWN`."""

from dataclasses import replace

from encoder.arch import cubin_formats, tensor_cores
from encoder.arch.record import Arch, ClusterOffsets, Latencies, Limits

_KIB = 1024

SM86 = Arch(
    sm=86,
    nvdisasm_target="SM86",
    parameter_base=0x160,
    descriptor_offset=0x118,
    stack_offset=0x28,
    block_dim_offset=0x0,
    grid_dim_offset=0xC,
    shared_window_offset=0x18,
    local_window_offset=0x20,
    constant_window_offset=0x50,
    parameter_window_offset=0x40,
    parameter_window_start=0,
    dynamic_shared_offset=0x2C,
    workspace_offset=0x8C,
    grid_id_offset=0x30,
    multiprocessors_offset=0x10C,
    driver_shared_offset=0x114,
    driver_area_offsets={0x120: 0, 0x124: 0x100},
    clusters=None,
    reserved_shared_bytes=0,
    limits=Limits(
        block_shared_bytes=99 * _KIB,
        resident_shared_bytes=100 * _KIB,
        resident_warps=48,
        resident_blocks=16,
    ),
    latencies=Latencies(
        read_after_tensor=(24, 24, 24, 24, 24, 24, 22, 23),  # published and measured
        read_after_short_tensor=(16, 16, 16, 16, 16, 16, 14, 15),  # published
        read_after_pair_move=6,  # published
        write_after_tensor=23,  # measured
        write_after_tensor_read=7,  # published
        uniform_move_after_alu=7,  # published
        fp64_is_scoreboarded=True,  # measured
        tensor_interval=8,  # measured
        fp64_interval=4,  # measured
    ),
    cubin=cubin_formats.SM86,
    tensor_core=tensor_cores.AMPERE,
)

SM80 = replace(
    SM86,
    sm=80,
    nvdisasm_target="SM80",
    limits=Limits(
        block_shared_bytes=163 * _KIB,
        resident_shared_bytes=164 * _KIB,
        resident_warps=64,
        resident_blocks=32,
    ),
    # Measured in cuBLAS, and only there.
    latencies=replace(SM86.latencies, uniform_move_after_alu=6, barriers_drain_shared_loads=True),
    cubin=cubin_formats.SM80,
)

SM89 = replace(
    SM86,
    sm=89,
    nvdisasm_target="SM89",
    limits=replace(SM86.limits, resident_blocks=24),
    cubin=cubin_formats.SM89,
    tensor_core=tensor_cores.ADA,
)

SM90 = Arch(
    sm=90,
    builds="a",
    nvdisasm_target="SM90a",
    parameter_base=0x210,
    descriptor_offset=0x208,
    stack_offset=0x28,
    block_dim_offset=0x0,
    grid_dim_offset=0xC,
    shared_window_offset=None,
    local_window_offset=0x20,
    constant_window_offset=0xD0,
    parameter_window_offset=0x198,
    parameter_window_start=0x210,
    dynamic_shared_offset=0x2C,
    workspace_offset=0x44,
    grid_id_offset=0x30,
    multiprocessors_offset=0x10C,
    driver_shared_offset=0x114,
    driver_area_offsets={0x6C: 0x100, 0x68: 0x400},
    clusters=ClusterOffsets(
        is_explicit=0x140, blocks=0x188, size=0x144, reciprocal_size=0x150, count=0x15C
    ),
    reserved_shared_bytes=0x400,
    limits=Limits(
        block_shared_bytes=227 * _KIB,
        resident_shared_bytes=228 * _KIB,
        resident_warps=64,
        resident_blocks=32,
        cluster_blocks=16,
    ),
    latencies=Latencies(
        read_after_tensor=(24, 24, 24, 24, 24, 24, 23, 23),  # measured
        read_after_short_tensor=(16, 16, 16, 16, 16, 16, 14, 15),  # published for SM86
        read_after_pair_move=6,  # measured
        write_after_tensor=23,  # measured
        write_after_tensor_read=7,  # published
        uniform_move_after_alu=7,  # published
        fp64_is_scoreboarded=False,  # measured: its FP64 units are at full rate
        tensor_interval=6,  # measured
        fp64_interval=2,  # measured
        cautious_global_after_uniform=6,  # measured: ptxas mostly leaves 6, and at times 2
        cautious_fp64_overwrite=True,
    ),
    cubin=cubin_formats.SM90,
    tensor_core=tensor_cores.HOPPER,
)

SM120 = Arch(
    sm=120,
    builds="af",
    nvdisasm_target="SM120a",
    parameter_base=0x380,
    descriptor_offset=0x358,
    stack_offset=0x37C,
    block_dim_offset=0x360,
    grid_dim_offset=0x370,
    # ptxas moves those from 0x250 to 0x2cc by a multiple of SR_CgaSize.
    shared_window_offset=None,
    local_window_offset=0x2F8,
    constant_window_offset=0x120,
    parameter_window_offset=0x348,
    parameter_window_start=0x380,
    dynamic_shared_offset=0x2AC,
    workspace_offset=0x254,
    grid_id_offset=0x140,
    multiprocessors_offset=0x2D0,
    driver_shared_offset=0x16C,
    driver_area_offsets={0x27C: 0x100, 0x278: 0x400},
    clusters=ClusterOffsets(
        is_explicit=0x36C, blocks=0x2CC, size=0x2A0, reciprocal_size=0x2B0, count=0x2C0
    ),
    reserved_shared_bytes=0x400,
    limits=Limits(
        block_shared_bytes=99 * _KIB,
        resident_shared_bytes=100 * _KIB,
        resident_warps=48,
        resident_blocks=24,
        cluster_blocks=8,
    ),
    latencies=Latencies(
        read_after_tensor=(28, 28, 28, 28, 28, 29, 28, 28),  # published and measured
        read_after_short_tensor=(26, 26, 26, 26, 26, 27, 26, 26),  # measured
        read_after_pair_move=5,  # measured
        write_after_tensor=28,  # measured
        write_after_tensor_read=8,  # measured
        short_tensor_is_deep=True,  # measured
        compares_halves_on_alu=True,  # measured
        cautious_tensor_write_after_read=7,  # measured: ptxas mostly leaves that, and at times less
        uniform_move_after_alu=7,  # published
        fp64_is_scoreboarded=True,  # measured
        tensor_interval=16,  # measured
        fp64_interval=16,  # measured
        cautious_global_after_uniform=6,  # measured: ptxas mostly leaves 6, and at times 2
        cautious_fp64_overwrite=True,
    ),
    cubin=cubin_formats.SM120,
    tensor_core=tensor_cores.BLACKWELL,
)

SM121 = replace(SM120, sm=121, nvdisasm_target="SM121a", cubin=cubin_formats.SM121)

KNOWN = (SM80, SM86, SM89, SM90, SM120, SM121)

PORTABLE = replace(SM86, portable_only=True)
"""SM86 with only the portable forms: those that can be lowered and translated to PTX."""
