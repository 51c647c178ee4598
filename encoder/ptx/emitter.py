"""One instruction on its way to PTX: its operands by slot name, and the statements so far."""

from collections.abc import Iterable
from typing import Any

from encoder.operands import PT, ZERO, Constant, FloatBits, P, Register
from encoder.ptx.scope import Scope


def vector(parts: Iterable[str]) -> str:
    return "{" + ", ".join(parts) + "}"


class Emitter:
    """Writes the PTX statements of one instruction.

    `compute` fills a fresh temporary in every thread; only `act` and `write` obey the guard. A
    destination may also be a source, so a translation computes everything before it writes.
    """

    def __init__(self, scope: Scope, index: int) -> None:
        self.scope = scope
        self.index = index
        self.instruction = scope.program[index]
        self.operands: dict[str, Any] = {
            slot.name: operand for slot, operand in self.instruction.filled()
        }
        self.statements: list[str] = []
        guard = self.instruction.guard
        variable = f"%{guard.name}"
        if guard.register in self.instruction.registers_written:
            variable = self.compute("pred", "mov.pred", variable)
        self._guard = "" if guard == PT else f"@!{variable} " if guard.negated else f"@{variable} "

    def has(self, suffix: str) -> bool:
        return self.instruction.has(suffix)

    def modifier(self, name: str) -> str:
        return self.instruction.modifier(name)

    # Statements

    def emit(self, opcode: str, *operands: str | int) -> None:
        self.statements.append(f"{opcode} {', '.join(map(str, operands))}".rstrip() + ";")

    def compute(self, kind: str, opcode: str, *sources: str | int) -> str:
        result = self.scope.temporary(kind)
        self.emit(opcode, result, *sources)
        return result

    def act(self, opcode: str, *operands: str | int) -> None:
        self.emit(self._guard + opcode, *operands)

    # Sources

    def register(self, register: Register, word: int = 0) -> str:
        return "%RZ" if register.index == ZERO else f"%{(register + word).name}"

    def register_pair(self, register: Register) -> str:
        return self.joined(self.register(register), self.register(register, 1))

    def joined(self, low: str, high: str) -> str:
        return self.compute("b64", "mov.b64", vector([low, high]))

    def split(self, wide: str) -> tuple[str, str]:
        low, high = self.scope.temporary("b32"), self.scope.temporary("b32")
        self.emit("mov.b64", vector([low, high]), wide)
        return low, high

    def read(self, name: str, word: int = 0) -> str:
        """One 32-bit word of a source, before any sign that the operand carries."""
        operand = self.operands[name]
        if isinstance(operand, Register):
            return self.register(operand, word)
        if isinstance(operand, Constant):
            return self.scope.constants.word(operand.bank, operand.offset + 4 * word)
        bits = operand.value if isinstance(operand, FloatBits) else operand
        return f"{bits >> 32 * word & 0xFFFFFFFF:#x}"

    def read_vector(self, name: str, span: int) -> str:
        return vector(self.read(name, word) for word in range(span))

    def read_pair(self, name: str) -> str:
        operand = self.operands[name]
        whole = self.scope.constants.pair(operand) if isinstance(operand, Constant) else None
        return whole or self.joined(self.read(name), self.read(name, 1))

    def read_predicate(self, name: str) -> str:
        predicate: P = self.operands[name]
        variable = f"%{predicate.name}"
        return self.compute("pred", "not.pred", variable) if predicate.negated else variable

    def sign(self, name: str) -> str:
        return getattr(self.operands[name], "sign", "")

    def absolute(self, name: str) -> bool:
        return getattr(self.operands[name], "absolute", False)

    # Results

    def keeps(self, name: str) -> bool:
        """Whether the form has this destination, and it is not one that discards."""
        operand = self.operands.get(name, PT)
        return bool(operand != PT if isinstance(operand, P) else operand.index != ZERO)

    def target(self, name: str, word: int = 0) -> str:
        operand = self.operands[name]
        if isinstance(operand, P):
            return f"%{operand.name}" if self.keeps(name) else self.scope.temporary("pred")
        return self.register(operand, word) if self.keeps(name) else self.scope.temporary("b32")

    def target_vector(self, name: str, span: int) -> str:
        return vector(self.target(name, word) for word in range(span))

    def write(self, name: str, opcode: str, *sources: str | int) -> None:
        if self.keeps(name):
            self.act(opcode, self.target(name), *sources)

    def write_pair(self, name: str, wide: str) -> None:
        self.act("mov.b64", self.target_vector(name, 2), wide)
