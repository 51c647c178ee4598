"""A small compiler: SASS for an FP32 product, with its sizes and strides built in.

sassgate verify matmul.toml
sassgate verify matmul.py:build_dense --contract matmul \
    --set dtype=float32 --set orientation=AB --set left_padding=0..4
"""

import conformance


def build(problem):
    return generate(problem, problem.left_stride)


def build_dense(problem):
    """The bug: it takes the rows of the left matrix to be contiguous."""
    return generate(problem, problem.k)


def generate(problem, left_stride):
    """A block computes a row, and a thread one element of it."""
    if problem.dtype != "float32" or problem.orientation != "AB" or problem.n > 1024:
        return None
    text = f"""
        [B------:R-:W0:Y:S02] S2R R0, SR_CTAID.X
        [B------:R-:W0:Y:S02] S2R R1, SR_TID.X
        [B------:R-:W-:Y:S05] MOV R8, 0x4
        [B------:R-:W-:Y:S05] MOV R9, RZ
        [B0-----:R-:W-:Y:S05] IMAD R10, R0, {left_stride:#x}, RZ
        [B------:R-:W-:Y:S05] IMAD R11, R0, {problem.output_stride:#x}, R1
        [B------:R-:W-:Y:S05] IMAD.WIDE R2, R10, R8, c[0x0][0x160]
        [B------:R-:W-:Y:S05] IMAD.WIDE R4, R1, R8, c[0x0][0x168]
        [B------:R-:W-:Y:S05] IMAD.WIDE R6, R11, R8, c[0x0][0x170]
    """
    for step in range(problem.k):
        text += f"""
            [B------:R-:W0:Y:S02] LDG.E R10, [R2+{4 * step:#x}]
            [B------:R-:W0:Y:S02] LDG.E R11, [R4+{4 * step * problem.right_stride:#x}]
            [B0-----:R-:W-:Y:S05] FFMA R9, R10, R11, R9
        """
    text += """
        [B------:R-:W-:Y:S05] STG.E [R6], R9
        [B------:R-:W-:Y:S05] EXIT
    """
    return conformance.load_kernel(
        text,
        "matmul",
        grid=problem.m,
        block=problem.n,
        args=["left", "right", "output"],
        contract=problem.contract,
    )
