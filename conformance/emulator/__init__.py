"""A CPU emulator that runs machine code from its bytes, over many threads at once."""

from conformance.emulator.engine import Execution, execute
from conformance.emulator.memory import sparse_zeros

__all__ = ["Execution", "execute", "sparse_zeros"]
