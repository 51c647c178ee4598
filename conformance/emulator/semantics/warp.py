"""Instructions in which a warp's lanes exchange values."""

import numpy as np

from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import (
    Array,
    Value,
    ballot,
    either,
    leaders,
    only_where,
    peers,
    settled,
    to_lanes,
)
from encoder.arch.limits import WARP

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
    batch, mode = step.batch, step.modifier("mode")
    step.require_known_lanes()
    own = batch.lanes & WARP - 1
    given, limits = (step.read(name).astype(np.intp) for name in ("lane", "clamp"))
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
    source = batch.lanes + np.where(inside, source - own, 0)

    bits, undefined = step.peek("a")
    undefined = None if undefined is None else settled(undefined[source])
    if step.mask is not None:
        absent = batch.undefined(f"a lane that did not run the SHFL at instruction {step.at}")
        undefined = either(undefined, only_where(~step.mask[source], absent.undefined_mask))
    step.write_value("d", Value(step.spread(bits)[source], either(undefined, step.undefined_mask)))
    step.write("u", inside)


def _pooled(step: Step, bits: Array) -> Array:
    """A source that every running lane adds to, so it is undefined in all if it is in one."""
    step.require_known_lanes()
    if (undefined := only_where(step.running, step.undefined_mask)) is not None:
        undefined = to_lanes(undefined.reshape(-1, WARP).max(axis=1))
    step.undefined_mask = undefined
    return step.spread(bits)


@executes("VOTE", "VOTEU")
def vote(step: Step) -> None:
    ayes, voters = ballot(_pooled(step, step.read("p")) & step.running), ballot(step.running)
    verdicts = {"ALL": ayes == voters, "ANY": ayes != 0, "EQ": (ayes == voters) | (ayes == 0)}
    step.write("d", to_lanes(ayes))
    step.write("u", to_lanes(verdicts[step.modifier("verdict")]))


@executes("MATCH")
def match(step: Step) -> None:
    keys = _pooled(step, step.read_pair("a") if step.has("U64") else step.read("a"))
    same = peers(keys, step.running)
    if step.has("ALL"):
        all_agree = same == to_lanes(ballot(step.running))
        step.write("u", all_agree)
        same = np.where(all_agree, same, np.uint32(0))
    step.write("d", same)


@executes("REDUX")
def redux(step: Step) -> None:
    values = _pooled(step, step.read("a")).view(np.int32 if step.has("S32") else np.uint32)
    operation = step.modifier("operation")
    # A lane that does not run stands in as zero, or as a copy of one that does.
    absent = 0 if operation in ("XOR", "SUM") else values[leaders(step.running)]
    rows = np.where(step.running, values, absent).reshape(-1, WARP)
    step.write("d", to_lanes(_REDUCTIONS[operation].reduce(rows, axis=1)))


@executes("R2UR")
def r2ur(step: Step) -> None:
    """Takes the first running lane's value. U tells the lanes that held another."""
    (bits, undefined), first = step.peek("a"), leaders(step.running)
    bits = step.spread(bits)
    taken = Value(bits[first], None if undefined is None else settled(undefined[first]))
    step.write_value("d", taken)
    step.write_value("u", Value(bits != taken.bits, either(undefined, taken.undefined_mask)))


def transposed(matrices: Value) -> Value:
    """Each warp holds an 8x8 matrix of halves, two to a lane."""
    halves = matrices.bits.view(np.uint16).reshape(-1, 8, 8).swapaxes(1, 2)
    bits = np.ascontiguousarray(halves).view(np.uint32).reshape(-1)
    if matrices.undefined_mask is None:
        return Value(bits)
    masks = np.repeat(matrices.undefined_mask, 2).reshape(-1, 8, 8).swapaxes(1, 2)
    return Value(bits, masks.reshape(-1, 2).max(axis=1))


@executes("MOVM")
def movm(step: Step) -> None:
    step.require_whole_warps()
    bits, undefined = step.peek("a")
    step.write_value("d", transposed(Value(step.spread(bits), undefined)))
