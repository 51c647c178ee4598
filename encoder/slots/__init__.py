"""Slots: the places in a form where an operand goes.

A slot is declared once and then encodes, decodes and prints its operand, and says which
registers the operand touches.
"""

from encoder.slots.addresses import AddressSlot, ConstantSlot, WideAddressSlot
from encoder.slots.base import AnySlot, Modifiers, Selectors, Signs, Span
from encoder.slots.immediates import (
    DistanceSlot,
    FloatSlot,
    IntegerSlot,
    NamedSlot,
    PredicateMaskSlot,
    ScoreboardsSlot,
    SplitTableSlot,
    TargetSlot,
)
from encoder.slots.registers import LiteralSlot, PredicateSlot, RegisterField, RegisterSlot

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
    "PredicateMaskSlot",
    "PredicateSlot",
    "RegisterField",
    "RegisterSlot",
    "ScoreboardsSlot",
    "Selectors",
    "Signs",
    "Span",
    "SplitTableSlot",
    "TargetSlot",
    "WideAddressSlot",
]
