"""Logic, shifts, bit fields and byte permutations."""

import numpy as np

from conformance.emulator.native import intrinsic
from conformance.emulator.origins import beyond_registers
from conformance.emulator.semantics.predicates import looked_up
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import (
    Array,
    UndefinedMask,
    Value,
    either,
    only_where,
    spread,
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
    amount = step.read(name)
    return amount & width - 1 if step.has("W") else np.minimum(amount, width)


def _inverted(step: Step, name: str) -> Array:
    return ~step.read(name) if step.sign(name) else step.read(name)


@executes("SHF", "USHF")
def shf(step: Step) -> None:
    """Shifts the 64 bits C:A, and keeps one half."""
    right, high = step.modifier("direction") == "R", step.has("HI")
    amount = _amount(step, "b", 64 if step.modifier("type").endswith("64") else 32)
    # A half that is shifted away from the result cannot make it undefined.
    low_half = step.peek("a").bits if right and high else step.read("a")
    high_half = step.peek("c").bits if not (right or high) else step.read("c")
    # A shift by 32 or more gives 0, and an amount below 0 wraps round to such a one.
    if right:
        top = high_half.view(np.int32 if step.modifier("type").startswith("S") else np.uint32)
        upper, beyond = (top >> by.view(top.dtype) for by in (amount, amount - 32))
        lower = np.where(
            amount > 32, beyond, (low_half >> amount | high_half << 32 - amount).view(top.dtype)
        )
    else:
        lower = low_half << amount
        upper = high_half << amount | low_half >> 32 - amount | low_half << amount - 32
    step.write("d", upper if high else lower)


@executes("LOP3", "ULOP3")
def lop3(step: Step) -> None:
    table: int = step.operands["table"]
    sources = []
    for name, weight in zip("abc", (4, 2, 1), strict=True):
        matters = any((table >> row ^ table >> (row ^ weight)) & 1 for row in range(8))
        sources.append(step.read(name) if matters else step.peek(name).bits)
    result, either_way = looked_up(table, *sources), step.peek("p")
    step.write("d", result)
    step.write_value(
        "u",
        Value(
            (result != 0) | either_way.bits, either(step.undefined_mask, either_way.undefined_mask)
        ),
    )


@executes("PRMT", "UPRMT")
def prmt(step: Step) -> None:
    selector, low, high = step.read("b"), step.peek("a"), step.peek("c")
    if mode := step.modifier("mode", ""):
        selector = spread(np.resize(_MODES[mode], 32))[selector & 3]
    result = spread(0)
    for position in range(4):
        nibble = selector >> 4 * position
        byte = np.where(nibble & 4, high.bits, low.bits) >> 8 * (nibble & 3) & 0xFF
        result = result | np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * position
    if low.undefined_mask is not None or high.undefined_mask is not None:
        step.undefined_mask = either(
            step.undefined_mask,
            _undefined_in_permutation(selector, low.undefined_mask, high.undefined_mask),
        )
    step.write("d", result)


def _undefined_in_permutation(selector: Array, *sources: UndefinedMask) -> UndefinedMask:
    """ptxas puts a half or a byte into a register that it never wrote, and uses only that part.

    So such a register does no harm if its bytes stay in place, beside others that are defined.
    """
    # Bit 2 of each nibble says which source it picks.
    picks = [~selector & 0x4444, selector & 0x4444]
    uses = [each != 0 for each in picks]
    undefined = None
    for mine, other in ((0, 1), (1, 0)):
        stays = (selector ^ 0x3210) & (picks[mine] >> 2) * 3 == 0
        theirs = sources[other]
        merged = stays & uses[other] & (True if theirs is None else theirs == 0)
        own = only_where(uses[mine], sources[mine])
        undefined = either(undefined, beyond_registers(own), only_where(~merged, own))
    return undefined


@executes("BMSK", "UBMSK")
def bmsk(step: Step) -> None:
    """B ones, from bit A up."""
    step.write("d", (np.uint64(1) << _amount(step, "b")) - 1 << _amount(step, "a"))


@executes("SGXT", "USGXT")
def sgxt(step: Step) -> None:
    """Extends the low B bits of A."""
    width = _amount(step, "b").astype(np.int64)
    field = step.read("a") & (1 << width) - 1
    step.write("d", field if step.has("U32") else field - (field << 1 & 1 << width))


@executes("POPC", "UPOPC")
def popc(step: Step) -> None:
    step.write("d", np.bitwise_count(_inverted(step, "b")))


@executes("FLO", "UFLO")
def flo(step: Step) -> None:
    """The highest bit that differs from the sign, or -1. SH counts it from the top."""
    bits = _inverted(step, "b")
    bits = bits if step.has("U32") else np.where(bits >> 31, ~bits, bits)
    exponent = (bits.astype(np.float64).view(np.int64) >> 52).astype(np.int32) - 1023
    highest = np.maximum(exponent, -1)
    step.write("d", np.where(bits, 31 - highest, -1) if step.has("SH") else highest)
    step.write("u", bits != 0)


@executes("BREV", "UBREV")
def brev(step: Step) -> None:
    step.write("d", intrinsic("bitreverse", step.read("b")))
