"""The shapes, the rules one by one, and the scheduler."""

import hashlib
from dataclasses import replace
from itertools import accumulate, pairwise

import pytest

import reference_kernels as rk
from conformance.bench.occupancy import resident_warps
from encoder import Binary, EncodingError, Parameter, assemble, find_hazards
from encoder import constructors as op
from encoder.arch import ARCHS, SM86, TARGETS
from encoder.cubin import read_cubin
from encoder.cubin.elf import parse
from encoder.cubin.target import compiled_for
from encoder.form import Unit
from encoder.hazards.distances import too_close
from encoder.hazards.effects import effects_of
from encoder.hazards.latency import issue_intervals, own_stall
from encoder.hazards.scheduler import schedule
from encoder.image import decode_program, encode_program
from encoder.lowering import Choices, lower
from encoder.lowering.classifying import LoweringRule, rule_of
from encoder.operands import Constant, Label, P, R, Relative
from encoder.ptx import to_ptx
from encoder.registers import RegisterFile
from reference_kernels.catalogue import SMALL

D, A, B, C, K = R(40), R(8), R(16), R(24), Constant(0, 0x160)
# The specification's table: operands, rule, class, and what is read and written ("a2" is a pair).
SHAPES = {
    "MoveConstant": ((D, K), "ConstantMove Variable - d"),
    "SpecialToRegister": ((D, "SR_TID.X"), "Same Variable - d"),
    "MoveImmediate": ((D, 1), "Same DualAlu - d"),
    "IntegerMultiplyAddConstant": ((D, A, K, C), "ConstantMultiplyAdd Fma a,c d"),
    "IntegerMultiplyAddImmediate": ((D, A, 3, C), "Same Fma a,c d"),
    "IntegerMultiplyAddWideConstant": ((D, A, B, K), "ConstantMultiplyAddWide Wide a,b d2"),
    "IntegerAddThreeImmediate": ((D, A, 1), "Same Alu a d"),
    "IntegerAddThreeRegister": ((D, A, B), "Same Alu a,b d"),
    "ShiftRightImmediate": ((D, A, 1), "Same Alu a d"),
    "LogicThreeInputTruthTable": ((D, A, B, 1), "Same Alu a,b d"),
    "IntegerToFloat": ((D, A), "Same Alu a d"),
    "FloatAdd": ((D, A, B), "Same Fma a,b d"),
    "FloatMultiply": ((D, A, B), "Same Fma a,b d"),
    "FloatFusedMultiplyAdd": ((D, A, B, C), "Same Fma a,b,c d"),
    "MultiFunctionUnitApproximation": ((D, A, "EX2"), "Same Variable a d"),
    "FloatMinimumOrMaximum": ((D, A, B, "min"), "Same DualAlu a,b d"),
    "FloatNegate": ((D, A), "Same Fma a d"),
    "FloatPairToPackedHalfPair": ((D, A, B), "Same Alu a,b d"),
    "FloatPairToPackedBFloat16Pair": ((D, A, B), "Same Alu a,b d"),
    "HalfToFloat": ((D, A, "low"), "Same HalfToFloat a d"),
    "BFloat16ToFloat": ((D, A, "low"), "Same Alu a d"),
    "TensorCoreHalfMatrixMultiplyAccumulate16x8x16Float32": (
        (D, A, B, C),
        "Same Tensor a4,b2,c4 d4",
    ),
    "TensorCoreBFloat16MatrixMultiplyAccumulate16x8x16Float32": (
        (D, A, B, C),
        "Same Tensor a4,b2,c4 d4",
    ),
    "LoadGlobal": ((D, A), "Same Memory a2 d"),
    "LoadGlobalWide": ((D, A), "Same Memory a2 d4"),
    "WarpShuffle": ((D, A, 1), "Same Memory a d"),
    "LoadShared": ((D, A), "Shared Memory a d"),
    "LoadSharedMatrix": ((D, A, 0, 2), "SharedMatrix Memory a d2"),
    "StoreShared": ((A, B), "Shared Memory a,b -"),
    "LoadGlobalToShared": ((A, 0, B, 0), "AsyncCopy Memory a,b2 -"),
    "CommitAsyncGroup": ((), "Same NoResult - -"),
    "WaitAsyncGroups": ((0,), "Same NoResult - -"),
    "BarrierSynchronize": ((), "Same NoResult - -"),
    "StoreGlobal": ((A, B), "Same Memory a2,b -"),
    "StoreGlobalWide": ((A, B), "Same Memory a2,b4 -"),
    "StoreGlobal64": ((A, B), "Same Memory a2,b2 -"),
    "ReduceGlobalAddFloat32": ((A, B), "Reduction Memory a2,b -"),
    "PredicateGreaterThanImmediate": ((P(3), A, 0), "Same DualAlu a -"),
    "Branch": ((Relative(0),), "Branch NoResult - -"),
    "Exit": ((), "Same NoResult - -"),
    "Float64Binary": (("add", D, A, B), "Same Float64 a2,b2 d2"),
}

