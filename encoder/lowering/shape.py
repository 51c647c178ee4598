"""The specification's shape of an SM86 instruction: its rule, its class and its registers."""

from enum import Enum
from typing import NamedTuple

from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import Constant
from encoder.registers import PhysicalRegister, RegisterFile
from encoder.traits import Space, Transfer


class LoweringRule(Enum):
    """The specification's nine ways to rewrite an instruction."""

    SAME = "Same"
    CONSTANT_MOVE = "ConstantMove"
    CONSTANT_MULTIPLY_ADD = "ConstantMultiplyAdd"
    """Also serves a constant operand on the forms that the specification does not have."""
    CONSTANT_MULTIPLY_ADD_WIDE = "ConstantMultiplyAddWide"
    SHARED = "Shared"
    SHARED_MATRIX = "SharedMatrix"
    ASYNC_COPY = "AsyncCopy"
    REDUCTION = "Reduction"
    BRANCH = "Branch"


class InstructionShape(NamedTuple):
    """What the specification's lowering knows of an instruction.

    `latency_class` is the specification's name, and describes SM121. The zero register, the guard
    and the control play no part.
    """

    rule: LoweringRule
    latency_class: str
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    predicates_written: tuple[int, ...]


_CLASSES_BY_UNIT = {
    Unit.ALU: "Alu",
    Unit.PAIR: "Alu",
    Unit.FMA: "Fma",
    Unit.HALF: "HalfToFloat",
    Unit.WIDE: "Wide",
    Unit.FP64: "Float64",
    Unit.TENSOR: "Tensor",
    Unit.SHARED: "Memory",
    Unit.GLOBAL: "Memory",
    Unit.CONTROL: "NoResult",
    **dict.fromkeys((Unit.MUFU, Unit.SPECIAL, Unit.CONSTANT, Unit.UNIFORM), "Variable"),
}
# The specification names these four apart from the rest of their unit.
_CLASSES_BY_MNEMONIC = {
    "MOV": "DualAlu",
    "FMNMX": "DualAlu",
    "ISETP": "DualAlu",
    "LDGDEPBAR": "NoResult",
}


def rule_of(instruction: Instruction) -> LoweringRule:
    """The rule that lowers a portable instruction."""
    traits = instruction.traits
    if any(isinstance(operand, Constant) for operand in instruction.operands):
        if traits.moves or traits.loads:
            return LoweringRule.CONSTANT_MOVE
        if instruction.form.unit is Unit.WIDE:
            return LoweringRule.CONSTANT_MULTIPLY_ADD_WIDE
        return LoweringRule.CONSTANT_MULTIPLY_ADD
    if traits.space is Space.SHARED:
        return LoweringRule.SHARED_MATRIX if traits.loads_matrices else LoweringRule.SHARED
    if traits.copies_async:
        return LoweringRule.ASYNC_COPY
    if traits.atomic:
        return LoweringRule.REDUCTION
    return LoweringRule.BRANCH if traits.transfer is Transfer.BRANCH else LoweringRule.SAME


def shape_of(instruction: Instruction) -> InstructionShape:
    def numbers(registers: tuple[PhysicalRegister, ...], file: RegisterFile) -> tuple[int, ...]:
        return tuple(each.index for each in registers if each.file is file)

    rule, written = rule_of(instruction), instruction.registers_written
    usual = _CLASSES_BY_MNEMONIC.get(instruction.mnemonic, _CLASSES_BY_UNIT[instruction.form.unit])
    latency_class = "Variable" if rule is LoweringRule.CONSTANT_MOVE else usual
    return InstructionShape(
        rule,
        latency_class,
        numbers(instruction.registers_read, RegisterFile.GENERAL),
        numbers(written, RegisterFile.GENERAL),
        numbers(written, RegisterFile.PREDICATE),
    )
