"""Where undefined values come from, so that a fault can name the cause and not the symptom.

An origin is one of these kinds plus an index. Where two meet the greater is kept, so the kinds
are in order of how much they explain.
"""

from conformance.emulator.values import UndefinedMask, only_where

INDEX = 2**24 - 1

(
    REGISTER,  # The index is its row.
    SHARED_WORD,  # For these four, it is the instruction that met the value.
    LOCAL_WORD,
    ABSENT_LANE,
    UNMODELLED,
    INDEXED_CONSTANT,
    CONSTANT,  # Its bank, and below that 16 bits of offset.
    DRIVER_CONSTANT,  # The emulator's lack, and not the kernel's fault.
    RACE,  # Which race.
) = range(INDEX + 1, 10 * (INDEX + 1), INDEX + 1)

UNWRITTEN = 15 * (INDEX + 1) + INDEX
"""Only in memory. The first load makes it a SHARED_WORD or a LOCAL_WORD."""


def beyond_registers(undefined: UndefinedMask) -> UndefinedMask:
    """The mask, less the lanes that are undefined only since a register was never written."""
    return None if undefined is None else only_where(undefined > REGISTER + INDEX, undefined)