# The units that each of the specification's latency classes, which describe SM121, may stand for.
UNITS = {
    "Alu": {Unit.ALU},
    "DualAlu": {Unit.ALU},
    "Fma": {Unit.FMA},
    "HalfToFloat": {Unit.HALF},
    "Wide": {Unit.WIDE},
    "Float64": {Unit.FP64},
    "Tensor": {Unit.TENSOR},
    "Memory": {Unit.SHARED, Unit.GLOBAL},
    "NoResult": {Unit.CONTROL},
    "Variable": {Unit.MUFU, Unit.SPECIAL},
}
# On SM86 the first is a plain move, and the second waits its turn among the copies.
OTHER_UNITS = {"MoveConstant": {Unit.ALU}, "CommitAsyncGroup": {Unit.GLOBAL}}


def indices(registers, file):
    return tuple(each.index for each in registers if each.file is file)


@pytest.mark.parametrize("name", op.CONSTRUCTORS)
def test_the_shape_is_the_specifications(name):
    def numbers(spans):
        firsts = {"a": A.index, "b": B.index, "c": C.index, "d": D.index}
        listed = [span for span in spans.split(",") if span != "-"]
        return tuple(
            firsts[span[0]] + step for span in listed for step in range(int(span[1:] or 1))
        )

    operands, row = SHAPES[name]
    rule, latency_class, reads, writes = row.split()
    predicates = (3,) if name.startswith("Predicate") else ()
    made = op.CONSTRUCTORS[name](*operands).when(P(1))
    assert rule_of(made) is LoweringRule(rule)
    assert made.form.unit in OTHER_UNITS.get(name, UNITS[latency_class])
    assert indices(made.registers_read, RegisterFile.GENERAL) == numbers(reads)
    assert indices(made.registers_written, RegisterFile.GENERAL) == numbers(writes)
    assert indices(made.registers_written, RegisterFile.PREDICATE) == predicates


def binary(text):
    parameters = Parameter("pointer", 0), Parameter("scale", 0x30, 4, pointer=False)
    return Binary(
        image=assemble(text + "\nEXIT"), parameters=parameters, parameter_base=0x60, registers=8
    )


def lowered(text, arch, choices=None):
    return "; ".join(map(str, lower(binary(text), arch, choices).instructions[:-1]))


RED = "E.ADD.F32.FTZ.RN.STRONG.GPU"


