"""Where undefined values come from, so that a fault can name the cause and not the symptom.

An origin is one of these kinds plus an index. Where two meet the greater is kept, so the kinds
are in order of how much they explain.
"""

INDEX = 2**24 - 1

(
    REGISTER,  # The index is its row.
    SHARED_WORD,  # For these six, it is the instruction that met the value.
    LOCAL_WORD,
    GLOBAL_WORD,
    ABSENT_LANE,
    UNMODELLED,
    INDEXED_CONSTANT,
    CONSTANT,  # Its bank, and below that 16 bits of offset.
    DRIVER_CONSTANT,  # The emulator's lack, and not the kernel's fault.
    BAD_LOAD,  # Which of the loads that are a fault if their value counts, as one that races is.
    REPORTED,  # A load that was skipped after a fault.
) = range(INDEX + 1, 12 * (INDEX + 1), INDEX + 1)

UNWRITTEN = 15 * (INDEX + 1) + INDEX
"""Only in memory. The first load makes it a word of that memory."""
