"""Slots: the places in a form where an operand goes.

A slot is declared once and then encodes, decodes and prints its operand, and says which
registers the operand touches.
"""

from encoder.slots.addresses import (
    AddressPairSlot,
    AddressSlot,
    ConstantSlot,
    PairedDescriptorSlot,
    UniformAddressSlot,
    WideAddressSlot,
)
from encoder.slots.base import AnySlot, Modifiers, Selectors, Signs, Span
from encoder.slots.descriptors import CachePolicySlot, MatrixDescriptorsSlot
from encoder.slots.immediates import (
    FloatSlot,
    IntegerSlot,
    NamedSlot,
    NumberSlot,
    PositiveSlot,
    PredicateMaskSlot,
    ScoreboardsSlot,
    TargetSlot,
)
from encoder.slots.registers import (
    InvertedPredicateSlot,
    LiteralSlot,
    MaskedSlot,
    PredicateSlot,
    RegisterField,
    RegisterSlot,
    RepeatedSlot,
    SplitUniformSlot,
)

__all__ = [
    "AddressPairSlot",
    "AddressSlot",
    "AnySlot",
    "CachePolicySlot",
    "ConstantSlot",
    "FloatSlot",
    "IntegerSlot",
    "InvertedPredicateSlot",
    "LiteralSlot",
    "MaskedSlot",
    "MatrixDescriptorsSlot",
    "Modifiers",
    "NamedSlot",
    "NumberSlot",
    "PairedDescriptorSlot",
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
    "SplitUniformSlot",
    "TargetSlot",
    "UniformAddressSlot",
    "WideAddressSlot",
]
