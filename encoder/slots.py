"""Slots: the places in a form where an operand goes.

A slot is declared once and then encodes, decodes and prints its operand, and says which
registers the operand touches.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, ClassVar, Generic, TypeVar

from encoder import floats
from encoder.bits import Field
from encoder.errors import EncodingError
from encoder.operands import (
    PT,
    RZ,
    UR,
    ZERO,
    Address,
    Constant,
    FloatBits,
    Label,
    Named,
    P,
    R,
    Register,
    Relative,
    WideAddress,
)

T = TypeVar("T")
Modifiers = tuple[str, ...]
Span = int | Mapping[str, int]
"""How many registers an operand covers: a count, or a count per modifier (1 with none of them)."""


class Slot(ABC, Generic[T]):
    accepts: tuple[type, ...]
    fields: tuple[Field, ...]
    pattern: str
    """What the slot takes, for error messages."""
    written = False
    optional = False
    reuse = 0
    """The reuse flag that belongs to this operand, if it has one."""
    _span: Span = 1

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def encode(self, operand: T, modifiers: Modifiers) -> int: ...

    @abstractmethod
    def decode(self, word: int) -> T: ...

    def show(self, operand: T) -> str:
        return str(operand)

    def registers(self, operand: T, modifiers: Modifiers) -> tuple[str, ...]:
        return ()

    def span(self, modifiers: Modifiers) -> int:
        if isinstance(self._span, int):
            return self._span
        for name in modifiers:
            if name in self._span:
                return self._span[name]
        return 1


AnySlot = Slot[Any]


class RegisterField(Field):
    """A register number. All ones is the zero register."""

    def put_register(self, register: Register, span: int = 1) -> int:
        index = register.index
        if index == ZERO:
            return self.mask
        if not 0 <= index <= self.highest - span:
            first, last = f"{register.FILE}0", f"{register.FILE}{(self.highest // span - 1) * span}"
            raise EncodingError(f"{self.name} {register.name} is outside {first}..{last}")
        if index % span:
            raise EncodingError(
                f"{self.name} {register.name} spans {span} registers, so it must be aligned to a "
                f"multiple of {span}, as {register.FILE}{index - index % span} is"
            )
        return index << self.low

    def get_index(self, word: int) -> int:
        index = self.get(word)
        return ZERO if index == self.highest else index


class Signs:
    """The negation and absolute-value bits of a source. Carry chains spell negation `~`."""

    def __init__(self, negate: int | None = None, absolute: int | None = None, spelled: str = "-"):
        self.negate = 0 if negate is None else 1 << negate
        self.absolute = 0 if absolute is None else 1 << absolute
        self.spelled = spelled
        self.fields = tuple(Field("sign", at, at) for at in (negate, absolute) if at is not None)

    def encode(self, operand: Register | Constant) -> int:
        if operand.sign and not (self.negate and operand.sign == self.spelled):
            raise EncodingError(f"{operand} cannot take the sign {operand.sign} here")
        if operand.absolute and not self.absolute:
            raise EncodingError(f"{operand} cannot take an absolute value here")
        return (self.negate if operand.sign else 0) | (self.absolute if operand.absolute else 0)

    def decode(self, word: int) -> tuple[str, bool]:
        return self.spelled if word & self.negate else "", bool(word & self.absolute)


NO_SIGNS = Signs()


class RegisterSlot(Slot[Register]):
    HALVES: ClassVar = {"H0_H0": 2, "H1_H1": 3}

    def __init__(
        self,
        name: str,
        at: int,
        *,
        file: type[Register] = R,
        width: int = 8,
        span: Span = 1,
        written: bool = False,
        signs: Signs = NO_SIGNS,
        reuse: int = 0,
        half_at: int | None = None,
    ) -> None:
        super().__init__(name)
        self.file = file
        self.accepts = (file,)
        self.pattern = f"{file.FILE}{name}"
        self.written = written
        self.signs = signs
        self.reuse = reuse
        self._span = span
        self.field = RegisterField("register", at, at + width - 1)
        self.half = None if half_at is None else Field("half selector", half_at, half_at + 1)
        self.fields = (self.field, *signs.fields, *([self.half] if self.half else []))

    def encode(self, operand: Register, modifiers: Modifiers) -> int:
        span = self._span if isinstance(self._span, int) else self.span(modifiers)
        word = self.field.put_register(operand, span)
        if operand.sign or operand.absolute:
            word |= self.signs.encode(operand)
        if self.half:
            if operand.half not in self.HALVES:
                raise EncodingError(f"{operand} needs one of the selectors .H0_H0 and .H1_H1")
            word |= self.half.put(self.HALVES[operand.half])
        elif operand.half:
            raise EncodingError(f"{operand} cannot take a half selector here")
        return word

    def decode(self, word: int) -> Register:
        half = ""
        if self.half:
            half = next((name for name, at in self.HALVES.items() if at == self.half.get(word)), "")
        return self.file(self.field.get_index(word), *self.signs.decode(word), half)

    def registers(self, operand: Register, modifiers: Modifiers) -> tuple[str, ...]:
        return operand.names(self.span(modifiers))


class LiteralSlot(Slot[Register]):
    """An operand that the text shows but that the form's fixed bits hold."""

    fields = ()

    def __init__(self, name: str, value: Register) -> None:
        super().__init__(name)
        self.value = value
        self.accepts = (type(value),)
        self.pattern = str(value)

    def encode(self, operand: Register, modifiers: Modifiers) -> int:
        if operand != self.value:
            raise EncodingError(f"{operand} stands where only {self.value} is supported")
        return 0

    def decode(self, word: int) -> Register:
        return self.value


