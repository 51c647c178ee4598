"""The specification's shape of an SM86 instruction: its rule, its class and its registers."""

from enum import Enum
from typing import NamedTuple

from encoder.form import Unit
from encoder.instruction import Instruction
from encoder.operands import Constant


class Rule(Enum):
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


class Shape(NamedTuple):
    """`latency_class` is the specification's name, and describes SM121. The zero register, the
    guard and the control play no part.
    """

    rule: Rule
    latency_class: str
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    predicates_written: tuple[int, ...]


_RULES = {
    "LDS": Rule.SHARED,
    "STS": Rule.SHARED,
    "LDSM": Rule.SHARED_MATRIX,
    "LDGSTS": Rule.ASYNC_COPY,
    "RED": Rule.REDUCTION,
    "BRA": Rule.BRANCH,
}
_CLASSES = {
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
_EXCEPTIONS = {"MOV": "DualAlu", "FMNMX": "DualAlu", "ISETP": "DualAlu", "LDGDEPBAR": "NoResult"}


def rule_of(instruction: Instruction) -> Rule:
    if not any(isinstance(operand, Constant) for operand in instruction.operands):
        return _RULES.get(instruction.mnemonic, Rule.SAME)
    if instruction.mnemonic in ("MOV", "LDC", "ULDC"):
        return Rule.CONSTANT_MOVE
    wide = instruction.form.unit is Unit.WIDE
    return Rule.CONSTANT_MULTIPLY_ADD_WIDE if wide else Rule.CONSTANT_MULTIPLY_ADD


def shape_of(instruction: Instruction) -> Shape:
    def numbers(names: tuple[str, ...], file: str) -> tuple[int, ...]:
        return tuple(int(name[1:]) for name in names if name[0] == file)

    rule, writes = rule_of(instruction), instruction.writes
    usual = _EXCEPTIONS.get(instruction.mnemonic, _CLASSES[instruction.form.unit])
    latency_class = "Variable" if rule is Rule.CONSTANT_MOVE else usual
    return Shape(
        rule,
        latency_class,
        numbers(instruction.reads, "R"),
        numbers(writes, "R"),
        numbers(writes, "P"),
    )
