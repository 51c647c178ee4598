"""Logic, shifts, bit fields and byte permutations."""

from functools import partial

import numpy as np

from conformance.emulator import origins
from conformance.emulator.native import intrinsic
from conformance.emulator.numerics.definedness import bitwise, of_equality, routed
from conformance.emulator.semantics.predicates import looked_up
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import (
    ALL,
    ORIGIN_AT,
    Array,
    UndefinedMask,
    Value,
    either,
    in_bits,
    only_where,
    spread,
    undefined_bits,
)

# PRMT's modes: for each value of the selector's two low bits, the selector that it stands for.
_MODES = {
    "F4E": (0x3210, 0x4321, 0x5432, 0x6543),
    "B4E": (0x5670, 0x6701, 0x7012, 0x0123),
    "RC8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ECL": (0x3210, 0x3211, 0x3222, 0x3333),
    "ECR": (0x0000, 0x1110, 0x2210, 0x3210),
    "RC16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _amount(step: Step, name: str, width: int = 32) -> Array:
    if step.has("W"):
        return step.read(name, only=width - 1) & width - 1
    return np.minimum(step.read(name), width)


def _inverted(step: Step, name: str) -> Array:
    return ~step.read(name) if step.sign(name) else step.read(name)


@executes("SHF")
def shf(step: Step) -> None:
    """Shifts the 64 bits C:A, and keeps one half."""
    right, high = step.modifier("direction") == "R", step.has("HI")
    amount = _amount(step, "b", 64 if step.modifier("type").endswith("64") else 32)

    def shifted(low_half: Array, high_half: Array) -> Array:
        # A shift by 32 or more gives 0, and an amount below 0 wraps round to such a one.
        if right:
            top = high_half.view(np.int32 if step.modifier("type").startswith("S") else np.uint32)
            upper, beyond = (
                (top >> by.view(top.dtype)).view(np.uint32) for by in (amount, amount - 32)
            )
            lower = np.where(amount > 32, beyond, low_half >> amount | high_half << 32 - amount)
        else:
            lower = low_half << amount
            upper = high_half << amount | low_half >> 32 - amount | low_half << amount - 32
        return upper if high else lower

    step.write_exactly("d", routed(shifted, step.peek("a"), step.peek("c")))


@executes("LOP3")
def lop3(step: Step) -> None:
    result = bitwise(partial(looked_up, step.operands["table"]), *map(step.peek, "abc"))
    is_set = Value(result.bits != 0, of_equality(result, Value(spread(0))))
    either_way = bitwise(np.bitwise_or, is_set, step.peek("p"))
    step.write_value("d", result)
    step.write_value("u", either_way)


@executes("PRMT")
def prmt(step: Step) -> None:
    selector, low, high = step.read("b", only=0xFFFF), step.peek("a"), step.peek("c")
    if mode := step.modifier("mode", ""):
        selector = spread(np.resize(_MODES[mode], 32))[selector & 3]
    result = routed(partial(_permuted, selector), low, high)
    if result.undefined_mask is not None:
        result = Value(result.bits, _if_merged(result.undefined_mask, selector, low, high))
    step.write_exactly("d", result)


def _permuted(selector: Array, low: Array, high: Array) -> Array:
    result = spread(0)
    for position in range(4):
        nibble = selector >> 4 * position
        byte = np.where(nibble & 4, high, low) >> 8 * (nibble & 3) & 0xFF
        result = result | np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * position
    return result


def _if_merged(undefined: UndefinedMask, selector: Array, *sources: Value) -> UndefinedMask:
    """To set a struct's field beside its padding is no use of the padding.

    That is taken to be so where the undefined bytes stay in place, and come from a word that was
    partly defined or from a register that was never written.
    """
    padding: UndefinedMask = None
    for own, picks in zip(sources, (~selector & 0x4444, selector & 0x4444), strict=True):
        if (mask := own.undefined_mask) is not None:
            stays = (selector ^ 0x3210) & (picks >> 2) * 11 == 0
            is_fresh = mask >> ORIGIN_AT <= origins.REGISTER + origins.INDEX
            is_padding = stays & (is_fresh | (undefined_bits(mask) != ALL))
            padding = either(padding, np.where(is_padding, mask, only_where(mask != 0, undefined)))
    return in_bits(padding, undefined_bits(undefined))


@executes("BMSK")
def bmsk(step: Step) -> None:
    """B ones, from bit A up."""
    step.write("d", (np.uint64(1) << _amount(step, "b")) - 1 << _amount(step, "a"))


@executes("SGXT")
def sgxt(step: Step) -> None:
    """Extends the low B bits of A."""
    width = _amount(step, "b").astype(np.int64)

    def extended(bits: Array) -> Array:
        field = bits & (1 << width) - 1
        return spread(field if step.has("U32") else field - (field << 1 & 1 << width))

    step.write_exactly("d", routed(extended, step.peek("a")))


@executes("POPC")
def popc(step: Step) -> None:
    step.write("d", np.bitwise_count(_inverted(step, "b")))


@executes("FLO")
def flo(step: Step) -> None:
    """The highest bit that differs from the sign, or -1. SH counts it from the top."""
    bits = _inverted(step, "b")
    bits = bits if step.has("U32") else np.where(bits >> 31, ~bits, bits)
    exponent = (bits.astype(np.float64).view(np.int64) >> 52).astype(np.int32) - 1023
    highest = np.maximum(exponent, -1)
    step.write("d", np.where(bits, 31 - highest, -1) if step.has("SH") else highest)
    step.write("u", bits != 0)


@executes("BREV")
def brev(step: Step) -> None:
    step.write_value("d", routed(partial(intrinsic, "bitreverse"), step.peek("b")))
