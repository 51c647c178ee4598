"""Slots for what the word itself holds: numbers, names and branch targets."""

from collections.abc import Mapping
from decimal import Decimal

from encoder import floats
from encoder.bits import Field, bits
from encoder.errors import EncodingError
from encoder.operands import (
    PT,
    FloatBits,
    Label,
    Named,
    P,
    Relative,
    Scoreboards,
)
from encoder.registers import PhysicalRegister
from encoder.slots.base import Modifiers, Slot


class IntegerSlot(Slot[int | Decimal]):
    """An unsigned field. A 32-bit one also takes a negative value, as its two's complement."""

    accepts = (int, Decimal)
    pattern = "integer"

    def __init__(self, name: str, low: int, high: int, *, prints_signed: bool = False) -> None:
        super().__init__(name)
        self.field = Field("immediate" if high - low == 31 else name, low, high)
        self.fields = (self.field,)
        self.lowest = -(1 << 31) if self.field.width == 32 else 0
        self.prints_signed = prints_signed

    def _whole(self, operand: int | Decimal) -> int:
        if isinstance(operand, Decimal) and operand.as_tuple().exponent != 0:
            raise EncodingError(f"{self.field.name} {operand} is not an integer")
        return int(operand)

    def encode(self, operand: int | Decimal, modifiers: Modifiers) -> int:
        value = self._whole(operand)
        if not self.lowest <= value <= self.field.highest:
            raise EncodingError(
                f"{self.field.name} {value:#x} is outside {self.lowest:#x}..{self.field.highest:#x}"
            )
        return (value & self.field.highest) << self.field.low

    def decode(self, word: int) -> int:
        return self.field.get(word)

    def show(self, operand: int | Decimal) -> str:
        value = int(operand)
        return f"{value - (1 << 32) if self.prints_signed and value >> 31 == 1 else value:#x}"


class PositiveSlot(IntegerSlot):
    """A field in which zero means another form, which lacks the operand."""

    def __init__(self, name: str, low: int, high: int) -> None:
        super().__init__(name, low, high)
        self.lowest = 1


class PredicateMaskSlot(IntegerSlot):
    """The mask of P2R and R2P, whose low bits say which predicates they touch."""

    def __init__(self, name: str, *, written: bool, file: type[P] = P) -> None:
        super().__init__(name, 32, 39)
        self.written = written
        self.file = file
        self.optional, self.default = written, 0xFF  # nvdisasm leaves out R2P's full mask.

    def registers(
        self, operand: int | Decimal, modifiers: Modifiers
    ) -> tuple[PhysicalRegister, ...]:
        masked = (self.file(at) for at in range(PT.index) if int(operand) >> at & 1)
        return tuple(register for each in masked if (register := each.register))


class SplitTableSlot(IntegerSlot):
    """PLOP3's first truth table, whose low three bits lie apart from the rest."""

    _LOW, _HIGH = Field("table", 64, 66), Field("table", 72, 76, scale=8)

    def __init__(self, name: str) -> None:
        super().__init__(name, 0, 7)
        self.fields = (self._LOW, self._HIGH)

    def encode(self, operand: int | Decimal, modifiers: Modifiers) -> int:
        table = super().encode(operand, modifiers)
        return self._LOW.put(table & 7) | self._HIGH.put(table & ~7)

    def decode(self, word: int) -> int:
        return self._LOW.get(word) + self._HIGH.get(word)


class DistanceSlot(IntegerSlot):
    """What a branch adds to its register or to its origin, in bytes."""

    def __init__(self, name: str, *, signed: bool = True, separator: str = " ") -> None:
        super().__init__(name, 34, 81)
        self.separator = separator
        self.field = Field("branch distance", 34, 81 if signed else 80, signed=signed, scale=4)
        self.fields = (self.field,)

    def encode(self, operand: int | Decimal, modifiers: Modifiers) -> int:
        return self.field.put(self._whole(operand))


