"""Slots for registers and predicates."""

from encoder.bits import Field, SplitField
from encoder.errors import EncodingError
from encoder.operands import (
    PT,
    UP,
    UR,
    ZERO,
    P,
    R,
    Register,
)
from encoder.registers import PhysicalRegister
from encoder.slots.base import NO_SELECTORS, NO_SIGNS, Modifiers, Selectors, Signs, Slot, Span


class RegisterField(Field):
    """A register number. All ones is the zero register.

    A run of registers starts at a multiple of its length, rounded up to a power of two. But no run
    needs more than `widest_alignment`, if there is one.
    """

    __slots__ = ("_widest_alignment",)

    def __init__(self, name: str, low: int, high: int, widest_alignment: int | None = None) -> None:
        super().__init__(name, low, high)
        self._widest_alignment = widest_alignment or 1 << self.width

    def starts(self, span: int) -> range:
        """Where a run of so many registers may start."""
        span = max(span, 1)
        alignment = min(1 << (span - 1).bit_length(), self._widest_alignment)
        return range(0, self.highest - span + 1, alignment)

    def put_register(self, register: Register, span: int = 1) -> int:
        index, file = register.index, register.FILE
        if index == ZERO:
            return self.mask
        starts = self.starts(span)
        if not 0 <= index < starts.stop:
            last = f"{file}{starts[-1]}"
            raise EncodingError(f"{self.name} {register.name} is outside {file}0..{last}")
        if index % starts.step:
            raise EncodingError(
                f"{self.name} {register.name} spans {span} registers, so it must be aligned to a "
                f"multiple of {starts.step}, as {file}{index - index % starts.step} is"
            )
        return index << self.low

    def get_index(self, word: int) -> int:
        index = self.get(word)
        return ZERO if index == self.highest else index


