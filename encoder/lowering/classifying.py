"""Which of the specification's rules lowers an instruction."""

from enum import Enum

from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import Constant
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