@pytest.mark.parametrize(
    ("text", "arch", "wanted"),
    [
        ("MOV R1, c[0][0x90]", "sm_86", "MOV R1, c[0x0][0x168]"),
        ("MOV R1, c[0][0x28]", "sm_121", "LDC R1, c[0x0][0x37c]"),
        (
            "@P0 IMAD R1, R1, c[0][0x0], R1",
            "sm_121",
            "LDC R2, c[0x0][0x360]; @P0 IMAD R1, R1, R2, R1",
        ),
        (
            "IMAD.WIDE R2, R0, R1, c[0][0x60]",
            "sm_90",
            "LDC.64 R4, c[0x0][0x210]; IMAD.WIDE R2, R0, R1, R4",
        ),
        ("LDG.E R1, [R2+0x10]", "sm_86", "ULDC.64 UR4, c[0x0][0x118]; LDG.E R1, [R2.64+0x10]"),
        ("STG.E [R2], R0", "sm_121", "LDCU.64 UR4, c[0x0][0x358]; STG.E desc[UR4][R2.64], R0"),
        (
            f"RED.{RED} [R2], R0",
            "sm_90",
            f"ULDC.64 UR4, c[0x0][0x208]; REDG.{RED} desc[UR4][R2.64], R0",
        ),
        ("STS [R0.X4+0x8], R1", "sm_86", "STS [R0.X4+0x8], R1"),
        (
            "STS [R0.X4], R1\nLDS R0, [R0.X4+0x4]\nLDS R1, [R0.X4]",
            "sm_90",
            "IMAD.SHL.U32 R4, R0, 0x4, RZ; STS [R4+0x400], R1; LDS R0, [R4+0x404]; "
            "IMAD.SHL.U32 R4, R0, 0x4, RZ; LDS R1, [R4+0x400]",
        ),
        ("@P0 I2FP.F32.S32 R1, R0", "sm_80", "@P0 I2F R1, R0"),
        ("I2FP.F32.U32 R1, c[0][0x90]", "sm_80", "I2F.U32 R1, c[0x0][0x168]"),
        ("I2FP.F32.U32 R1, c[0][0x90]", "sm_120", "LDC R2, c[0x0][0x388]; I2FP.F32.U32 R1, R2"),
        ("I2FP.F32.U32 R1, R0", "sm_89", "I2FP.F32.U32 R1, R0"),
        ("LDSM.16.M88.2 R2, [R0+0x40]", "sm_121", "LDSM.16.M88.2 R2, [R0+0x440]"),
    ],
)
def test_a_rule(text, arch, wanted):
    assert lowered(text, arch) == wanted


@pytest.mark.parametrize(
    ("arch", "digest"),
    [("sm_86", "5c58a9208449c885"), ("sm_90", "3aca1244ef4e3350"), ("sm_121", "bf1a84664f9d72fb")],
)
def test_the_released_cubins_do_not_change(arch, digest):
    cubins = b"".join(build().cubin(arch) for build in SMALL.values())
    assert hashlib.sha256(cubins).hexdigest().startswith(digest)


@pytest.mark.parametrize("target", TARGETS)
def test_a_build_has_its_architectures_words_and_its_own_name(target):
    kernel, arch = rk.build_gradient_update(9), TARGETS[target]
    cubin = kernel.cubin(target)
    assert read_cubin(cubin).image.startswith(lower(kernel, arch.name).image)
    assert (compiled_for(parse(cubin)) or arch.name) == target


@pytest.mark.parametrize("source", ["sm_80", "sm_89"])
def test_code_of_sm86s_generation_is_lowered_and_translated_as_sm86s_is(source):
    kernel = rk.build_gradient_update(9)
    renamed = replace(kernel, arch=source)
    assert all(lower(renamed, arch) == lower(kernel, arch) for arch in ARCHS)
    assert to_ptx(renamed) == to_ptx(kernel)


@pytest.mark.parametrize(
    ("target", "takers"),
    [
        ("sm_90a", {"sm_90"}),
        ("sm_120", {"sm_120", "sm_121"}),
        ("sm_120f", {"sm_120", "sm_121"}),
        ("sm_120a", {"sm_120"}),
        ("sm_121", {"sm_121"}),
    ],
)
def test_later_code_stays_as_it_is_where_it_loads(target, takers):
    kernel = lower(rk.build_gradient_update(9), target)
    assert all(lower(kernel, arch) is kernel for arch in takers)
    for arch in ARCHS.keys() - takers:
        with pytest.raises(EncodingError, match=f"is {target}, which {arch} does not load"):
            lower(kernel, arch)


def test_the_forms_that_ptxas_does_not_emit_can_be_kept():
    kept = lowered("LDS R1, [R0.X4]\nSTG.E [R2], R1", "sm_90", Choices(True, True))
    assert kept == "LDS R1, [R0.X4+0x400]; STG.E [R2], R1"


def test_a_branch_is_split_as_ptxas_splits_it():
    assert assemble("@P0 BRA -0x80", "sm_90")[:8].hex() == "4709dc00fcffffff"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("MOV R1, c[0][0x70]", "neither a parameter"),
        ("LDC R1, c[0][R2+0x60]", "only fixed offsets"),
        ("IMAD R252, R1, c[0][0x0], R1", "spare register"),
        ("@P0 BRA 0x400", "leaves the program"),
        ("LDS R1, [R2+0x7ffffc]", "outside"),
    ],
)
def test_what_cannot_be_lowered_is_refused(text, complaint):
    with pytest.raises(EncodingError, match=complaint):
        lowered(text, "sm_90")