class RegisterSlot(Slot[Register]):
    """A register, or the first of `span` aligned ones, whose number starts at bit `at`."""

    def __init__(
        self,
        name: str,
        at: int,
        *,
        file: type[Register] = R,
        width: int = 8,
        span: Span = 1,
        written: bool = False,
        optional: bool = False,
        signs: Signs = NO_SIGNS,
        reuse: int = 0,
        selectors: Selectors = NO_SELECTORS,
        widest_alignment: int | None = None,
    ) -> None:
        super().__init__(name)
        self.file = file
        self.accepts = (file,)
        self.pattern = f"{file.FILE}{name}"
        self.written = written
        self.optional = optional
        self.default = file(ZERO)
        self.signs = signs
        self.reuse = reuse
        self._span = span
        self.field = RegisterField("register", at, at + width - 1, widest_alignment)
        self.selectors = selectors
        self.fields = (self.field, *signs.fields, *selectors.fields)

    def encode(self, operand: Register, modifiers: Modifiers) -> int:
        if self._span == 1 and 0 <= operand.index < self.field.highest:  # The usual case, inlined.
            word = operand.index << self.field.low
        else:
            word = self.field.put_register(operand, self.span(modifiers))
        if operand.sign or operand.absolute:
            word |= self.signs.encode(operand)
        if operand.selector or self.selectors is not NO_SELECTORS:
            word |= self.selectors.encode(operand)
        return word

    def decode(self, word: int) -> Register:
        marks = *self.signs.decode(word), self.selectors.decode(word)
        return self.file(self.field.get_index(word), *marks)

    def registers(self, operand: Register, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        return operand.registers(self.span(modifiers))

    def in_uniform_file(self, width: int) -> "RegisterSlot":
        return RegisterSlot(
            self.name, self.field.low, file=UR, width=width, span=self._span, written=self.written,
            optional=self.optional, signs=self.signs, selectors=self.selectors,
        )  # fmt: skip


class SplitUniformSlot(RegisterSlot):
    """A uniform register whose number lies in two runs of bits that the other operands leave."""

    def __init__(self, name: str, first: tuple[int, int], rest: tuple[int, int]) -> None:
        self._split = SplitField("register", first, rest)
        super().__init__(name, 0, file=UR, width=self._split.width)
        self.fields = (self._split,)

    def encode(self, operand: Register, modifiers: Modifiers) -> int:
        return self._split.put(super().encode(operand, modifiers))

    def decode(self, word: int) -> Register:
        return super().decode(self._split.get(word))


class MaskedSlot(RegisterSlot):
    """As many registers as the operand `mask` has of these `bits`."""

    depends_on = "mask"

    def __init__(self, name: str, at: int, bits: int, *, written: bool = False) -> None:
        super().__init__(name, at, written=written)
        self._bits = bits

    def given(self, other: int) -> RegisterSlot:
        span = (int(other) & self._bits).bit_count()
        return RegisterSlot(self.name, self.field.low, span=span, written=self.written)


class LiteralSlot(Slot[Register | P]):
    """An operand that the text shows, though it has no bits of its own. `why` says so in errors."""

    fields = ()

    def __init__(self, name: str, value: Register | P, why: str = "") -> None:
        super().__init__(name)
        self.value = value
        self.accepts = (type(value),)
        self.pattern = str(value)
        self._why = why

    def encode(self, operand: Register | P, modifiers: Modifiers) -> int:
        if operand != self.value:
            raise EncodingError(f"{operand} stands where only {self.value} is supported{self._why}")
        return 0

    def decode(self, word: int) -> Register | P:
        return self.value


class RepeatedSlot(RegisterSlot):
    """A register that the text names a second time, though the word holds it once."""

    def __init__(self, name: str, first: RegisterSlot) -> None:
        super().__init__(name, first.field.low)
        self.fields = ()
        self.depends_on = first.name

    def given(self, other: Register) -> LiteralSlot:
        why = f", since the {self.depends_on} and the {self.name} are in one register"
        return LiteralSlot(self.name, other, why)


class PredicateSlot(Slot[P]):
    """A predicate. A source has a negation bit too, and an `optional` one is left out when PT."""

    def __init__(
        self,
        name: str,
        at: int,
        *,
        written: bool = False,
        optional: bool = False,
        file: type[P] = P,
        also_read: bool = False,
        takes_true: bool = True,
    ) -> None:
        super().__init__(name)
        self.also_read = also_read
        self.takes_true = takes_true
        self.file = file
        self.accepts = (file,)
        self.pattern = f"{file.FILE}{name}"
        self.default = file(PT.index)
        self.written = written
        self.optional = optional
        self.field = Field("predicate", at, at + (2 if written else 3))
        self.fields = (self.field,)

    def encode(self, operand: P, modifiers: Modifiers) -> int:
        if not 0 <= operand.index <= 7:
            raise EncodingError(f"predicate {operand.name} is outside P0..P6 and PT")
        if operand.index == PT.index and not self.takes_true:
            raise EncodingError(f"{operand} stands where one of P0..P6 is needed")
        if operand.negated and self.written:
            raise EncodingError(f"{operand} is written, so it cannot be negated")
        return (operand.index | operand.negated << 3) << self.field.low

    def decode(self, word: int) -> P:
        value = self.field.get(word)
        return self.file(value & 7, value > 7)

    def registers(self, operand: P, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        return (register,) if (register := operand.register) else ()

    def in_uniform_file(self) -> "PredicateSlot":
        at = self.field.low
        return PredicateSlot(self.name, at, written=self.written, optional=self.optional, file=UP)


class InvertedPredicateSlot(PredicateSlot):
    """An optional source whose number is stored inverted, so that zero bits mean PT."""

    def __init__(self, name: str, at: int, file: type[P] = P) -> None:
        super().__init__(name, at, optional=True, file=file)
        self._inversion = self.field.put(PT.index)

    def encode(self, operand: P, modifiers: Modifiers) -> int:
        return super().encode(operand, modifiers) ^ self._inversion

    def decode(self, word: int) -> P:
        return super().decode(word ^ self._inversion)
