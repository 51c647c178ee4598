"""How operands reach compiled code.

Registers of every file are rows of a warp, and immediates and constants are rows of a pool. So one
handler serves all the instructions that differ only in where their operands lie.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from conformance.emulator.state import RegisterRow
from encoder.control import SAFE
from encoder.instruction import Instruction
from encoder.operands import (
    PT,
    RZ,
    UR,
    ZERO,
    Address,
    CachePolicy,
    Constant,
    FloatBits,
    MatrixDescriptors,
    Named,
    P,
    R,
    Register,
    Relative,
    WideAddress,
)
from encoder.registers import PhysicalRegister, RegisterFile, physical
from encoder.slots import AnySlot, IntegerSlot

BARRIER_COUNT, BARRIER_VERDICT = 16, 17
"""The hidden rows in which BAR.RED leaves its results for B2R."""
RETURN_ADDRESS = {"Rpc.LO": 18, "Rpc.HI": 19}
"""The rows of what RPCMOV moves."""
FIRST_ROWS = {
    RegisterFile.PREDICATE: 0,
    RegisterFile.UNIFORM_PREDICATE: 8,
    RegisterFile.UNIFORM: 20,
    RegisterFile.GENERAL: 84,
}
_LOW_UNIFORMS, _FIRST_HIGH_UNIFORM = 64, 84 + 256
"""Blackwell's further uniform registers come last, where they take no room unless they are used."""
TRUE_ROWS = (7, 15)
POOL_BIAS = 2**40
"""Taken from the offset of a row in the pool, to tell it from a warp's own."""

_COMPILED_IN = ("table", "u_table", "v_table", "mask", "count")
_NUMBERS = ("barrier", "threads", "distance", "code")


class Pooled(NamedTuple):
    """`words` rows that hold the words of a number, or those of a constant bank from an offset."""

    value: int
    words: int
    bank: int | None = None


Field = int | Pooled


def row_of(register: Register | P | PhysicalRegister) -> int:
    if register.file is RegisterFile.UNIFORM and register.index >= _LOW_UNIFORMS:
        return _FIRST_HIGH_UNIFORM + register.index - _LOW_UNIFORMS
    return FIRST_ROWS[register.file] + register.index


def name_of(row: int) -> str:
    if row in (BARRIER_COUNT, BARRIER_VERDICT):
        return f"a barrier's {'count' if row == BARRIER_COUNT else 'verdict'}"
    if row in RETURN_ADDRESS.values():
        return "Rpc"
    if row >= _FIRST_HIGH_UNIFORM:
        return UR(row - _FIRST_HIGH_UNIFORM + _LOW_UNIFORMS).name
    file = [file for file, first in FIRST_ROWS.items() if first <= row][-1]
    return physical(file, row - FIRST_ROWS[file]).name


def _register(register: Register | P, span: int = 1) -> Field:
    return Pooled(0, span) if register.index == ZERO else row_of(register) * RegisterRow.SIZE


def bound(instruction: Instruction, slot: AnySlot, operand: Any) -> tuple[Any, tuple[Field, ...]]:
    """A stand-in with all that a handler is compiled for, and the fields that hold the rest."""
    span = slot.span(instruction.modifiers)
    match operand:
        case Register():
            is_dropped = slot.written and operand.index == ZERO
            file = type(operand) if slot.written else R
            shape = file(
                ZERO if is_dropped else 0, operand.sign, operand.absolute, operand.selector
            )
            return shape, (_register(operand, span),)
        case P():
            predicates = type(operand) if slot.written else P
            index = PT.index if operand.index == PT.index else 0
            return predicates(index, operand.negated), (_register(operand),)
        case Constant(bank, offset, base=base) if base != RZ or offset % 4:
            offset = operand.position if base == RZ else offset
            return Constant(0, 0, base=R(0)), (_register(base), offset, bank)
        case Constant(bank):
            shape = R(0, operand.sign, operand.absolute, operand.selector)
            return shape, (Pooled(operand.position, span, bank),)
        case Address(base, offset, scale, uniform, is_narrow):
            address = Address(R(0), 0, scale, uniform and UR(0), is_narrow)
            return address, (_register(base, span), offset, _register(uniform or RZ, span))
        case WideAddress(base, offset):
            others = [*slot.registers(replace(operand, base=RZ), instruction.modifiers)]
            descriptor = UR(others[-1].index - 1) if others else RZ
            return WideAddress(R(0)), (_register(base, 2), offset, _register(descriptor, 2))
        case MatrixDescriptors(base, options):
            return MatrixDescriptors(UR(0), options), (_register(base, span),)
        case CachePolicy():
            return CachePolicy(UR(0)), ()
        case FloatBits(value, width):
            return FloatBits(0, width), (Pooled(value, 2),)
        case Relative(offset):
            return Relative(0), (offset,)
        case Named(name) if slot.name == "barrier":
            return Named("B"), (int(name[1:]),)
        case int() if slot.name in _NUMBERS:
            return 0, (operand,)
        case int() if slot.name not in _COMPILED_IN:
            is_high_word = isinstance(slot, IntegerSlot) and slot.is_high_word
            return R(0), (Pooled(operand << 32 if is_high_word else operand, 2),)
    return operand, ()


@dataclass
class Binding:
    """`shape` is the instruction with stand-ins, and `starts` where each slot's fields begin."""

    shape: Instruction
    fields: tuple[Field, ...]
    starts: dict[str, int]

    @cached_property
    def key(self) -> str:
        """The same for any two instructions that can share a handler."""
        shape = self.shape
        operands = (
            f"{slot.name}*{slot.span(shape.modifiers)}={operand}"
            for slot, operand in shape.filled()
        )
        choices = shape.form.choices(shape.modifiers)
        boards = shape.control.write, shape.control.read
        return f"{shape.opcode} {' '.join(operands)} {[*choices.items()]} {boards}"


def bind(instruction: Instruction) -> Binding:
    shapes, starts = [], {}
    fields: tuple[Field, ...] = ()
    for slot, operand in instruction.filled():
        shape, own = bound(instruction, slot, operand)
        shapes.append(shape)
        starts[slot.name] = len(fields)
        fields += own
    traits, (read, write) = (
        instruction.traits,
        (instruction.control.read, instruction.control.write),
    )
    control = SAFE._replace(
        write=write if traits.commits_copies else None,
        read=read if traits.commits_bulk_stores else None,
    )
    return Binding(
        instruction._replace(operands=(*shapes,), guard=PT, control=control), fields, starts
    )