class PredicateSlot(Slot[P]):
    """A source has a negation bit after its number. An `optional` one is left out when PT."""

    accepts = (P,)

    def __init__(self, name: str, at: int, *, written: bool = False, optional: bool = False):
        super().__init__(name)
        self.pattern = f"P{name}"
        self.written = written
        self.optional = optional
        self.field = Field("predicate", at, at + (2 if written else 3))
        self.fields = (self.field,)

    def encode(self, operand: P, modifiers: Modifiers) -> int:
        if not 0 <= operand.index <= 7:
            raise EncodingError(f"predicate {operand.name} is outside P0..P6 and PT")
        if operand.negated and self.written:
            raise EncodingError(f"{operand} is written, so it cannot be negated")
        return (operand.index | operand.negated << 3) << self.field.low

    def decode(self, word: int) -> P:
        value = self.field.get(word)
        return P(value & 7, value > 7)

    def registers(self, operand: P, modifiers: Modifiers) -> tuple[str, ...]:
        return () if operand.index == PT.index else (operand.name,)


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

    def encode(self, operand: int | Decimal, modifiers: Modifiers) -> int:
        if isinstance(operand, Decimal) and operand.as_tuple().exponent != 0:
            raise EncodingError(f"{self.field.name} {operand} is not an integer")
        value = int(operand)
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


class FloatSlot(Slot[FloatBits | Decimal | float]):
    """A binary32 immediate, or the top half of a binary64 one."""

    accepts = (FloatBits, Decimal, float, int)
    pattern = "float"

    def __init__(self, name: str, width: int) -> None:
        super().__init__(name)
        self.width = width
        self.fields = (Field("immediate", 32, 63),)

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
        top, rest = divmod(pattern.value, 1 << self.width - 32)
        if rest:
            fits = floats.show_float(FloatBits(pattern.value - rest, self.width))
            raise EncodingError(
                f"immediate {operand} needs more than the top 32 bits of a binary64; {fits} fits"
            )
        return self.fields[0].put(top)

    def decode(self, word: int) -> FloatBits:
        return FloatBits(self.fields[0].get(word) << self.width - 32, self.width)

    def show(self, operand: FloatBits | Decimal | float) -> str:
        return floats.show_float(self._pattern(operand))


class ConstantSlot(Slot[Constant]):
    """`origin` is the zero register that nvdisasm prints in place of an offset of zero."""

    accepts = (Constant,)
    pattern = "c[bank][offset]"
    BANK = Field("constant bank", 54, 58)
    # Measured: nvdisasm rejects banks 18 to 23 and reads offsets from 0x8000 as negative.
    BANKS = range(18)

    def __init__(
        self,
        name: str,
        *,
        low: int = 40,
        span: Span = 1,
        signs: Signs = NO_SIGNS,
        indexed: bool = False,
        origin: str = "",
    ) -> None:
        super().__init__(name)
        self.offset = Field("constant offset", low, 52, scale=1 << max(low - 38, 0))
        self.base = RegisterField("register", 24, 31) if indexed else None
        self.origin = origin
        self.signs = signs
        self._span = span
        self.fields = (self.offset, self.BANK, *signs.fields, *([self.base] if self.base else []))

    def encode(self, operand: Constant, modifiers: Modifiers) -> int:
        size = 4 * self.span(modifiers)
        if operand.offset % size:
            raise EncodingError(f"constant offset {operand.offset:#x} is not a multiple of {size}")
        if operand.bank not in self.BANKS:
            raise EncodingError(f"constant bank {operand.bank:#x} is outside 0x0..0x11")
        word = self.offset.put(operand.offset) | self.BANK.put(operand.bank)
        if self.base:
            word |= self.base.put_register(operand.base)
        elif operand.base != RZ:
            raise EncodingError(f"{operand} cannot be indexed by a register here; use LDC")
        return word | self.signs.encode(operand)

    def decode(self, word: int) -> Constant:
        base = R(self.base.get_index(word)) if self.base else RZ
        return Constant(self.BANK.get(word), self.offset.get(word), *self.signs.decode(word), base)

    def show(self, operand: Constant) -> str:
        bare = self.origin and operand.offset == 0 and operand.base == RZ
        return f"c[{operand.bank:#x}][{self.origin}]" if bare else str(operand)

    def registers(self, operand: Constant, modifiers: Modifiers) -> tuple[str, ...]:
        return operand.base.names(1)


