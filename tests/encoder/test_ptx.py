"""The translation to PTX: what it accepts, what that means, and what it refuses."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import Phase, given, settings

import conformance
from conformance.suite.test_ptx import assert_same_outputs, compiled, runnable
from encoder import Binary, EncodingError, Parameter, assemble, vendor
from encoder.arch import PORTABLE
from encoder.constructors import exit_thread
from encoder.control import SAFE
from encoder.image import encode_program
from encoder.instruction import as_portable
from encoder.operands import RZ, Constant, Relative
from encoder.ptx import to_ptx
from encoder.table import forms
from reference_kernels.catalogue import SMALL, SUBJECTS
from strategies.data import make_arguments
from strategies.forms import instructions_of
from tests.support.programs import kernel_of

TARGETS = ["sm_80", "sm_90", "sm_121"]
KERNELS = SMALL | {
    f"matmul {each}, grouped and strided": partial(
        SUBJECTS[f"matmul {each}"], m=64, n=32, k=96, groups=2, strides=(104, 112, 34)
    )
    for each in ("AB", "ABt", "AtB")
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", KERNELS)
def test_ptxas_accepts_every_kernel(name, target):
    kernel = KERNELS[name]()
    assert f".text.{kernel.name}".encode() in vendor.ptxas(to_ptx(kernel), target)


def test_no_older_version_would_do():
    ptx = to_ptx(kernel_of("EXIT"))
    with pytest.raises(vendor.ToolFailed, match=r"does not support \.target sm_80"):
        vendor.ptxas(ptx.replace(".version 7.0", ".version 6.5"), "sm_80")


def translatable_sample(form):
    """Generated instructions, moved to where a translation exists: a parameter, a near target."""
    sample = []

    @settings(max_examples=4, phases=[Phase.generate], database=None, derandomize=True)
    @given(instructions_of(form))
    def collect(each):
        for slot, operand in each.filled():
            if isinstance(operand, Constant):
                each = each.with_operand(slot.name, replace(operand, bank=0, offset=0x160, base=RZ))
            elif isinstance(operand, Relative):
                each = each.with_operand(slot.name, Relative(0))
        if each.modifiers in (("SIN",), ("COS",)):
            each = each._replace(modifiers=("TANH",))
        each = each.scheduled(SAFE)
        sample.append(each.sets(0) if each.mnemonic == "LDGDEPBAR" else each)

    collect()
    return sample


@pytest.fixture(scope="module")
def every_form():
    program = [each for form in forms(PORTABLE) for each in translatable_sample(form)]
    program.sort(key=lambda each: each.mnemonic == "EXIT")
    image = encode_program([*program, exit_thread()])
    return Binary(image=image, registers=255, parameters=(Parameter("p", 0),), shared_bytes=1024)


@pytest.mark.parametrize("target", TARGETS)
def test_every_form_compiles(every_form, target):
    assert {as_portable(each).form for each in every_form.instructions} == {*forms(PORTABLE)}
    assert b".text.kernel" in vendor.ptxas(to_ptx(every_form), target)


THREADS = 256
EDGES = [0, 1, 2, 31, 32, 33, 63, 64, 2**31 - 1, 2**31, 2**32 - 1, 0x3F800000, 0x7F800000, 0x400000]
# R8 to R15 are inputs, and P0 and P1 the signs of the last two. The results are R24 to R27, P2, P3.
BEFORE = [
    *(f"LDG.E R{8 + at}, [R4+{4 * THREADS * at}]" for at in range(8)),
    *(f"MOV R{24 + at}, 0x5a5a" for at in range(4)),
    *(f"ISETP.LT.AND P{at}, PT, R{14 + at % 2}, RZ, PT" for at in range(4)),
]
AFTER = [
    "SEL R28, R1, RZ, P2",
    "SEL R29, R1, RZ, P3",
    *(f"STG.E [R2+{4 * THREADS * at}], R{24 + at}" for at in range(6)),
    "EXIT",
]
FILL_SHARED = "STS.128 [R0.X16], R8; BAR.SYNC.DEFER_BLOCKING 0x0; SHF.L.U32 R16, R0, 0x4, RZ; "
COPY = "SHF.L.U32 R16, R0, 0x4, RZ; IMAD.WIDE.U32 R18, R16, 0x1, RZ; " + (
    "IADD3 R18, P4, R18, c[0x0][0x168], RZ; IADD3.X R19, R19, c[0x0][0x16c], RZ, P4, !PT; "
)
PROGRAMS = [
    "MOV R24, c[0x0][0x0]; MOV R25, c[0x0][0xc]; S2R R26, SR_LANEID; S2R R27, SR_TID.Y",
    "ULDC.64 UR6, c[0x0][0x0]; IADD3 R24, R8, UR6, RZ; IADD3 R25, R8, -UR7, RZ",
    "LDC.64 R24, c[0x0][0x10]",
    "@P0 CS2R R24, SRZ",
    "IADD3 R24, -R8, R9, -R10",
    "IADD3 R24, P2, P3, R8, R9, R10",
    "IADD3 R24, P2, R8, -R9, RZ",
    "IADD3 R24, P2, R8, -RZ, RZ",
    "IADD3 R8, P2, R8, -0x1, RZ; MOV R24, R8",
    "IADD3.X R24, P2, P3, R8, ~R9, R10, P0, !P1",
    "IADD3.X R24, R8, R9, RZ, P0, !PT",
    "@!P2 LOP3.LUT P2, R24, R8, 0x1, RZ, 0xc0, !PT",
    "IMAD R24, R8, R9, -R10",
    "IMAD.X R24, R8, -0x3, ~R10, P0",
    "IMAD.WIDE R24, R8, R9, R10",
    "IMAD.WIDE R24, R8, -0x3, R10",
    "IMAD.WIDE.U32 R24, P2, R8, R9, R10",
    "LEA R24, P2, R8, R9, 0x5",
    "LEA.HI.X R24, P2, R8, R9, R10, 0x5, P0",
    *(
        f"SHF.{direction}{wrap}.{kind}{half} R24, R8, R9, R10"
        for direction in "LR"
        for wrap in ("", ".W")
        for kind in ("S64", "U64", "S32", "U32")
        for half in ("", ".HI")
    ),
    "SHF.R.S32.HI R24, RZ, 0x40, R8; SHF.L.U32.HI R25, R8, 0x21, R9",
    "LOP3.LUT R24, R8, R9, R10, 0xb4, !PT",
    "LOP3.LUT P2, R24, R8, 0x1, RZ, 0xc0, P1",
    "PRMT R24, R8, R9, R10; PRMT R25, R8, 0xffff1a44, R10",
    "SEL R24, R8, 0x7, !P0",
    "FSEL R24, -|R8|, -R9, P0",
    *(
        f"ISETP.{comparison}.AND P2, PT, R8, R9, PT; ISETP.{comparison}.U32.AND P3, PT, R8, R9, PT"
        for comparison in ("F", "LT", "EQ", "LE", "GT", "NE", "GE", "T")
    ),
    "ISETP.LT.OR P2, P3, R8, R9, !P0",
    "ISETP.LT.XOR P2, P3, R8, R9, P3",
    *(
        f"ISETP.{comparison}.AND.EX P2, PT, R8, R9, PT, P0"
        for comparison in ("LT", "EQ", "LE.U32", "GT.U32", "NE", "GE")
    ),
    *(
        f"FSETP.{comparison}.AND P2, PT, R8, -R9, PT; FSETP.{comparison}.FTZ.OR P3, PT, R8, R9, P0"
        for comparison in ("LT", "EQ", "NE", "GE", "NUM", "NAN", "LTU", "EQU", "NEU", "GEU")
    ),
    "FADD R24, -|R8|, R9; FADD.FTZ R25, R8, R9; FADD R26, -R8, -RZ; FADD R27, R8, 0.5",
    "FMUL R24, R8, -R9; FMUL.FTZ R25, R8, R9",
    "FMUL R16, R8, R9; FADD R24, R16, R10",
    "FFMA R24, R8, R9, -R10; FFMA.FTZ R25, R8, R9, R10",
    "FMNMX R24, R8, R9, PT; FMNMX.NAN R25, R8, R9, !PT; FMNMX.FTZ R26, R8, R9, P0",
    *(f"MUFU.{function} R24, -R8" for function in ("EX2", "LG2", "RCP", "RSQ", "SQRT", "TANH")),
    "I2FP.F32.S32 R24, R8; I2FP.F32.U32 R25, R8",
    "F2FP.PACK_AB R24, R8, R9; F2FP.BF16.PACK_AB R25, R8, R9",
    "HADD2.F32 R24, -RZ, R8.H0_H0; HADD2.F32 R25, -RZ, -|R8|.H1_H1",
    "DADD R24, R8, -R10",
    "DMUL R26, |R8|, 0.5",
    "DMUL R16, R8, R10; DADD R24, R16, R12",
    "HMMA.16816.F32 R24, R8, R12, RZ",
    "HMMA.16816.F32.BF16 R24, R8, R12, R12",
    *(f"SHFL.{mode} P2, R24, R8, 0x3, 0x181f" for mode in ("IDX", "UP", "DOWN", "BFLY")),
    "SHFL.IDX PT, R24, R8, R9, 0x1f",
    "LOP3.LUT P4, RZ, R0, 0x2, RZ, 0xc0, !PT; @P4 SHFL.BFLY PT, R24, R8, 0x1, 0x1f",
    "@P0 LDG.E.CONSTANT R24, [R4+0x8]",
    "RED.E.ADD.F32.FTZ.RN.STRONG.GPU [R2+0x1800], R8",
    FILL_SHARED + "LDS.64 R24, [R0.X8+0x10]; LDS R26, [0x24]",
    *(FILL_SHARED + f"LDSM.16.{kind} R24, [R16]" for kind in ("M88", "MT88.2", "M88.4")),
    COPY + "LDGSTS.E.BYPASS.128 [R16], [R18.64]; LDGDEPBAR; DEPBAR.LE SB0, 0x0; LDS.128 R24, [R16]",
    COPY + "LDGSTS.E.64 [R16], [R18.64+0x8]; LDGDEPBAR; [B0-----:R-:W1:Y:S15] LDS.64 R24, [R16]",
    "@P0 BRA `(past); IMAD R24, R8, R9, RZ; past:",
    "again:; IMAD R24, R24, R9, R8; STG.E [R2], R24; SHF.R.U32.HI R8, RZ, 0x1, R8; "
    "ISETP.NE.AND P4, PT, R8, RZ, PT; @P4 BRA `(again); EXIT",
    "@P0 EXIT",
]


def kernel_around(program):
    body = "\n".join([*BEFORE, *program.split(";"), *AFTER])
    return kernel_of(body, threads=THREADS, shared_bytes=16 * THREADS)


def results_of(kernel):
    rng = np.random.default_rng(0)
    shape = (8, THREADS)
    ordinary = rng.standard_normal(shape, np.float32).view(np.uint32)
    choices = [rng.choice(EDGES, shape), rng.integers(0, 2**32, shape), ordinary]
    inputs = np.choose(np.arange(THREADS) % 3, choices).astype(np.uint32)
    outputs = np.zeros((7, THREADS), np.uint32)
    conformance.run(kernel, outputs, inputs)
    return outputs


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_meaning_survives_ptxas(program):
    kernel = kernel_around(program)
    expected = results_of(kernel)
    np.testing.assert_array_equal(results_of(runnable(compiled(kernel, to_ptx(kernel)))), expected)


def test_the_gate_does_not_pass_code_that_it_cannot_run():
    kernel = KERNELS["update"]()
    timed = re.sub(r"(mov.u32 %\w+), %tid.x", r"\1, %pm0", to_ptx(kernel))
    assert "SR_PM0" in vendor.nvdisasm(vendor.ptxas(timed, "sm_86"))
    with pytest.raises(pytest.skip.Exception, match="the emulator cannot run"):
        runnable(compiled(kernel, timed))


def test_the_gate_notices_a_fused_operation():
    kernel = KERNELS["update"]()
    fused = to_ptx(kernel).replace("mul.rn.f64", "mul.f64").replace("add.rn.f64", "add.f64")
    assert "DFMA" in vendor.nvdisasm(vendor.ptxas(fused, "sm_86"))
    with pytest.raises(AssertionError, match="are wrong"):
        assert_same_outputs(
            kernel, compiled(kernel, fused), make_arguments(kernel.contract, "normal")
        )


def test_the_gate_notices_a_last_bit():
    """One ulp in log2(e) stays within the contract's bound on this data."""
    kernel = KERNELS["softmax forward"]()
    planted = compiled(kernel, to_ptx(kernel).replace("%R9, %c0x190;", "%R9, 0x3fb8aa3c;"))
    with pytest.raises(AssertionError, match="bits of"):
        assert_same_outputs(kernel, planted, make_arguments(kernel.contract, "normal"))


