"""How many cycles must lie between two instructions, and which need a scoreboard instead.

A distance is the sum of the stalls from the first instruction up to, but not including, the
second. Published figures are from Mesa's NAK compiler; measured ones are the smallest that ptxas
13.0 was seen to leave. None has been confirmed on a GPU by this project.

Where the two differ, the hazard check demands the smaller, and the scheduler, being `cautious`,
keeps to the larger. The figures that differ between architectures are in `Arch.latencies`.
"""

from encoder.arch import Arch
from encoder.form import Unit
from encoder.registers import PhysicalRegister
from encoder.traits import Traits, Transfer

GUARD = 13
"""Published and measured: from writing a predicate to using it as a guard."""
_UNIFORM_GUARD = {Unit.UNIFORM_ALU: 11, Unit.UNIFORM: 5}  # published
_FROM_LANES, _VERDICT_OF_LANES = 13, 8
"""Measured: from R2UR to a reader of its uniform register, and of its predicate."""
SCOREBOARD_SET_TO_WAIT = 2
"""Published and measured: a scoreboard counts up a cycle after its instruction issues."""
LONGEST = 29
DEPBAR_STALL = 4
"""Measured on GPUs by Huerta et al. ("Analyzing Modern NVIDIA GPU cores"). ptxas leaves no less."""

Queues = dict[Unit, frozenset[Unit]]
"""For a unit, the units that keep in order with it."""
_IN_ORDER = (
    Unit.SHARED, Unit.MUFU, Unit.FP64, Unit.FP64_TENSOR, Unit.CONVERT_64, Unit.REDUX,
    Unit.SPECIAL_UNIFORM, Unit.BARRIER_RESULT,
)  # fmt: skip
RESULT_QUEUES: Queues = {unit: frozenset({unit}) for unit in _IN_ORDER}
"""Measured: ptxas waits on a later result from one of these units in place of an earlier one."""
_MEMORIES = frozenset({Unit.SHARED, Unit.GLOBAL})
SOURCE_QUEUES: Queues = RESULT_QUEUES | dict.fromkeys(_MEMORIES, _MEMORIES)
"""Measured: all accesses read their registers in order, though global results return in any."""
SOURCE_QUEUES[Unit.MBARRIER] = frozenset({Unit.MBARRIER})
SOURCE_QUEUES[Unit.BULK] = frozenset({Unit.BULK})  # measured in cuBLAS

TENSOR_CORE = frozenset({Unit.TENSOR, Unit.SHORT_TENSOR, Unit.SMALL_TENSOR})

_SCOREBOARDED = {*SOURCE_QUEUES, Unit.SPECIAL, Unit.CONSTANT, Unit.WARP}
_COLUMNS = {
    **dict.fromkeys((Unit.ALU, Unit.EARLY_ALU, Unit.TO_UNIFORM), 0),
    Unit.FMA: 1,
    **dict.fromkeys((Unit.HALF, Unit.HALF_FMA, Unit.HALF_ALU, Unit.PACKED, Unit.ALU_64), 2),
    **dict.fromkeys((Unit.WIDE, Unit.HIGH), 3),
    **dict.fromkeys((Unit.FP64, Unit.FP64_TENSOR, Unit.HALF_MMA), 4),
    **dict.fromkeys(TENSOR_CORE, 5),
    Unit.WARPGROUP: 5,  # assumed: ptxas leaves no less, with its fence between
    **dict.fromkeys((Unit.MUFU, Unit.CONVERT_64, Unit.REDUX, Unit.WARP), 6),
    **dict.fromkeys((Unit.CONSTANT, Unit.CONTROL, Unit.MBARRIER), 6),
}
_MEMORY = 7
_LATE_PREDICATES = {unit: unit for unit in (Unit.ALU, Unit.ALU_64, Unit.PACKED)}
_LATE_PREDICATES |= dict.fromkeys((Unit.FMA, Unit.WIDE, Unit.HIGH), Unit.FMA)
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
    Unit.PACKED:                  (  5,  5,  5,  5,  6,  7,  4,  5),  # measured
    Unit.ALU_64:                  (  5,  6,  5,  6,  7,  8,  5,  6),  # measured
    Unit.SMALL_TENSOR:            ( 13, 13, 13, 13, 13, 14, 11, 12),  # published
    Unit.WIDE:                    (  5,  4,  5,  6,  6,  7,  4,  5),  # published; the high word
    Unit.PAIR:                    (  6,  6,  6,  6,  6,  7,  4,  5),  # published
    Unit.FP64:                    ( 10, 10, 10, 10,  8, 16,  6,  7),  # measured; SM90 only
}
_READ_AFTER_WRITE[Unit.EARLY_ALU] = _READ_AFTER_WRITE[Unit.ALU]
_READ_AFTER_WRITE[Unit.HIGH] = _READ_AFTER_WRITE[Unit.WIDE]
_WITHIN_A_UNIT = {Unit.HALF_FMA: 4, Unit.HALF_ALU: 4, Unit.UNIFORM_ALU: 4}  # published
_WITHIN_A_UNIT[Unit.ALU_64] = 4  # measured
_WIDE_LOW_WORD =                  (  3,  2,  3,  4,  6,  7,  4,  5)   # published

