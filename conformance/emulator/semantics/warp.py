"""Instructions in which a warp's lanes exchange values."""

import numpy as np

from conformance.emulator import origins
from conformance.emulator.checks.syncwarp import check_masks, synchronise
from conformance.emulator.native import bits_of, inline, lowest_bit
from conformance.emulator.numerics.definedness import bitwise, routed
from conformance.emulator.semantics.registry import executes
from conformance.emulator.state import RegisterRow
from conformance.emulator.step import Step
from conformance.emulator.values import (
    ALL,
    GARBAGE,
    LANES,
    Array,
    Value,
    ballot,
    either,
    from_lanes,
    only_where,
    select,
    spread,
    to_mask,
)

_REDUCTIONS = {
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "SUM": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
}


@inline
def require_own_masks(step: Step) -> None:
    """Where ptxas knows a warp to be whole, it drops the source's mask but notes where that is."""
    if step.mask_row:
        row = RegisterRow(step.machine.rows + step.mask_row)
        check_masks(step.machine, step.lanes & ~row.undefined, row.bits[:])


@inline
def _source_mask(step: Step) -> int:
    row = RegisterRow(step.machine.rows + step.mask_row)
    if step.mask_row and not row.undefined & step.lanes:
        return row.bits[lowest_bit(step.lanes)]  # type: ignore[no-any-return]
    return ALL


@executes("NOP")
def nop(step: Step) -> None:
    """It is all that is left of a `__syncwarp` among lanes that run together."""
    require_own_masks(step)
    synchronise(step.machine, step.lanes, _source_mask(step))


@executes("SHFL")
def shfl(step: Step) -> None:
    mode, own = step.modifier("mode"), LANES.view(np.int32)
    step.require_known_lanes()
    require_own_masks(step)
    given = step.read("lane", only=31).view(np.int32)
    limits = step.read("clamp", only=0x1F1F).view(np.int32)
    given, segment = given & 31, limits >> 8 & 31
    edge = own & segment | limits & 31 & ~segment
    match mode:
        case "UP":
            source = own - given
        case "DOWN":
            source = own + given
        case "BFLY":
            source = own ^ given
        case _:
            source = own & segment | given & ~segment
    inside = source >= edge if mode == "UP" else source <= edge
    source = np.where(inside, source, own).view(np.uint32)

    absent = Value(spread(GARBAGE), step.origin(origins.ABSENT_LANE))
    is_present = spread(step.lanes) >> source & 1 == 1
    step.write_exactly("d", select(is_present, from_lanes(step.peek("a"), source), absent))
    step.write("u", inside)


def _pooled(step: Step, bits: Array) -> Array:
    """A source that every running lane adds to, so it is undefined in all if it is in one."""
    step.require_known_lanes()
    require_own_masks(step)
    if (undefined := only_where(step.running, step.undefined_mask)) is not None:
        step.undefined_mask = spread(undefined.max(), np.uint64)
    return bits


@executes("VOTE", "VOTEU")
def vote(step: Step) -> None:
    ayes, voters = ballot(_pooled(step, step.read("p"))) & step.lanes, step.lanes
    verdicts = {"ALL": ayes == voters, "ANY": ayes != 0, "EQ": (ayes == voters) | (ayes == 0)}
    step.write("d", spread(ayes))
    step.write("u", spread(verdicts[step.modifier("verdict")], bool))


@inline
def _peers(keys: Array, among: int) -> Array:
    """For each lane, those that have the same key."""
    peers = spread(0)
    for lane in bits_of(among):
        peers |= np.where(keys == keys[lane], spread(1 << lane), 0)
    return peers


@executes("MATCH")
def match(step: Step) -> None:
    keys = _pooled(step, step.read_pair("a") if step.has("U64") else step.read("a"))
    same = _peers(keys, step.lanes)
    if step.has("ALL"):
        all_agree = same == step.lanes
        step.write("u", all_agree)
        same = np.where(all_agree, same, 0)
    step.write("d", same)


@executes("REDUX")
def redux(step: Step) -> None:
    values = _pooled(step, step.read("a")).view(np.int32 if step.has("S32") else np.uint32)
    operation = step.modifier("operation")
    # A lane that does not run stands in as zero, or as a copy of one that does.
    absent = 0 if operation in ("XOR", "SUM") else values[lowest_bit(step.lanes)]
    step.write("d", spread(_REDUCTIONS[operation].reduce(np.where(step.running, values, absent))))


@executes("R2UR")
def r2ur(step: Step) -> None:
    """Takes the first running lane's value. U, which OR only adds to, is where another was held."""
    value = step.peek("a")
    taken = from_lanes(value, spread(lowest_bit(step.lanes)))
    undefined = either(value.undefined_mask, taken.undefined_mask)
    differs = Value(value.bits != taken.bits, undefined)
    if step.has("OR"):
        differs = bitwise(np.bitwise_or, differs, step.peek("u"))
    step.write_value("d", taken)
    if not step.has("BROADCAST"):  # ptxas has one elected lane run that.
        step.write_value("u", differs)


@executes("ELECT")
def elect(step: Step) -> None:
    """Assumed: the lowest of the lanes in which P holds is chosen."""
    willing = ballot(_pooled(step, step.read("p"))) & step.lanes
    chosen = willing & -willing
    step.write("d", spread((chosen - 1).bit_count()))
    step.write("u", to_mask(chosen))


def transposed(matrix: Value) -> Value:
    """The warp holds an 8x8 matrix of halves, two to a lane."""
    column, first_row = LANES >> 2, 2 * (LANES & 3)
    low, high = (from_lanes(matrix, 4 * (first_row + each) + column // 2) for each in (0, 1))
    shift = 16 * (column & 1)
    return routed(lambda a, b: a >> shift & 0xFFFF | b >> shift << 16, low, high)