def test_a_lost_wait_for_copies_is_noticed():
    kernel = kernel_around(next(each for each in PROGRAMS if "DEPBAR.LE" in each))
    planted = compiled(kernel, re.sub(r"cp\.async\.wait_group \d+;", "", to_ptx(kernel)))
    with pytest.raises(conformance.KernelFault, match="DEPBAR"):
        results_of(planted)


def test_a_shuffle_that_lanes_can_branch_around_waits_only_for_those_that_came():
    shuffle = "SHFL.BFLY PT, R8, R0, 0x1, 0x1f"
    ptx = to_ptx(kernel_of(f"@P0 BRA `(past)\n{shuffle}\npast:\n{shuffle}\nEXIT"))
    active = re.search(r"activemask\.b32 (\S+);", ptx)[1]
    assert re.findall(r"shfl\.sync.*, (\S+);", ptx) == [active, "0xffffffff"]
    assert b".text.kernel" in vendor.ptxas(ptx, "sm_80")


def test_parameters_are_packed_whatever_their_base_and_gaps():
    parameters = Parameter("n", 4, 4, pointer=False), Parameter("out", 0x20)
    text = "MOV R0, c[0x0][0x64]\nMOV R2, c[0x0][0x80]\nMOV R3, c[0x0][0x84]\nSTG.E [R2], R0\nEXIT"
    kernel = replace(
        kernel_of("EXIT"), image=assemble(text), parameters=parameters, parameter_base=0x60, block=1
    )
    out = np.zeros(1, np.uint32)
    conformance.run(compiled(kernel, to_ptx(kernel)), np.uint32(77), out)
    assert out == [77]


