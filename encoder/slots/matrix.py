"""Slots and fields that only the tensor core's forms have."""

from encoder.bits import Field, bits
from encoder.operands import UP, UR, P, Register
from encoder.slots.base import Modifiers
from encoder.slots.registers import PredicateSlot, RegisterSlot


class ScatteredField(Field):
    """A number whose bits lie at `places`, its lowest first."""

    __slots__ = ("_places",)

    def __init__(self, name: str, *places: int) -> None:
        super().__init__(name, 0, len(places) - 1)
        self._places = places
        self.mask = bits(*places)

    def put(self, value: int) -> int:
        checked = super().put(value)
        return sum((checked >> at & 1) << place for at, place in enumerate(self._places))

    def get(self, word: int) -> int:
        return sum((word >> place & 1) << at for at, place in enumerate(self._places))


class ScatteredUniformSlot(RegisterSlot):
    """A uniform register whose number lies in the bits that the other operands leave."""

    def __init__(self, name: str, *places: int) -> None:
        super().__init__(name, 0, file=UR, width=len(places))
        self._scattered = ScatteredField("register", *places)
        self.fields = (self._scattered,)

    def encode(self, operand: Register, modifiers: Modifiers) -> int:
        return self._scattered.put(super().encode(operand, modifiers))

    def decode(self, word: int) -> Register:
        return super().decode(self._scattered.get(word))


class ReversedPredicateSlot(PredicateSlot):
    """An optional uniform predicate, numbered down from UPT, so that zero leaves it out."""

    def __init__(self, name: str, at: int) -> None:
        super().__init__(name, at, optional=True, file=UP)
        self._reversal = 7 << at

    def encode(self, operand: P, modifiers: Modifiers) -> int:
        return super().encode(operand, modifiers) ^ self._reversal

    def decode(self, word: int) -> P:
        return super().decode(word ^ self._reversal)
