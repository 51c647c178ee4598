"""How many cycles must lie between two instructions, and which need a scoreboard instead.

A distance is the sum of the stalls from the first instruction up to, but not including, the
second. Published figures are from Mesa's NAK compiler; measured ones are the smallest that ptxas
13.0 was seen to leave. None has been confirmed on a GPU by this project.
"""

from encoder.arch import Arch
from encoder.form import Unit

GUARD = 13
"""Published and measured: from writing a predicate to using it as a guard."""
SCOREBOARD_SET_TO_WAIT = 2
"""Published and measured: a scoreboard counts up a cycle after its instruction issues."""
LATE_READ = 2
"""Measured: IMAD.WIDE reads the high word of its addend this much later than its factors."""
LONGEST = 29

IN_ORDER_RESULTS = frozenset({Unit.SHARED, Unit.MUFU, Unit.FP64})
"""Measured: ptxas waits on a later result from one of these units in place of an earlier one."""
IN_ORDER_SOURCES = IN_ORDER_RESULTS | {Unit.GLOBAL}
"""Global accesses read their registers in order too, but their results return in any order."""

_SCOREBOARDED = IN_ORDER_SOURCES | {Unit.SPECIAL, Unit.CONSTANT}
_COLUMNS = {
    Unit.ALU: 0,
    Unit.FMA: 1,
    Unit.HALF: 2,
    Unit.WIDE: 3,
    Unit.FP64: 4,
    Unit.TENSOR: 5,
    Unit.MUFU: 6,
}
_MEMORY = 7

# fmt: off
# Read after write, by consumer:   ALU FMA HALF WIDE FP64 HMMA MUFU memory
_READ_AFTER_WRITE = {
    Unit.ALU:                     (  4,  5,  5,  5,  6,  7,  4,  5),  # published and measured
    Unit.FMA:                     (  5,  4,  5,  4,  6,  7,  4,  5),  # published and measured
    Unit.HALF:                    (  5,  5,  5,  5,  6,  7,  4,  5),  # published and measured
    Unit.WIDE:                    (  5,  4,  5,  6,  6,  7,  4,  5),  # published; the high word
    Unit.PAIR:                    (  6,  6,  6,  6,  6,  7,  4,  5),  # assumed
    Unit.FP64:                    ( 10, 10, 10, 10,  8, 16,  6,  7),  # measured; SM90 only
    Unit.UNIFORM:                 (  2,  2,  2,  2,  2,  2,  2,  6),  # assumed; memory measured
}
_WIDE_LOW_WORD =                  (  3,  2,  3,  4,  6,  7,  4,  5)   # published
_AFTER_TENSOR = {
    86:                           ( 24, 24, 24, 24, 24, 24, 22, 23),  # published and measured
    90:                           ( 24, 24, 24, 24, 24, 24, 23, 23),  # measured
    121:                          ( 28, 28, 28, 28, 28, 29, 28, 28),  # published and measured
}
# fmt: on


def is_scoreboarded(unit: Unit, arch: Arch) -> bool:
    """Measured: FP64 has a fixed latency only on SM90, whose units are at full rate."""
    return unit in _SCOREBOARDED and not (unit is Unit.FP64 and arch.sm == 90)


def read_after_write(producer: Unit, consumer: Unit, register: str, arch: Arch) -> int:
    """For a fixed-latency producer, and a register or a predicate that is read as data."""
    column = _COLUMNS.get(consumer, _MEMORY)
    if producer is Unit.TENSOR:
        return _AFTER_TENSOR[arch.sm][column]
    if producer is Unit.WIDE and register[0] == "R" and int(register[1:]) % 2 == 0:
        return _WIDE_LOW_WORD[column]
    return _READ_AFTER_WRITE[producer][column]


def write_after_read(reader: Unit, writer: Unit, register: str, arch: Arch) -> int:
    """For a fixed-latency reader. Published, and for SM121 measured."""
    if register[0] != "R":
        return 1
    if reader is Unit.TENSOR:
        if writer is Unit.TENSOR or is_scoreboarded(writer, arch):
            return 1
        return 8 if arch.sm >= 100 else 7
    if writer is Unit.TENSOR:
        return 7 if arch.sm >= 100 else 2
    return 2 if is_scoreboarded(writer, arch) else 1


def write_after_write(first: Unit, second: Unit, arch: Arch) -> int:
    """For a fixed-latency first writer, whose result must not land after the second's."""
    if first is Unit.TENSOR and second is not Unit.TENSOR:
        return 28 if arch.sm >= 100 else 23  # measured
    if first is Unit.FP64 and second is not Unit.FP64:
        return 6  # assumed: its latency to an ALU consumer, less the ALU's own
    return 1


# Measured: what ptxas leaves even with no dependency. Whether less is wrong is unknown, so the
# scheduler keeps to these and the hazard check does not demand them.
OWN_STALLS = {"EXIT": 5, "BRA": 5, "DEPBAR": 4, "BAR": 6}
ISSUE_INTERVALS = {Unit.TENSOR: {86: 8, 90: 6, 121: 16}, Unit.FP64: {86: 4, 90: 2, 121: 16}}
