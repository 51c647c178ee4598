"""A CPU emulator that runs machine code from its bytes, warp by warp."""

from conformance.shadowing import naming_shadows

with naming_shadows():
    from conformance.emulator.engine import Execution, execute
    from conformance.emulator.memory.allocation import sparse_zeros
    from conformance.emulator.memory.unwritten import empty
    from conformance.emulator.trace import Trace

__all__ = ["Execution", "Trace", "empty", "execute", "sparse_zeros"]