def test_each_instruction_is_shown_beside_its_translation():
    assert re.search(
        r"@!%P1 mul.rn.f32 %R2, %R3, 0f3f000000; +// @!P1 FMUL R2, R3, 0.5\n",
        to_ptx(kernel_of("@!P1 FMUL R2, R3, 0.5\nEXIT")),
    )


def test_running_off_the_end_traps():
    assert "BPT.TRAP" in vendor.nvdisasm(vendor.ptxas(to_ptx(kernel_of("NOP")), "sm_86"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("MUFU.SIN R0, R1", "takes turns"),
        ("MUFU.COS R0, R1", "takes turns"),
        ("LDC R0, c[0x0][R1+0x160]", "cannot be indexed"),
        ("MOV R0, c[0x3][0x160]", "neither a parameter"),
        ("MOV R0, c[0x0][0x170]", "neither a parameter"),
        ("DADD R0, R2, c[0x0][0x28]", r"\[0x2c\] is neither a parameter"),
        ("LDS R0, [R1]", "no shared memory"),
        ("BRA 0x1000", "outside the program"),
        ("[B------:R-:W3:Y:S15] LDGDEPBAR", "the same scoreboard"),
    ],
)
def test_an_instruction_without_an_exact_translation_is_refused(text, reason):
    with pytest.raises(EncodingError, match=reason) as refusal:
        to_ptx(kernel_of(f"LDGDEPBAR\n{text}\nEXIT"))
    assert refusal.value.index == 5
    assert text.rpartition("S15] ")[2] in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"arch": "sm_90"}, "only sm_8x"),
        ({"name": "two words"}, "cannot name a PTX entry"),
        ({"shared_bytes": 48 * 1024 + 1}, "more than the 49152"),
        ({"parameters": (Parameter("odd", 0, 12, pointer=False),)}, "odd has 12 bytes"),
    ],
)
def test_a_binary_that_ptx_cannot_declare_is_refused(change, reason):
    with pytest.raises(EncodingError, match=reason):
        to_ptx(replace(kernel_of("EXIT"), **change))
