"""Small hand-written programs for the emulator."""

import numpy as np

import conformance
from encoder import Parameter, assemble
from encoder.arch import get_arch
from reference_kernels import Kernel

# Leaves the thread in R0, 4 in R1, and pointers to its own word of `out` and `in` in R2 and R4.
PROLOGUE = """
    [B------:R-:W0:Y:S15] S2R R0, SR_TID.X
    MOV R1, 0x4
    [B0-----:R-:W-:Y:S15] IMAD.WIDE.U32 R2, R0, R1, c[0x0][0x160]
    IMAD.WIDE.U32 R4, R0, R1, c[0x0][0x168]
"""
LATER_PROLOGUE = """
    [B------:R-:W0:Y:S15] S2R R0, SR_TID.X
    [B------:R-:W0:Y:S15] LDC.64 R2, c[0x0][{0:#x}]
    [B------:R-:W0:Y:S15] LDC.64 R4, c[0x0][{1:#x}]
    [B0-----:R-:W-:Y:S15] IMAD.WIDE.U32 R2, R0, 0x4, R2
    IMAD.WIDE.U32 R4, R0, 0x4, R4
"""
_SCOREBOARDED = ("SYNCS", "ATOM", "LD", "S2R", "SHFL", "MUFU", "DADD", "DMUL")


def carefully(body):
    """Controls under which each line waits for all before it. A line may bring its own."""
    for line in filter(None, map(str.strip, body.splitlines())):
        mnemonic = line.split()[line.startswith("@")]
        if line.startswith("[") or line.endswith(":"):
            yield line
        elif mnemonic.startswith("LDGDEPBAR"):
            yield f"[B-12345:R-:W0:Y:S15] {line}"
        elif mnemonic.startswith(("ST", "RED", "LDGSTS")):
            yield f"[B-12345:R2:W-:Y:S15] {line}"
        else:
            yield f"[B-12345:R-:W{1 if mnemonic.startswith(_SCOREBOARDED) else '-'}:Y:S15] {line}"
            if mnemonic.startswith("HMMA"):
                yield "NOP"


def kernel_of(body, *, threads=32, blocks=1, shared_bytes=0, target="sm_86"):
    base = get_arch(target).parameter_base
    prologue = PROLOGUE if base == 0x160 else LATER_PROLOGUE.format(base, base + 8)
    return Kernel(
        image=assemble(prologue + "\n".join(carefully(body)), target),
        arch=target,
        parameter_base=base,
        parameters=(Parameter("out", 0), Parameter("in", 8)),
        registers=64,
        shared_bytes=shared_bytes,
        grid=blocks,
        block=threads,
    )


def run_body(body, inputs=None, *, threads=32, blocks=1, shared_bytes=0, outputs=None, **options):
    out = np.zeros(outputs or threads, np.uint32)
    inputs = np.zeros(threads, np.uint32) if inputs is None else inputs
    target = options.pop("target", "sm_86")
    kernel = kernel_of(
        body, threads=threads, blocks=blocks, shared_bytes=shared_bytes, target=target
    )
    conformance.run(kernel, out, inputs, **options)
    return out


def compute(body, *sources, results=1, **options):
    """Each source is a column of words for R8 and up; the results are taken from R24 and up."""
    columns = np.array([np.asarray(source).view(np.uint32) for source in sources])
    threads = columns.shape[1]
    loads = [f"LDG.E R{8 + at}, [R4+{4 * threads * at}]" for at in range(len(columns))]
    stores = [f"STG.E [R2+{4 * threads * at}], R{24 + at}" for at in range(results)]
    text = "\n".join([*loads, body, *stores, "EXIT"])
    out = run_body(text, columns, threads=threads, outputs=threads * results, **options)
    return out if results == 1 else out.reshape(results, threads)