def crowded(code, arch):
    """Whether two instructions of one unit issue closer together than ptxas ever has them."""
    issued = list(
        zip(accumulate((each.control.stall for each in code), initial=0), code, strict=False)
    )
    return any(
        second - first < interval
        for unit, interval in issue_intervals(ARCHS[arch]).items()
        for first, second in pairwise(cycle for cycle, each in issued if each.form.unit is unit)
    )


def test_the_softmax_that_declares_too_few_registers_launches_with_enough():
    assert lower(rk.build_softmax("causal-backward-1024"), "sm_86").registers == 32


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize(
    "kernel",
    [
        rk.build_matmul(32, 32, 32, orientation="AtB"),
        rk.build_softmax(),
        rk.build_gradient_update(9),
    ],
    ids=repr,
)
def test_no_stall_can_be_one_cycle_shorter(kernel, arch):
    code = decode_program(lower(kernel, arch).image, ARCHS[arch])
    assert not crowded(code, arch)
    for at, each in enumerate(code[:-1]):
        if each.control.stall > own_stall(each.traits):
            shorter = [*code[:at], each.stalls(each.control.stall - 1), *code[at + 1 :]]
            effects = effects_of(shorter)
            missed = (
                too_close(effects, first, ARCHS[arch], cautious=True) for first in range(at + 1)
            )
            assert any(map(list, missed)) or crowded(shorter, arch), each


def test_a_loop_waits_for_its_previous_turn():
    top = Label("top")
    body = [top, op.fadd(A, A, B), op.ldg(B, C), op.hmma(D, A, A, D), op.branch(top).when(P(0))]
    code = schedule([*body, op.exit_thread()], SM86)
    assert code[0].control.waited == (code[1].control.write,)
    assert find_hazards(encode_program(code)) == []


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize(
    "text",
    [
        "top: STS.128 [RZ], R20; {}; @P3 BRA top; MOV R8, R20",
        "{}; @P3 BRA on; MOV R8, R20; on: MOV R9, R21",
        "top: MOV R9, R21; {}; turn: @P3 BRA top; MOV R8, R20; @P2 BRA turn",
    ],
    ids=["backwards", "forwards", "labelled"],
)
def test_a_taken_branch_keeps_all_of_a_long_stall(text, arch):
    body = text.format("HMMA.16816.F32 R20, R8, R8, R8").replace(";", "\n")
    assert find_hazards(lower(binary(body), arch)) == []


@pytest.mark.parametrize(
    ("first", "second", "arch", "cycles"),
    [
        ("MOV R0, RZ", "LDS R0, [RZ]", "sm_86", 6),
        ("@P0 FADD R0, R2, R2", "MUFU.RCP R0, R2", "sm_121", 6),
        ("MOV R0, RZ", "IMAD.WIDE R0, R2, R3, RZ", "sm_86", 3),
        ("MOV R0, RZ", "HMMA.16816.F32 R0, R4, R4, RZ", "sm_86", 2),
        ("HMMA.16816.F32 R0, R4, R4, RZ", "HMMA.16816.F32 R0, R4, R4, RZ", "sm_90", 16),
        ("ISETP.GT.AND P0, PT, R0, RZ, PT", "SHFL.UP P0, RZ, R1, 0x1, RZ", "sm_86", 12),
        ("DEPBAR.LE SB0, 0x0", "NOP", "sm_86", 4),
    ],
)
def test_generated_code_keeps_to_the_stricter_source(first, second, arch, cycles):
    code = lower(binary(f"{first}\n{second}"), arch).instructions
    assert sum(each.control.stall for each in code[:-2]) == cycles


@pytest.mark.parametrize("arch", ARCHS)
def test_dynamic_shared_memory_is_declared_and_counted(arch):
    launch = {"registers": 8, "grid": (1,), "block": (32,)}
    kernel = rk.Kernel(image=assemble("EXIT"), **launch, dynamic_shared_bytes=40_000)
    assert b".nv.shared.kernel" in kernel.cubin(arch)
    assert b".nv.shared.kernel" not in rk.Kernel(image=assemble("EXIT"), **launch).cubin(arch)
    assert resident_warps(lower(kernel, arch)) == {"sm_80": 4, "sm_90": 5}.get(arch, 2)
