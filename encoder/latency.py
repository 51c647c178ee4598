"""How many cycles must lie between two instructions, and which need a scoreboard instead.

A distance is the sum of the stalls from the first instruction up to, but not including, the
second. Published figures are from Mesa's NAK compiler; measured ones are the smallest that ptxas
13.0 was seen to leave. None has been confirmed on a GPU by this project.
"""

from encoder.arch import Arch
from encoder.form import Unit
from encoder.operands import is_predicate

GUARD = 13
"""Published and measured: from writing a predicate to using it as a guard."""
_UNIFORM_GUARD = {Unit.UNIFORM_ALU: 11, Unit.UNIFORM: 5}  # published
SCOREBOARD_SET_TO_WAIT = 2
"""Published and measured: a scoreboard counts up a cycle after its instruction issues."""
LATE_READ = 2
"""Measured: IMAD.WIDE reads the high word of its addend this much later than its factors."""
LONGEST = 29

Queues = dict[Unit, frozenset[Unit]]
"""For a unit, the units that keep in order with it."""
RESULT_QUEUES: Queues = {
    unit: frozenset({unit})
    for unit in (Unit.SHARED, Unit.MUFU, Unit.FP64, Unit.CONVERT_64, Unit.REDUX)
}
"""Measured: ptxas waits on a later result from one of these units in place of an earlier one."""
_MEMORIES = frozenset({Unit.SHARED, Unit.GLOBAL})
SOURCE_QUEUES: Queues = RESULT_QUEUES | dict.fromkeys(_MEMORIES, _MEMORIES)
"""Measured: all accesses read their registers in order, though global results return in any."""

TENSOR_CORE = frozenset({Unit.TENSOR, Unit.SHORT_TENSOR, Unit.SMALL_TENSOR})

_SCOREBOARDED = {*SOURCE_QUEUES, Unit.SPECIAL, Unit.CONSTANT, Unit.WARP}
_COLUMNS = {
    **dict.fromkeys((Unit.ALU, Unit.EARLY_ALU), 0),
    Unit.FMA: 1,
    **dict.fromkeys((Unit.HALF, Unit.HALF_FMA, Unit.HALF_ALU), 2),
    **dict.fromkeys((Unit.WIDE, Unit.HIGH), 3),
    **dict.fromkeys((Unit.FP64, Unit.HALF_MMA), 4),
    **dict.fromkeys(TENSOR_CORE, 5),
    **dict.fromkeys((Unit.MUFU, Unit.CONVERT_64, Unit.REDUX, Unit.WARP), 6),
    **dict.fromkeys((Unit.CONSTANT, Unit.CONTROL), 6),
}
_MEMORY = 7
_LATE_PREDICATES = {Unit.ALU: Unit.ALU, **dict.fromkeys((Unit.FMA, Unit.WIDE, Unit.HIGH), Unit.FMA)}
"""Published and measured: other units need a predicate as early as a guard, even as data."""

# fmt: off
# Read after write, by consumer:   ALU FMA HALF WIDE FP64 HMMA MUFU memory
_READ_AFTER_WRITE = {
    Unit.ALU:                     (  4,  5,  5,  5,  6,  7,  4,  5),  # published and measured
    Unit.FMA:                     (  5,  4,  5,  4,  6,  7,  4,  5),  # published and measured
    Unit.HALF:                    (  5,  5,  5,  5,  6,  7,  4,  5),  # published and measured
    Unit.HALF_FMA:                (  5,  5,  5,  5,  6,  7,  4,  5),  # published
    Unit.HALF_ALU:                (  5,  5,  5,  5,  6,  7,  4,  5),  # published
    Unit.HALF_MMA:                ( 10, 10, 10, 10,  6, 11,  6,  7),  # published
    Unit.SHORT_TENSOR:            ( 16, 16, 16, 16, 16, 16, 14, 15),  # published
    Unit.SMALL_TENSOR:            ( 13, 13, 13, 13, 13, 14, 11, 12),  # published
    Unit.WIDE:                    (  5,  4,  5,  6,  6,  7,  4,  5),  # published; the high word
    Unit.PAIR:                    (  6,  6,  6,  6,  6,  7,  4,  5),  # published
    Unit.FP64:                    ( 10, 10, 10, 10,  8, 16,  6,  7),  # measured; SM90 only
}
_READ_AFTER_WRITE[Unit.EARLY_ALU] = _READ_AFTER_WRITE[Unit.ALU]
_READ_AFTER_WRITE[Unit.HIGH] = _READ_AFTER_WRITE[Unit.WIDE]
_WITHIN_A_UNIT = {Unit.HALF_FMA: 4, Unit.HALF_ALU: 4, Unit.UNIFORM_ALU: 4}  # published
_WIDE_LOW_WORD =                  (  3,  2,  3,  4,  6,  7,  4,  5)   # published
_AFTER_TENSOR = {
    86:                           ( 24, 24, 24, 24, 24, 24, 22, 23),  # published and measured
    90:                           ( 24, 24, 24, 24, 24, 24, 23, 23),  # measured
    121:                          ( 28, 28, 28, 28, 28, 29, 28, 28),  # published and measured
}
# fmt: on


