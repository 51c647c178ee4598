"""What each instruction does: one function for each mnemonic, which serves its uniform twin too."""

from conformance.emulator.semantics import (
    atomic,
    bitwise,
    conversion,
    floating,
    half,
    integer,
    memory,
    predicates,
    tensor,
    warp,
)
from conformance.emulator.semantics.registry import SEMANTICS

__all__ = [
    "SEMANTICS",
    "atomic",
    "bitwise",
    "conversion",
    "floating",
    "half",
    "integer",
    "memory",
    "predicates",
    "tensor",
    "warp",
]
