"""A small compiler from Python to machine code, by way of LLVM. It knows nothing of GPUs.

Running Python on an `Int` or on `Lanes` emits the code that would compute the result. A function
that is marked `@routine` or `@inline` may also branch and loop on them.
"""

from conformance.emulator.native.function import is_compiling
from conformance.emulator.native.lanes import as_lanes, intrinsic, packed, with_rounding
from conformance.emulator.native.library import LIBRARY
from conformance.emulator.native.records import Table, copy_bytes, fill_bytes, scratch
from conformance.emulator.native.routines import call_at, inline, leave_if, routine
from conformance.emulator.native.scalars import choose, lowest_bit
from conformance.emulator.native.statements import bits_of

__all__ = [
    "LIBRARY",
    "Table",
    "as_lanes",
    "bits_of",
    "call_at",
    "choose",
    "copy_bytes",
    "fill_bytes",
    "inline",
    "intrinsic",
    "is_compiling",
    "leave_if",
    "lowest_bit",
    "packed",
    "routine",
    "scratch",
    "with_rounding",
]