# Write after write, all published. WIDE is a wide multiply's low word, and HIGH its high one.
_WRITES_AS = {Unit.EARLY_ALU: Unit.ALU, Unit.HALF_ALU: Unit.HALF_FMA}
_WRITES_AS |= {Unit.ALU_64: Unit.ALU, Unit.PACKED: Unit.ALU, Unit.WARPGROUP: Unit.TENSOR}  # assumed
_WRITE_COLUMNS = (
    Unit.ALU, Unit.PAIR, Unit.FMA, Unit.WIDE, Unit.HIGH, Unit.HALF_FMA, Unit.HALF, Unit.HALF_MMA,
    Unit.FP64, Unit.TENSOR,
)
"""The second writer. One more column is for any other that counts on a scoreboard."""
_WRITE_AFTER_WRITE = {
    **dict.fromkeys(
        _WRITE_COLUMNS[:7],       (  1,  1,  1,  1,  1,  1,  1,  1,  1,  2,  1)),
    Unit.HALF_MMA:                (  3,  3,  3,  5,  5,  3,  3,  2,  2,  2,  1),
    Unit.FP64:                    (  3,  3,  3,  5,  5,  3,  3,  3,  2,  2,  1),
    Unit.SMALL_TENSOR:            (  8,  8,  8,  8,  8,  8,  8,  8,  7,  4,  7),
    Unit.SHORT_TENSOR:            ( 11, 11, 11, 11, 11, 11, 11, 11, 10,  8, 10),
    Unit.TENSOR:                  ( 19, 19, 19, 19, 19, 19, 19, 19, 18, 16, 18),
}
_WRITE_AFTER_GUARDED_WRITE = {
    Unit.ALU:                     (  1,  1,  1,  3,  1,  1,  1,  1,  1,  2,  6),
    Unit.PAIR:                    (  2,  1,  2,  4,  2,  2,  1,  1,  1,  2,  6),
    Unit.FMA:                     (  1,  1,  1,  2,  1,  1,  1,  1,  1,  2,  6),
    Unit.WIDE:                    (  1,  1,  1,  1,  1,  1,  1,  1,  1,  2,  6),
    Unit.HIGH:                    (  1,  1,  2,  2,  1,  1,  1,  1,  1,  2,  6),
    Unit.HALF_FMA:                (  1,  1,  1,  3,  1,  1,  1,  1,  1,  2,  6),
    Unit.HALF:                    (  1,  1,  1,  3,  1,  1,  1,  1,  1,  2,  6),
    Unit.HALF_MMA:                (  6,  4,  6,  8,  6,  6,  5,  2,  2,  2, 10),
    Unit.FP64:                    (  6,  4,  6,  8,  6,  6,  5,  3,  2,  2, 10),
    Unit.SMALL_TENSOR:            (  9,  8,  9, 11,  9,  9,  8,  8,  7,  4, 13),
    Unit.SHORT_TENSOR:            ( 12, 11, 12, 14, 12, 12, 11, 11, 10,  8, 15),
    Unit.TENSOR:                  ( 20, 19, 20, 22, 20, 20, 19, 19, 18, 16, 23),
}
# fmt: on


