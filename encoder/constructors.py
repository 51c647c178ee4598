"""The specification's instruction constructors, written on top of the SM86 table of forms.

Each returns an instruction with the safe control; `sets`, `waits` and `stalls` change that. The
specification leaves modifiers open, and the docstrings give the choices that its kernels need.
Global accesses take the plain form, which reads no descriptor.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, ParamSpec

from encoder.errors import EncodingError
from encoder.instruction import Instruction, instruction
from encoder.operands import PT, RZ, Address, Constant, Label, Named, P, R, Relative, WideAddress

Arguments = ParamSpec("Arguments")
Constructor = Callable[Arguments, Instruction]

CONSTRUCTORS: dict[str, Callable[..., Instruction]] = {}
"""By the specification's name, less its `SM86` prefix."""


def _specified(name: str) -> Callable[[Constructor[Arguments]], Constructor[Arguments]]:
    def register(constructor: Constructor[Arguments]) -> Constructor[Arguments]:
        CONSTRUCTORS[name] = constructor
        return constructor

    return register


@_specified("MoveConstant")
def mov_constant(d: R, source: Constant) -> Instruction:
    return instruction("MOV", d, source)


@_specified("SpecialToRegister")
def s2r(d: R, special: str) -> Instruction:
    return instruction("S2R", d, Named(special))


@_specified("MoveImmediate")
def mov(d: R, value: int) -> Instruction:
    return instruction("MOV", d, value)


@_specified("IntegerMultiplyAddConstant")
def imad_constant(d: R, a: R, factor: Constant, c: R) -> Instruction:
    return instruction("IMAD", d, a, factor, c)


@_specified("IntegerMultiplyAddImmediate")
def imad(d: R, a: R, factor: int, c: R = RZ) -> Instruction:
    return instruction("IMAD", d, a, factor, c)


@_specified("IntegerMultiplyAddWideConstant")
def imad_wide(d: R, a: R, b: R, pointer: Constant) -> Instruction:
    """Unsigned, because admission allows word indices up to 2^32 - 1."""
    return instruction("IMAD.WIDE.U32", d, a, b, pointer)


@_specified("IntegerAddThreeImmediate")
def iadd(d: R, a: R, value: int) -> Instruction:
    return instruction("IADD3", d, a, value, RZ)


@_specified("IntegerAddThreeRegister")
def iadd_register(d: R, a: R, b: R) -> Instruction:
    return instruction("IADD3", d, a, b, RZ)


@_specified("ShiftRightImmediate")
def shr(d: R, a: R, amount: int) -> Instruction:
    """Logical: the causal masks read a sign bit as 0 or 1."""
    return instruction("SHF.R.U32.HI", d, RZ, amount, a)


@_specified("LogicThreeInputTruthTable")
def lop3(d: R, a: R, b: R, table: int) -> Instruction:
    return instruction("LOP3.LUT", d, a, b, RZ, table, ~PT)


@_specified("IntegerToFloat")
def i2f(d: R, a: R) -> Instruction:
    return instruction("I2FP.F32.S32", d, a)


@_specified("FloatAdd")
def fadd(d: R, a: R, b: R) -> Instruction:
    return instruction("FADD", d, a, b)


@_specified("FloatMultiply")
def fmul(d: R, a: R, b: R) -> Instruction:
    return instruction("FMUL", d, a, b)


@_specified("FloatFusedMultiplyAdd")
def ffma(d: R, a: R, b: R, c: R) -> Instruction:
    return instruction("FFMA", d, a, b, c)


@_specified("MultiFunctionUnitApproximation")
def mufu(d: R, a: R, operation: str) -> Instruction:
    return instruction(f"MUFU.{operation}", d, a)


@_specified("FloatMinimumOrMaximum")
def fmnmx(d: R, a: R, b: R, mode: Literal["min", "max"]) -> Instruction:
    return instruction("FMNMX", d, a, b, {"min": PT, "max": ~PT}[mode])


@_specified("FloatNegate")
def fneg(d: R, a: R) -> Instruction:
    return instruction("FADD", d, -a, -RZ)


@_specified("FloatPairToPackedHalfPair")
def pack_halves(d: R, high: R, low: R) -> Instruction:
    return instruction("F2FP.PACK_AB", d, high, low)


@_specified("FloatPairToPackedBFloat16Pair")
def pack_bfloat16(d: R, high: R, low: R) -> Instruction:
    return instruction("F2FP.BF16.PACK_AB", d, high, low)


@_specified("HalfToFloat")
def widen_half(d: R, a: R, half: Literal["low", "high"]) -> Instruction:
    selector = {"low": "H0_H0", "high": "H1_H1"}[half]
    return instruction("HADD2.F32", d, -RZ, replace(a, selector=selector))


