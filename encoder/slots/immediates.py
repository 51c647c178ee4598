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
    """An unsigned field. A 32-bit one also takes a negative value, as its two's complement.

    One that `is_high_word` stands for 64 bits, of which the lower 32 are zero.
    """

    accepts = (int, Decimal)
    pattern = "integer"

    def __init__(
        self,
        name: str,
        low: int,
        high: int,
        *,
        prints_signed: bool = False,
        is_high_word: bool = False,
    ) -> None:
        super().__init__(name)
        self.is_high_word = is_high_word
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


class NumberSlot(IntegerSlot):
    """Exactly the values of its field, which may be signed, scaled or split.

    With a `default`, the text leaves that value out.
    """

    def __init__(
        self, name: str, field: Field, *, separator: str = ", ", default: int | None = None
    ) -> None:
        super().__init__(name, 0, 0)
        self.field, self.fields = field, (field,)
        self.separator = separator
        self.optional, self.default = default is not None, default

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
        self._spellings = {name.upper(): name for name in choices}

    def encode(self, operand: Named | Label, modifiers: Modifiers) -> int:
        name = self.show(operand)
        if name not in self.choices:
            raise EncodingError(
                f"{self.pattern} {operand.name} is not one of {', '.join(self.choices)}"
            )
        return sum(field.put(self.choices[name]) for field in self.fields)

    def show(self, operand: Named | Label) -> str:
        return self._spellings.get(operand.name.upper(), operand.name)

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
    """A place in the program, as its distance in bytes from the end of the instruction."""

    accepts = (Relative, Label, int, Decimal)
    pattern = "label"

    def __init__(self, field: Field, *, separator: str = ", ") -> None:
        super().__init__("target")
        self.field, self.fields = field, (field,)
        self.separator = separator

    def encode(self, operand: Relative | Label, modifiers: Modifiers) -> int:
        if not isinstance(operand, Relative):
            raise EncodingError(f"branch target {operand} is not defined")
        if operand.offset % 16:
            raise EncodingError("branch target is not a multiple of 0x10, so inside an instruction")
        return self.field.put(operand.offset)

    def decode(self, word: int) -> Relative:
        return Relative(self.field.get(word))