def cycles_of(stall: int) -> int:
    """The cycles that a stall field counts for.

    Measured: a stall of 0 waits for everything in flight, and `ptxas -O0` ends HMMA with one.
    """
    return stall or LONGEST


def is_scoreboarded(unit: Unit, arch: Arch) -> bool:
    """Whether the unit's latency varies, so that its results need a scoreboard."""
    return unit in _SCOREBOARDED and (arch.latencies.fp64_is_scoreboarded or unit is not Unit.FP64)


def guard_after_write(producer: Unit, predicate: PhysicalRegister) -> int:
    if predicate.is_uniform:
        return _UNIFORM_GUARD.get(producer, GUARD)
    return GUARD + 1 if producer is Unit.ALU_64 else GUARD  # measured


def addend_grace(producer: Unit, register: PhysicalRegister) -> int:
    """Measured: how much later than a factor a word of IMAD.WIDE's addend may come."""
    return 2 if register.index % 2 or producer is Unit.HIGH else 0


def read_after_write(
    producer: Unit, consumer: Unit, register: PhysicalRegister, arch: Arch, cautious: bool
) -> int:
    """The cycles from a fixed-latency result to a read of it, other than as a guard."""
    if register.is_predicate and not register.is_uniform:
        if producer is consumer is Unit.HALF_ALU:
            return 5  # measured
        if arch.latencies.compares_halves_on_alu:
            producer = Unit.ALU if producer is Unit.HALF_ALU else producer
            consumer = Unit.PACKED if consumer is Unit.HALF_ALU else consumer
        if consumer is Unit.TO_UNIFORM:
            return 2  # measured
        if producer is Unit.FP64:
            return 6  # measured; SM90 only
        if consumer not in _LATE_PREDICATES:
            return guard_after_write(producer, register)
        if producer is Unit.TO_UNIFORM:
            return _VERDICT_OF_LANES
        if producer is Unit.UNIFORM:
            producer = Unit.ALU  # measured, for ELECT
        producer, consumer = _LATE_PREDICATES.get(producer, producer), _LATE_PREDICATES[consumer]
    if producer is consumer and producer in _WITHIN_A_UNIT:
        return _WITHIN_A_UNIT[producer]
    if producer is Unit.TO_UNIFORM:
        return _FROM_LANES
    if producer is Unit.UNIFORM:
        if cautious and consumer is Unit.GLOBAL and arch.latencies.cautious_global_after_uniform:
            return arch.latencies.cautious_global_after_uniform
        return 1 if register.is_predicate else 2  # published
    if producer is Unit.UNIFORM_ALU and consumer is Unit.UNIFORM:
        return arch.latencies.uniform_move_after_alu
    if producer is Unit.UNIFORM_ALU:
        is_branch = consumer is Unit.CONTROL and register.is_predicate  # measured
        is_product = consumer is Unit.WARPGROUP  # measured
        return 9 if consumer in _SCOREBOARDED or is_branch or is_product else 6  # published
    column = _COLUMNS.get(consumer, _MEMORY)
    if producer is Unit.TENSOR:
        return arch.latencies.read_after_tensor[column]
    if producer is Unit.SHORT_TENSOR:
        return arch.latencies.read_after_short_tensor[column]
    if producer is Unit.PAIR and consumer is Unit.FMA:
        return arch.latencies.read_after_pair_move
    if producer is Unit.WIDE and register.is_general and register.index % 2 == 0:
        return _WIDE_LOW_WORD[column]
    return _READ_AFTER_WRITE[producer][column]


