"""What each instruction does: one function for each mnemonic, which serves its uniform twin too."""

from conformance.emulator.semantics import (
    atomic,
    bitwise,
    control_flow,
    conversion,
    floating,
    half,
    integer,
    memory,
    predicates,
    tensor,
    warp,
)
from conformance.emulator.semantics.registry import CONTROL_FLOW, SEMANTICS

__all__ = [
    "CONTROL_FLOW",
    "SEMANTICS",
    "atomic",
    "bitwise",
    "control_flow",
    "conversion",
    "floating",
    "half",
    "integer",
    "memory",
    "predicates",
    "tensor",
    "warp",
]
