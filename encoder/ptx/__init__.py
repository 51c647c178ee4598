"""The portable route: an SM86 program as PTX, for any GPU from SM80 up.

Each instruction becomes PTX of the same meaning, or is refused. The compiler does the scheduling,
so controls are dropped, but for the waits on asynchronous copies. PTX leaves two things open that
SASS does not: the bits of a NaN result, and how an approximation of a constant is folded.
"""

from encoder.ptx import control_flow, floating, integer, memory, warp
from encoder.ptx.entry import to_ptx

__all__ = ["control_flow", "floating", "integer", "memory", "to_ptx", "warp"]
