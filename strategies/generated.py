"""Whole programs that are safe to run: any arithmetic, with memory traffic, loops and branches.

Each loads R8 to R23 from its input, runs a body, and stores those registers and P0 to P2.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from encoder import Parameter
from encoder.arch import PORTABLE, SM86
from encoder.control import SAFE
from encoder.form import Form, Unit
from encoder.hazards.scheduler import schedule
from encoder.image import encode_program, with_labels
from encoder.instruction import Instruction
from encoder.operands import PT, UR, ZERO, Constant, Operand, P, R
from encoder.table import forms
from encoder.text.program import parse
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument
from strategies.forms import instructions_of

THREADS, WORDS = 256, 20
"""Each thread has this many words of input and of output. The first 16 are R8 to R23."""
_SCALARS = 0x170
_BAR = "BAR.SYNC.DEFER_BLOCKING 0x0"

# R0 is the thread; R6 is its own 16 bytes of shared memory and R7 those of one in another warp.
_BEFORE = f"""
    S2R R0, SR_TID.X
    MOV R1, {4 * WORDS}
    IMAD.WIDE.U32 R2, R0, R1, c[0x0][0x160]
    IMAD.WIDE.U32 R4, R0, R1, c[0x0][0x168]
    IMAD R6, R0, 0x10, RZ
    LOP3.LUT R7, R6, 0x250, RZ, 0x3c, !PT
    ULDC.64 UR8, c[0x0][{_SCALARS}]
    ULDC.64 UR10, c[0x0][{_SCALARS + 8}]
    {"".join(f"LDG.E.128 R{8 + at}, [R4+{4 * at}];" for at in range(0, 16, 4))}
    {"".join(f"LOP3.LUT P{at}, RZ, R0, {1 << at}, RZ, 0xc0, !PT;" for at in range(3))}
"""
_AFTER = f"""
    {"".join(f"STG.E.128 [R2+{4 * at}], R{8 + at};" for at in range(0, 16, 4))}
    MOV R1, RZ
    {"".join(f"@P{at} IADD3 R1, R1, {1 << at}, RZ;" for at in range(3))}
    STG.E [R2+0x40], R1
    EXIT
