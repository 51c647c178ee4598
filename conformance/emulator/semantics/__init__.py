"""What each instruction does: one function for each mnemonic."""

from conformance.emulator.semantics import floating, integer, memory, warp
from conformance.emulator.semantics.registry import SEMANTICS

__all__ = ["SEMANTICS", "floating", "integer", "memory", "warp"]
