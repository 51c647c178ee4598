"""Instructions in which a warp's lanes exchange values."""

import numpy as np

from conformance.emulator import origins
from conformance.emulator.native import bits_of, inline, lowest_bit
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import (
    LANES,
    Array,
    Value,
    ballot,
    either,
    from_lanes,
    only_where,
    spread,
)

_REDUCTIONS = {
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "SUM": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
}


@executes("SHFL")
def shfl(step: Step) -> None:
    mode, own = step.modifier("mode"), LANES.view(np.int32)
    step.require_known_lanes()
    given, limits = (step.read(name).view(np.int32) for name in ("lane", "clamp"))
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

    bits, undefined = from_lanes(step.peek("a"), source)
    absent = only_where(spread(step.lanes) >> source & 1 == 0, step.origin(origins.ABSENT_LANE))
    step.write_value("d", Value(bits, either(undefined, absent, step.undefined_mask)))
    step.write("u", inside)


def _pooled(step: Step, bits: Array) -> Array:
    """A source that every running lane adds to, so it is undefined in all if it is in one."""
    step.require_known_lanes()
    if (undefined := only_where(step.running, step.undefined_mask)) is not None:
        step.undefined_mask = spread(undefined.max())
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
    """Takes the first running lane's value. U tells the lanes that held another."""
    value = step.peek("a")
    taken = from_lanes(value, spread(lowest_bit(step.lanes)))
    undefined = either(value.undefined_mask, taken.undefined_mask)
    step.write_value("d", taken)
    step.write_value("u", Value(value.bits != taken.bits, undefined))


def transposed(matrix: Value) -> Value:
    """The warp holds an 8x8 matrix of halves, two to a lane."""
    column, first_row = LANES >> 2, 2 * (LANES & 3)
    low, high = (from_lanes(matrix, 4 * (first_row + each) + column // 2) for each in (0, 1))
    shift = 16 * (column & 1)
    bits = low.bits >> shift & 0xFFFF | high.bits >> shift << 16
    return Value(bits, either(low.undefined_mask, high.undefined_mask))


@executes("MOVM")
def movm(step: Step) -> None:
    step.require_whole_warp()
    step.write_value("d", transposed(step.peek("a")))
