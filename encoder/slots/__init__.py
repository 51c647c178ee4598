"""Slots: the places in a form where an operand goes.

A slot is declared once and then encodes, decodes and prints its operand, and says which
registers the operand touches.
"""

from encoder.slots.addresses import AddressSlot, ConstantSlot, UniformAddressSlot, WideAddressSlot
from encoder.slots.base import AnySlot, Modifiers, Selectors, Signs, Span
from encoder.slots.immediates import (
    DistanceSlot,
    FloatSlot,
    IntegerSlot,
    NamedSlot,
    PositiveSlot,
    PredicateMaskSlot,
    ScoreboardsSlot,
    SplitTableSlot,
    TargetSlot,
)
from encoder.slots.registers import (
    LiteralSlot,
    PredicateSlot,
    RegisterField,
    RegisterSlot,
    RepeatedSlot,
)

__all__ = [
    "AddressSlot",
    "AnySlot",
    "ConstantSlot",
    "DistanceSlot",
    "FloatSlot",
    "IntegerSlot",
    "LiteralSlot",
    "Modifiers",
    "NamedSlot",
    "PositiveSlot",
    "PredicateMaskSlot",
    "PredicateSlot",
    "RegisterField",
    "RegisterSlot",
    "RepeatedSlot",
    "ScoreboardsSlot",
    "Selectors",
    "Signs",
    "Span",
    "SplitTableSlot",
    "TargetSlot",
    "UniformAddressSlot",
    "WideAddressSlot",
]