def write_after_read(
    reader: Unit, writer: Unit, register: PhysicalRegister, arch: Arch, cautious: bool
) -> int:
    """The cycles from a fixed-latency reader to a write of its source. Published."""
    if not register.is_general:
        return 1
    if reader in TENSOR_CORE and (writer in TENSOR_CORE or is_scoreboarded(writer, arch)):
        return 1
    if reader is Unit.TENSOR:
        return arch.latencies.write_after_tensor_read
    if reader is Unit.SHORT_TENSOR and arch.latencies.short_tensor_is_deep:
        return arch.latencies.write_after_tensor_read
    if writer in TENSOR_CORE:
        return arch.latencies.cautious_tensor_write_after_read if cautious else 2
    if Unit.FP64 in (reader, writer) and not (cautious and arch.latencies.cautious_fp64_overwrite):
        return 1  # published for SM80, and measured on all
    return 2 if is_scoreboarded(writer, arch) else 1


def write_after_write(
    first: Unit, second: Unit, register: PhysicalRegister, arch: Arch, guarded: bool
) -> int:
    """The cycles from a fixed-latency write to another, so that the two land in order."""
    late = is_scoreboarded(second, arch) and second is not Unit.FP64
    if register.is_uniform:  # Published and measured.
        if late:
            return 11 if first is Unit.UNIFORM_ALU and guarded else 4
        return 7 if first is Unit.UNIFORM_ALU and second is Unit.UNIFORM else 1
    if register.is_predicate:
        if arch.latencies.compares_halves_on_alu:
            first, second = (
                Unit.ALU if each is Unit.HALF_ALU else each for each in (first, second)
            )
        return _predicate_after_write(first, second, late, guarded)
    if first is Unit.TENSOR and second not in TENSOR_CORE:
        return arch.latencies.write_after_tensor
    if first is Unit.SHORT_TENSOR and arch.latencies.short_tensor_is_deep:
        first = Unit.TENSOR  # measured: ptxas leaves no less than that row has
    rows = _WRITE_AFTER_GUARDED_WRITE if guarded else _WRITE_AFTER_WRITE
    row = rows[_write_class(first, register)]
    published = row[-1] if late else row[_WRITE_COLUMNS.index(_write_class(second, register, True))]
    if first is Unit.FP64 and second is not Unit.FP64:
        return max(published, 6)  # assumed: its latency to an ALU consumer, less the ALU's own
    return published


def _write_class(unit: Unit, register: PhysicalRegister, second: bool = False) -> Unit:
    if unit is Unit.WIDE and register.index % 2:
        return Unit.HIGH
    return Unit.TENSOR if second and unit in TENSOR_CORE else _WRITES_AS.get(unit, unit)


def _predicate_after_write(first: Unit, second: Unit, late: bool, guarded: bool) -> int:
    """Write after write, on a predicate. All are published but the 8: measured, where NAK has 9."""
    if late:
        return 12 if guarded else 1 if first in (Unit.HALF_ALU, Unit.FP64) else 2
    if first is second:
        return 1
    if second in (Unit.HALF_ALU, Unit.FP64):
        return 2 if not guarded else 8 if second is Unit.HALF_ALU else 7
    return 2 if first is Unit.FP64 else 1


def own_stall(traits: Traits) -> int:
    """The stall that ptxas leaves after an instruction even with no dependency, as measured.

    Whether less is wrong is unknown, so the scheduler keeps to it and the hazard check does not.
    """
    if traits.transfer in (Transfer.EXIT, Transfer.BRANCH):
        return 5
    if traits.drains_scoreboards:
        return DEPBAR_STALL
    if traits.multiplies_async:
        return 4
    if traits.waits_for_products:
        return 2
    return 6 if traits.barrier or traits.fences_products else 1


def issue_intervals(arch: Arch) -> dict[Unit, int]:
    """The cycles that the scheduler leaves between two instructions of one unit."""
    return {Unit.TENSOR: arch.latencies.tensor_interval, Unit.FP64: arch.latencies.fp64_interval}
