"""One instruction on one warp of any architecture, and matrices as that warp's registers."""

import re

import numpy as np

import conformance
from encoder import Parameter, assemble
from encoder.arch import get_arch
from reference_kernels import Kernel

A, B, C, D, EXTRA = 8, 12, 16, 24, 20
"""The first registers of the operands."""


def fragments(matrix):
    """The registers of a row-major A, or of a B that is given as its transpose."""
    words = np.ascontiguousarray(matrix).view(np.uint32)
    tiles = words.reshape(len(words) // 8, 8, -1, 4)
    return [*tiles.transpose(2, 0, 1, 3).reshape(-1, 32)]


def accumulator(matrix):
    words = np.ascontiguousarray(matrix).view(np.uint32)
    return [*words.reshape(2, 32, -1).transpose(0, 2, 1).reshape(-1, 32)]


def result(registers, dtype):
    """The inverse of `accumulator`."""
    return np.ascontiguousarray(registers.reshape(2, -1, 32).mT).reshape(16, -1).view(dtype)


def run_on_warp(body, arch, sources, results=4, stored=2**32 - 1, unloaded=(), **options):
    """`sources` has the registers from some first ones on. Those from D on come back.

    Only the lanes in the mask `stored` store them. `unloaded` has pairs of a register and the one
    lane in which it stays undefined.
    """
    words = {first + at: row for first, rows in sources.items() for at, row in enumerate(rows)}
    base = get_arch(arch).parameter_base
    lines = [
        "S2R R0, SR_TID.X",
        f"LDC.64 R2, c[0x0][{base:#x}]",
        f"LDC.64 R4, c[0x0][{base + 8:#x}]",
        "IMAD.WIDE.U32 R2, R0, 0x4, R2",
        "IMAD.WIDE.U32 R4, R0, 0x4, R4",
    ]
    for at, register in enumerate(words):
        lines.append(f"ISETP.NE.AND P0, PT, R0, {dict(unloaded).get(register, 32):#x}, PT")
        lines.append(f"@P0 LDG.E R{register}, [R4+{128 * at:#x}]")
    lines += [*body.split(";"), "NOP", f"MOV R1, {stored:#x}", "SHF.R.U32.HI R1, RZ, R0, R1"]
    lines += ["LOP3.LUT R1, R1, 0x1, RZ, 0xc0, !PT", "ISETP.NE.AND P0, PT, R1, RZ, PT"]
    lines += [f"@P0 STG.E [R2+{128 * at:#x}], R{D + at}" for at in range(results)]
    text = "\n".join(
        f"[B0-----:R-:W{0 if re.search('LD|S2R|MOVM', line) else '-'}:Y:S15] {line}"
        for line in [*lines, "EXIT"]
    )
    parameters = Parameter("out", 0), Parameter("in", 8)
    kernel = Kernel(
        image=assemble(text, arch), arch=arch, parameters=parameters, parameter_base=base,
        registers=32, grid=1, block=32,
    )  # fmt: skip
    out = np.zeros((results, 32), np.uint32)
    loaded = np.array([np.broadcast_to(row, 32) for row in words.values()], np.uint32)
    conformance.run(kernel, out, loaded, **options)
    return out