class FloatSlot(Slot[FloatBits | Decimal | float]):
    """A float of `width` bits, or as many of its top bits as the field has room for."""

    accepts = (FloatBits, Decimal, float, int)
    pattern = "float"

    def __init__(self, name: str, width: int, low: int = 32, high: int = 63) -> None:
        super().__init__(name)
        self.width = width
        self.fields = (Field("immediate", low, high),)
        self.dropped = width - self.fields[0].width

    def _pattern(self, operand: FloatBits | Decimal | float) -> FloatBits:
        if isinstance(operand, int):
            one = floats.to_bits(1.0, self.width)
            raise EncodingError(
                f"{operand:#x} could be a number or a bit pattern; write {operand}.0, "
                f"or bits in the style of {one}"
            )
        return operand if isinstance(operand, FloatBits) else floats.to_bits(operand, self.width)

    def encode(self, operand: FloatBits | Decimal | float, modifiers: Modifiers) -> int:
        pattern = self._pattern(operand)
        if pattern.width != self.width:
            raise EncodingError(f"{pattern} is a binary{pattern.width}, not a binary{self.width}")
        top, rest = divmod(pattern.value, 1 << self.dropped)
        if rest:
            fits = floats.show_float(FloatBits(pattern.value - rest, self.width))
            raise EncodingError(
                f"immediate {operand} needs more than the top {self.fields[0].width} bits of a "
                f"binary{self.width}; {fits} fits"
            )
        return self.fields[0].put(top)

    def decode(self, word: int) -> FloatBits:
        return FloatBits(self.fields[0].get(word) << self.dropped, self.width)

    def show(self, operand: FloatBits | Decimal | float) -> str:
        return floats.show_float(self._pattern(operand))


class NamedSlot(Slot[Named | Label]):
    """One of some names, such as `SR_TID.X`. With no field, its one choice takes no bits.

    It accepts a Label too, because that is what a name such as `B0` parses as.
    """

    accepts = (Named, Label)

    def __init__(self, name: str, field: Field | None, choices: Mapping[str, int]) -> None:
        super().__init__(name)
        self.pattern = field.name if field else next(iter(choices))
        self.fields = (field,) if field else ()
        self.choices = choices
        self._names = {value: name for name, value in choices.items()}

    def encode(self, operand: Named | Label, modifiers: Modifiers) -> int:
        name = operand.name.upper()
        if name not in self.choices:
            raise EncodingError(
                f"{self.pattern} {operand.name} is not one of {', '.join(self.choices)}"
            )
        return sum(field.put(self.choices[name]) for field in self.fields)

    def show(self, operand: Named | Label) -> str:
        return operand.name.upper()

    def decode(self, word: int) -> Named:
        value = sum(field.get(word) for field in self.fields)
        return Named(self._names.get(value, f"{value:#x}"))


class ScoreboardsSlot(Slot[Scoreboards]):
    """A set of scoreboards, with a bit for each."""

    accepts = (Scoreboards,)
    pattern = "{scoreboards}"
    optional, default = True, Scoreboards()
    fields = (Field("scoreboard list", 32, 37),)

    def encode(self, operand: Scoreboards, modifiers: Modifiers) -> int:
        return self.fields[0].put(bits(*operand.numbers))

    def decode(self, word: int) -> Scoreboards:
        listed = self.fields[0].get(word)
        return Scoreboards(tuple(at for at in reversed(range(6)) if listed >> at & 1))


class TargetSlot(Slot[Relative | Label]):
    """A branch distance in 4-byte units. From SM90 on, its low 8 bits lie apart from the rest."""

    accepts = (Relative, Label, int, Decimal)
    pattern = "label"
    _LOW = Field("branch distance", 16, 23, scale=4)

    def __init__(
        self, name: str, *, split: bool = False, last: int = 81, separator: str = ", "
    ) -> None:
        super().__init__(name)
        self.separator = separator
        self.high = Field("branch distance", 34, last, signed=True, scale=1024 if split else 4)
        self.split = split
        self.fields = (self._LOW, self.high) if split else (self.high,)

    def encode(self, operand: Relative | Label, modifiers: Modifiers) -> int:
        if not isinstance(operand, Relative):
            raise EncodingError(f"branch target {operand} is not defined")
        if operand.offset % 16:
            raise EncodingError("branch target is not a multiple of 0x10, so inside an instruction")
        low = operand.offset % self.high.scale
        return self.high.put(operand.offset - low) | (self._LOW.put(low) if self.split else 0)

    def decode(self, word: int) -> Relative:
        return Relative(self.high.get(word) + (self._LOW.get(word) if self.split else 0))