def cycles_of(stall: int) -> int:
    """Measured: a stall of 0 waits for everything in flight, and `ptxas -O0` ends HMMA with one."""
    return stall or LONGEST


def is_scoreboarded(unit: Unit, arch: Arch) -> bool:
    """Measured: FP64 has a fixed latency only on SM90, whose units are at full rate."""
    return unit in _SCOREBOARDED and not (unit is Unit.FP64 and arch.sm == 90)


def guard_after_write(producer: Unit) -> int:
    return _UNIFORM_GUARD.get(producer, GUARD)


def read_after_write(producer: Unit, consumer: Unit, register: str, arch: Arch) -> int:
    """For a fixed-latency producer, and a register or a predicate that is read as data."""
    if register[0] == "P":
        if producer is consumer is Unit.HALF_ALU:
            return 5  # measured
        if consumer not in _LATE_PREDICATES:
            return GUARD
        producer, consumer = _LATE_PREDICATES.get(producer, producer), _LATE_PREDICATES[consumer]
    if producer is consumer and producer in _WITHIN_A_UNIT:
        return _WITHIN_A_UNIT[producer]
    if producer is Unit.UNIFORM:
        if consumer is Unit.GLOBAL and arch.sm >= 90:
            return 6  # measured
        return 1 if is_predicate(register) else 2  # published
    if producer is Unit.UNIFORM_ALU:  # Published.
        return 7 if consumer is Unit.UNIFORM else 9 if consumer in _SCOREBOARDED else 6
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
    if reader in TENSOR_CORE and (writer in TENSOR_CORE or is_scoreboarded(writer, arch)):
        return 1
    if reader is Unit.TENSOR:
        return 8 if arch.sm >= 100 else 7
    if writer in TENSOR_CORE:
        return 7 if arch.sm >= 100 else 2
    if writer is Unit.FP64 and arch.sm < 90:
        return 1  # published and measured
    return 2 if is_scoreboarded(writer, arch) else 1


def write_after_write(first: Unit, second: Unit, arch: Arch) -> int:
    """For a fixed-latency first writer, whose result must not land after the second's."""
    if first is Unit.TENSOR and second not in TENSOR_CORE:
        return 28 if arch.sm >= 100 else 23  # measured
    if first in TENSOR_CORE and second not in TENSOR_CORE:
        return 10 if first is Unit.SHORT_TENSOR else 7  # published
    if first is Unit.UNIFORM_ALU and second is Unit.UNIFORM:
        return 7  # published
    if first is Unit.FP64 and second is not Unit.FP64:
        return 6  # assumed: its latency to an ALU consumer, less the ALU's own
    return 1


# Measured: what ptxas leaves even with no dependency. Whether less is wrong is unknown, so the
# scheduler keeps to these and the hazard check does not demand them.
OWN_STALLS = {"EXIT": 5, "BRA": 5, "DEPBAR": 4, "BAR": 6}
ISSUE_INTERVALS = {Unit.TENSOR: {86: 8, 90: 6, 121: 16}, Unit.FP64: {86: 4, 90: 2, 121: 16}}
