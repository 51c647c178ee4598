"""What each instruction does: one function for each mnemonic, which serves its uniform twin too."""

from conformance.emulator.semantics import (
    atomic,
    bitwise,
    bulk_copies,
    clusters,
    control_flow,
    conversion,
    copies,
    floating,
    half,
    integer,
    matrices,
    mbarrier,
    memory,
    packed,
    packing,
    predicates,
    special,
    syncs,
    tensor,
    warp,
    warpgroup,
)
from conformance.emulator.semantics.registry import CONTROL_FLOW, SEMANTICS

BUILT_IN = SEMANTICS | CONTROL_FLOW
"""What is compiled. It stays as it is, whatever a caller does to SEMANTICS."""

__all__ = [
    "BUILT_IN",
    "CONTROL_FLOW",
    "SEMANTICS",
    "atomic",
    "bitwise",
    "bulk_copies",
    "clusters",
    "control_flow",
    "conversion",
    "copies",
    "floating",
    "half",
    "integer",
    "matrices",
    "mbarrier",
    "memory",
    "packed",
    "packing",
    "predicates",
    "special",
    "syncs",
    "tensor",
    "warp",
    "warpgroup",
]