class AddressSlot(Slot[Address]):
    """A shared address, or with `span` 2 a global one that has no descriptor."""

    accepts = (Address,)
    pattern = "[Ra+offset]"
    SCALES = (1, 4, 8, 16)

    def __init__(
        self, name: str, at: int, offset: Field, *, span: int = 1, scale_at: int | None = None
    ) -> None:
        super().__init__(name)
        self.base = RegisterField("address", at, at + 7)
        self.offset = offset
        self.scale = None if scale_at is None else Field("scale", scale_at, scale_at + 1)
        self._span = span
        self.fields = (self.base, offset, *([self.scale] if self.scale else []))

    def encode(self, operand: Address, modifiers: Modifiers) -> int:
        word = self.base.put_register(operand.base, self.span(())) | self.offset.put(operand.offset)
        # With no base, the hardware reads the field as an absolute address.
        if operand.base == RZ and (operand.offset < 0 or operand.scale != 1):
            raise EncodingError(f"{operand} has no base, so it cannot be negative or scaled")
        if operand.scale == 1:
            return word
        if not self.scale or operand.scale not in self.SCALES:
            allowed = "use .X4, .X8 or .X16" if self.scale else "only LDS and STS scale"
            raise EncodingError(f"{operand} cannot be scaled by {operand.scale}; {allowed}")
        return word | self.scale.put(self.SCALES.index(operand.scale))

    def decode(self, word: int) -> Address:
        scale = self.SCALES[self.scale.get(word)] if self.scale else 1
        return Address(R(self.base.get_index(word)), self.offset.get(word), scale)

    def registers(self, operand: Address, modifiers: Modifiers) -> tuple[str, ...]:
        return operand.base.names(self.span(()))


class WideAddressSlot(Slot[WideAddress]):
    """A global address with a descriptor, which bit `selector` switches on.

    Bare text such as `[R2.64]` stands for the `implied` descriptor or, if one is not `required`,
    for none. `shown_at` is the bit that makes nvdisasm print the descriptor on SM86.
    """

    accepts = (WideAddress,)
    pattern = "desc[URd][Ra.64+offset]"

    def __init__(
        self,
        name: str,
        offset: Field,
        descriptor: RegisterField,
        *,
        selector: int,
        shown_at: int | None,
        implied: UR | None,
        required: bool,
    ) -> None:
        super().__init__(name)
        self.base = RegisterField("address", 24, 31)
        self.offset = offset
        self.descriptor = descriptor
        self.selector = Field("descriptor selector", selector, selector)
        self.shown = None if shown_at is None else Field("descriptor flag", shown_at, shown_at)
        self.implied = implied
        self.required = required
        self.fields = (self.base, offset, descriptor, self.selector)
        self.fields += (self.shown,) if self.shown else ()

    def encode(self, operand: WideAddress, modifiers: Modifiers) -> int:
        word = self.base.put_register(operand.base, 2) | self.offset.put(operand.offset)
        descriptor = operand.descriptor or self.implied
        if descriptor is None:
            if self.required:
                raise EncodingError(f"{operand} needs a descriptor; write desc[UR4]{operand}")
            return word | self.descriptor.mask
        if operand.hidden and not self.shown:
            raise EncodingError(f"only SM86 hides a descriptor; write desc[{descriptor}]")
        if self.shown and operand.descriptor and not operand.hidden:
            word |= self.shown.mask
        return word | self.descriptor.put_register(descriptor, 2) | self.selector.mask

    def decode(self, word: int) -> WideAddress:
        base, offset = R(self.base.get_index(word)), self.offset.get(word)
        descriptor = UR(self.descriptor.get_index(word))
        hidden = self.shown is not None and not self.shown.get(word)
        if not self.selector.get(word) or (hidden and descriptor == self.implied):
            return WideAddress(base, offset)
        return WideAddress(base, offset, descriptor, hidden)

    def registers(self, operand: WideAddress, modifiers: Modifiers) -> tuple[str, ...]:
        descriptor = operand.descriptor or self.implied
        return operand.base.names(2) + (descriptor.names(2) if descriptor else ())


class NamedSlot(Slot[Named]):
    accepts = (Named,)

    def __init__(self, name: str, field: Field, choices: Mapping[str, int]) -> None:
        super().__init__(name)
        self.pattern = field.name
        self.fields = (field,)
        self.choices = choices
        self._names = {value: name for name, value in choices.items()}

    def encode(self, operand: Named, modifiers: Modifiers) -> int:
        if operand.name not in self.choices:
            raise EncodingError(f"{self.pattern} {operand} is not one of {', '.join(self.choices)}")
        return self.fields[0].put(self.choices[operand.name])

    def decode(self, word: int) -> Named:
        value = self.fields[0].get(word)
        return Named(self._names.get(value, f"{value:#x}"))


class TargetSlot(Slot[Relative | Label]):
    """A branch distance in 4-byte units. From SM90 on, its low 8 bits lie apart from the rest."""

    accepts = (Relative, Label, int, Decimal)
    pattern = "label"
    _LOW = Field("branch distance", 16, 23, scale=4)

    def __init__(self, name: str, *, split: bool) -> None:
        super().__init__(name)
        self.high = Field("branch distance", 34, 81, signed=True, scale=1024 if split else 4)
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
