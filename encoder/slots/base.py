"""What every slot has, and the marks that an operand may carry."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from functools import reduce
from operator import or_
from typing import Any, Generic, Self, TypeVar

from encoder.arch.availability import EVERYWHERE, Availability
from encoder.bits import Field
from encoder.errors import EncodingError
from encoder.operands import (
    Constant,
    Register,
)
from encoder.registers import PhysicalRegister

T = TypeVar("T")
Modifiers = tuple[str, ...]
"""An instruction's suffixes, in the order of its text."""
Span = int | Mapping[str, int]
"""How many registers an operand covers: a count, or that of the last modifier with one, or 1."""


class Slot(ABC, Generic[T]):
    """A named place in a form, for an operand of type T."""

    accepts: tuple[type, ...]
    fields: tuple[Field, ...]
    pattern: str
    """What the slot takes, for error messages."""
    written = False
    optional = False
    default: Any = None
    """What an optional operand is when the text leaves it out."""
    separator = ", "
    """What the text puts before this operand."""
    reuse = 0
    """The reuse flag that belongs to this operand, if it has one."""
    also_read = False
    """Whether an operand that is `written` is a source too."""
    depends_on = ""
    """The name of another slot, if its operand decides what this one takes. See `given`."""
    available = EVERYWHERE
    _span: Span = 1

    def __init__(self, name: str) -> None:
        self.name = name

    def only(self, available: Availability) -> Self:
        """This slot, for some architectures. On the others its operand is always the default."""
        limited = copy(self)
        limited.available = available
        return limited

    def given(self, other: Any) -> "Slot[Any]":
        """This slot, when the one that it `depends_on` has that operand."""
        return self

    @abstractmethod
    def encode(self, operand: T, modifiers: Modifiers) -> int: ...

    @abstractmethod
    def decode(self, word: int) -> T: ...

    def fits(self, operand: T) -> bool:
        """Whether it takes the operand. This tells apart forms whose operands have one type."""
        return True

    def show(self, operand: T) -> str:
        return str(operand)

    def registers(self, operand: T, modifiers: Modifiers) -> tuple[PhysicalRegister, ...]:
        """The registers that the operand reads or, if the slot is `written`, writes."""
        return ()

    def span(self, modifiers: Modifiers) -> int:
        if isinstance(self._span, int):
            return self._span
        for name in reversed(modifiers):
            if name in self._span:
                return self._span[name]
        return 1


AnySlot = Slot[Any]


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


class Selectors:
    """The suffixes that pick a part of a source, each with the bits that it sets in the word."""

    def __init__(self, choices: Mapping[str, int]) -> None:
        self.choices = choices
        self._names = {bits: name for name, bits in choices.items()}
        self._mask = reduce(or_, choices.values())
        places = (at for at in range(self._mask.bit_length()) if self._mask >> at & 1)
        self.fields = tuple(Field("selector", at, at) for at in places)

    def encode(self, operand: Register | Constant) -> int:
        if operand.selector in self.choices:
            return self.choices[operand.selector]
        if known := ", ".join(f".{name}" for name in self.choices if name):
            raise EncodingError(f"{operand} needs one of the selectors {known}")
        raise EncodingError(f"{operand} cannot take a selector here")

    def decode(self, word: int) -> str:
        return self._names.get(word & self._mask, "?")


NO_SELECTORS = Selectors({"": 0})