"""
_WIDTHS = ("", ".64", ".128")
MEMORY_BODIES = (
    *(f"LDG.E{width} R12, [R4+0x40]" for width in (*_WIDTHS, ".CONSTANT")),
    "ULDC.64 UR4, c[0x0][0x118]; LDG.E.64 R10, [R4.64+0x48]; STG.E.64 [R2.64+0x48], R10",
    "STG.E.64 [R2+0x48], R14",
    "RED.E.ADD.F32.FTZ.RN.STRONG.GPU [R2+0x44], R9; RED.E.ADD.F32.FTZ.RN.STRONG.GPU [R2+0x44], R10",
    f"LDC.64 R18, c[0x0][{_SCALARS}]",
    "MOV R11, c[0x0][0x0]; MOV R12, c[0x0][0xc]; S2R R13, SR_LANEID",
    *(f"STS{width} [R6], R8; {_BAR}; LDS{width} R12, [R7]; {_BAR}" for width in _WIDTHS),
    *(f"STS [R0.X{scale}], R9; {_BAR}; LDS R20, [R0.X{scale}]; {_BAR}" for scale in (4, 8, 16)),
    *(
        f"STS.128 [R6], R20; {_BAR}; LDSM.16.{layout}{count} R16, [R7]; {_BAR}"
        for layout in ("M88", "MT88")
        for count in ("", ".2", ".4")
    ),
    *(
        f"LDGSTS.E{cache}{width} [R6], [R4.64+0x40]; [B------:R-:W0:Y:S15] LDGDEPBAR;"
        f"DEPBAR.LE SB0, 0x0; {_BAR}; LDS{width} R8, [R7]; {_BAR}"
        for cache, width in (*(("", width) for width in _WIDTHS), (".BYPASS", ".128"))
    ),
)
"""Each of the memory forms, in a setting in which it is defined and does not race."""

_ARITHMETIC = (
    Unit.ALU,
    Unit.FMA,
    Unit.HALF,
    Unit.WIDE,
    Unit.PAIR,
    Unit.FP64,
    Unit.MUFU,
    Unit.TENSOR,
)
COMPUTING_FORMS = tuple(
    form for form in forms(PORTABLE) if form.unit in _ARITHMETIC or form.traits.shuffles
)


def _needs_every_lane(form: Form) -> bool:
    return form.traits.needs_whole_warp or form.traits.shuffles


def _confined(instruction: Instruction) -> Instruction:
    """The instruction, moved onto the registers and constants that a program sets up."""

    def inside(operand: Operand) -> Operand:
        match operand:
            case R(index=index) | UR(index=index) if index != ZERO:
                return replace(operand, index=8 + index % (16 if isinstance(operand, R) else 4))
            case P(index=index) if index != PT.index:
                return replace(operand, index=index % 3)
            case Constant(offset=offset):
                return replace(operand, bank=0, offset=_SCALARS + offset % 16)
        return operand

    guard = PT if _needs_every_lane(instruction.form) else inside(instruction.guard)
    assert isinstance(guard, P)
    return instruction._replace(
        operands=tuple(map(inside, instruction.operands)), guard=guard, control=SAFE
    )


def bodies_of(form: Form) -> st.SearchStrategy[str]:
    """One instruction of a computing form, on the registers that a program loads and stores."""
    return instructions_of(form).map(_confined).map(str)


def program_around(body: str) -> Kernel:
    """The kernel that runs `body`: SASS text, with semicolons or newlines between instructions."""
    text = "\n".join([_BEFORE, body, _AFTER]).replace(";", "\n")
    code = schedule(with_labels([each for _, each in parse(text, SM86)]), SM86)
    scalars = (Parameter(f"scalar{at}", 16 + 8 * at, pointer=False) for at in range(2))
    return Kernel(
        name="generated",
        image=encode_program(code),
        parameters=(Parameter("output", 0), Parameter("input", 8), *scalars),
        registers=32,
        shared_bytes=16 * THREADS,
        grid=(1,),
        block=(THREADS,),
    )


def program_arguments(seed: int) -> list[Argument]:
    """Random bits, mixed with small integers, ordinary floats and the edges of both."""
    rng, shape = np.random.default_rng(seed), (THREADS, WORDS)
    edges = [0, 1, 0x7FFFFF, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7FFFFFFF]
    kinds = [
        rng.integers(0, 2**32, shape, np.uint32),
        rng.integers(0, 70, shape, np.uint32),
        rng.standard_normal(shape, np.float32).view(np.uint32),
        rng.standard_normal((THREADS, 2 * WORDS)).astype(np.float16).view(np.uint32),
        np.array(edges, np.uint32)[rng.integers(0, len(edges), shape)]
        | rng.integers(0, 2, shape, np.uint32) << 31,
    ]
    # Half of the warps get one kind only, or else a NaN would reach nearly every tensor result.
    per_warp = np.repeat(np.arange(THREADS // 32), 32)[:, None]
    inputs = np.choose(np.where(per_warp < 4, per_warp, rng.integers(0, len(kinds), shape)), kinds)
    return [np.zeros(shape, np.uint32), inputs, *rng.integers(0, 2**64, 2, np.uint64)]


@st.composite
def programs(draw: st.DrawFn, max_parts: int = 8) -> Kernel:
    """SM86 kernels that take `program_arguments`, with controls from the scheduler."""

    def computing(choices: Sequence[Form]) -> st.SearchStrategy[str]:
        return st.sampled_from(choices).flatmap(bodies_of)

    alone = computing([form for form in COMPUTING_FORMS if not _needs_every_lane(form)])
    together = computing([form for form in COMPUTING_FORMS if _needs_every_lane(form)])
    anything = alone | together | st.sampled_from(MEMORY_BODIES)
    parts = []
    for at in range(draw(st.integers(1, max_parts))):
        shape = draw(st.sampled_from(["straight", "loop", "skip"]))
        body = ";".join(
            draw(st.lists(alone if shape == "skip" else anything, min_size=1, max_size=3))
        )
        if shape == "loop":
            count = "IADD3 R24, R24, -0x1, RZ; ISETP.GT.AND P3, PT, R24, RZ, PT"
            body = f"MOV R24, {draw(st.integers(1, 3))}; L{at}: {count}; {body}; @P3 BRA L{at}"
        elif shape == "skip":
            body = f"@P{draw(st.integers(0, 2))} BRA L{at}; {body}; L{at}:"
        parts.append(body)
    return program_around(";".join(parts))