@_specified("BFloat16ToFloat")
def widen_bfloat16(d: R, a: R, half: Literal["low", "high"]) -> Instruction:
    return instruction("PRMT", d, a, {"low": 0x1044, "high": 0x3244}[half], RZ)


@_specified("TensorCoreHalfMatrixMultiplyAccumulate16x8x16Float32")
def hmma(d: R, a: R, b: R, c: R) -> Instruction:
    return instruction("HMMA.16816.F32", d, a, b, c)


@_specified("TensorCoreBFloat16MatrixMultiplyAccumulate16x8x16Float32")
def hmma_bfloat16(d: R, a: R, b: R, c: R) -> Instruction:
    return instruction("HMMA.16816.F32.BF16", d, a, b, c)


@_specified("LoadGlobal")
def ldg(d: R, address: R, offset: int = 0) -> Instruction:
    return instruction("LDG.E", d, Address(address, offset))


@_specified("LoadGlobalWide")
def ldg128(d: R, address: R, offset: int = 0) -> Instruction:
    return instruction("LDG.E.128", d, Address(address, offset))


@_specified("WarpShuffle")
def shfl(d: R, a: R, lane: int, segment: int = 0x1F, mode: str = "BFLY") -> Instruction:
    return instruction(f"SHFL.{mode}", PT, d, a, lane, segment)


@_specified("LoadShared")
def lds(d: R, word: R, offset: int = 0) -> Instruction:
    """The register counts words and the offset bytes."""
    return instruction("LDS", d, Address(word, offset, 4))


@_specified("LoadSharedMatrix")
def ldsm(d: R, address: R, offset: int, count: int, transpose: bool = False) -> Instruction:
    """Unlike `lds` and `sts`, the register counts bytes."""
    opcode = f"LDSM.16.{'MT88' if transpose else 'M88'}" + ("" if count == 1 else f".{count}")
    return instruction(opcode, d, Address(address, offset))


@_specified("StoreShared")
def sts(word: R, value: R, offset: int = 0) -> Instruction:
    """The register counts words and the offset bytes."""
    return instruction("STS", Address(word, offset, 4), value)


@_specified("LoadGlobalToShared")
def copy_async(target: R, offset: int, source: R, source_offset: int) -> Instruction:
    addresses = Address(target, offset), WideAddress(source, source_offset)
    return instruction("LDGSTS.E.BYPASS.128", *addresses)


@_specified("CommitAsyncGroup")
def commit_copies() -> Instruction:
    """Counts on scoreboard 0, which is where `wait_for_copies` looks."""
    return instruction("LDGDEPBAR").sets(0)


@_specified("WaitAsyncGroups")
def wait_for_copies(groups_left: int) -> Instruction:
    return instruction("DEPBAR.LE", Named("SB0"), groups_left)


@_specified("BarrierSynchronize")
def barrier() -> Instruction:
    return instruction("BAR.SYNC.DEFER_BLOCKING", 0)


@_specified("StoreGlobal")
def stg(address: R, value: R, offset: int = 0) -> Instruction:
    return instruction("STG.E", Address(address, offset), value)


@_specified("StoreGlobalWide")
def stg128(address: R, value: R, offset: int = 0) -> Instruction:
    return instruction("STG.E.128", Address(address, offset), value)


@_specified("StoreGlobal64")
def stg64(address: R, value: R, offset: int = 0) -> Instruction:
    return instruction("STG.E.64", Address(address, offset), value)


@_specified("ReduceGlobalAddFloat32")
def red_add(address: R, value: R, offset: int = 0) -> Instruction:
    return instruction("RED.E.ADD.F32.FTZ.RN.STRONG.GPU", Address(address, offset), value)


@_specified("PredicateGreaterThanImmediate")
def greater_than(p: P, a: R, value: int, *, unsigned: bool = False) -> Instruction:
    return instruction("ISETP.GT.U32.AND" if unsigned else "ISETP.GT.AND", p, PT, a, value, PT)


@_specified("Branch")
def branch(target: Label | Relative) -> Instruction:
    return instruction("BRA", target)


@_specified("Exit")
def exit_thread() -> Instruction:
    return instruction("EXIT")


@_specified("Float64Binary")
def float64(operation: Literal["add", "subtract", "multiply"], d: R, a: R, b: R) -> Instruction:
    match operation:
        case "add":
            return instruction("DADD", d, a, b)
        case "subtract":
            return instruction("DADD", d, a, -b)
        case "multiply":
            return instruction("DMUL", d, a, b)
    raise EncodingError(f"unknown FP64 operation {operation!r}; use add, subtract or multiply")


def ldg64(d: R, address: R, offset: int = 0) -> Instruction:
    """Loads a register pair. The specification has no such load, and leaves it to the caller."""
    return instruction("LDG.E.64", d, Address(address, offset))
