"""The architectures that the encoder knows. A new one is a record here, listed in `KNOWN`."""

from dataclasses import replace

from encoder.arch.record import Arch, CubinFormat, Latencies, Limits, TensorCore

_KIB = 1024

SM86 = Arch(
    sm=86,
    aliases=("sm_89",),  # measured: ptxas encodes for sm_89 as for sm_86
    gpus=("sm_86", "sm_89"),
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
    dynamic_shared_offset=0x2C,
    workspace_offset=0x8C,
    grid_id_offset=0x30,
    multiprocessors_offset=0x10C,
    driver_shared_offsets=(0x114, 0x120, 0x124),
    reserved_shared_bytes=0,
    reallocates_registers=False,
    limits=Limits(
        block_shared_bytes=99 * _KIB,
        resident_shared_bytes=100 * _KIB,
        resident_warps=48,
        resident_blocks=16,
    ),
    latencies=Latencies(
        read_after_tensor=(24, 24, 24, 24, 24, 24, 22, 23),  # published and measured
        write_after_tensor=23,  # measured
        write_after_tensor_read=7,  # published
        tensor_write_after_read=2,  # published
        uniform_move_after_alu=7,  # published
        fp64_is_scoreboarded=True,  # measured
        tensor_interval=8,  # measured
        fp64_interval=4,  # measured
    ),
    cubin=CubinFormat(hopper_layout=False, header_flags=4, attribute_5f=0),
    tensor_core=TensorCore(
        block=8, fraction_bits=24, lowest_exponent=-132, measured_on=("sm_80", "sm_86", "sm_89")
    ),
)

SM80 = replace(
    SM86,
    sm=80,
    aliases=(),
    gpus=(),
    launched_as=SM86,  # published: SM86 runs sm_80's code as it is
    nvdisasm_target="SM80",
    latencies=replace(SM86.latencies, uniform_move_after_alu=6),  # measured in cuBLAS, only there
)

SM90 = Arch(
    sm=90,
    aliases=("sm_90a",),
    gpus=("sm_90",),
    nvdisasm_target="SM90a",
    parameter_base=0x210,
    descriptor_offset=0x208,
    stack_offset=0x28,
    block_dim_offset=0x0,
    grid_dim_offset=0xC,
    workspace_offset=0x44,
    reserved_shared_bytes=0x400,
    reallocates_registers=True,
    limits=Limits(
        block_shared_bytes=227 * _KIB,
        resident_shared_bytes=228 * _KIB,
        resident_warps=64,
        resident_blocks=32,
    ),
    latencies=Latencies(
        read_after_tensor=(24, 24, 24, 24, 24, 24, 23, 23),  # measured
        write_after_tensor=23,  # measured
        write_after_tensor_read=7,  # published
        tensor_write_after_read=2,  # published
        uniform_move_after_alu=7,  # published
        fp64_is_scoreboarded=False,  # measured: its FP64 units are at full rate
        tensor_interval=6,  # measured
        fp64_interval=2,  # measured
        cautious_global_after_uniform=6,  # measured: ptxas mostly leaves 6, and at times 2
        cautious_fp64_overwrite=True,
    ),
    cubin=CubinFormat(hopper_layout=True, header_flags=4, attribute_5f=0x101, workarounds=8),
    tensor_core=TensorCore(
        block=16, fraction_bits=25, lowest_exponent=-133, measured_on=("sm_90", "sm_100", "sm_120")
    ),
)

SM121 = Arch(
    sm=121,
    aliases=("sm_120",),  # published: SM121 runs sm_120's code as it is
    gpus=("sm_121",),
    nvdisasm_target="SM121a",
    parameter_base=0x380,
    descriptor_offset=0x358,
    stack_offset=0x37C,
    block_dim_offset=0x360,
    grid_dim_offset=0x370,
    reserved_shared_bytes=0x400,
    reallocates_registers=True,
    limits=Limits(
        block_shared_bytes=99 * _KIB,
        resident_shared_bytes=100 * _KIB,
        resident_warps=48,
        resident_blocks=24,
    ),
    latencies=Latencies(
        read_after_tensor=(28, 28, 28, 28, 28, 29, 28, 28),  # published and measured
        write_after_tensor=28,  # measured
        write_after_tensor_read=8,  # measured
        tensor_write_after_read=7,  # measured
        uniform_move_after_alu=7,  # published
        fp64_is_scoreboarded=True,  # measured
        tensor_interval=16,  # measured
        fp64_interval=16,  # measured
        cautious_global_after_uniform=6,  # measured: ptxas mostly leaves 6, and at times 2
        cautious_fp64_overwrite=True,
    ),
    cubin=CubinFormat(
        hopper_layout=True,
        header_flags=2,
        attribute_5f=0x101,
        workarounds=0,
        reserved_section_bytes=0x40,
        names_reserved_cap=True,
        marks_pointers=True,
        has_vrc_count=True,
    ),
    tensor_core=SM90.tensor_core,  # assumed from SM120
)

KNOWN = (SM86, SM90, SM121, SM80)

PORTABLE = replace(SM86, portable_only=True)
"""SM86 with only the portable forms: those that can be lowered and translated to PTX."""
