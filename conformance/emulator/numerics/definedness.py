"""Which bits of a result are undefined, where some of its sources' bits are.

These are exact where bits only move or are masked, and otherwise never call too few undefined. The
rule for sums is that of Valgrind's Memcheck (Seward and Nethercote, 2005). Where every source is
known to be defined, none of them adds any code.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from conformance.emulator.values import (
    USED,
    Array,
    UndefinedMask,
    Value,
    either,
    in_bits,
    only_where,
    spoiling,
    undefined_bits,
)

Rule = Callable[..., Array]


def _result(bits: Array, sources: Sequence[Value], rule: Callable[[], Array]) -> Value:
    """`rule` gives the undefined bits. A result that is one of the sources is only a copy."""
    if (undefined := either(*(each.undefined_mask for each in sources))) is None:
        return Value(bits)
    unknown = rule()
    is_copy = np.zeros_like(unknown) != 0
    for each in sources:
        is_copy |= (each.bits == bits) & (undefined_bits(each.undefined_mask) == unknown)
    return Value(bits, in_bits(np.where(is_copy, undefined, undefined | USED), unknown))


def _unknown(value: Value) -> Array:
    return undefined_bits(value.undefined_mask)


def routed(function: Rule, *sources: Value) -> Value:
    """For a function in which each bit of the result is zero or one bit of a source."""
    bits = function(*(each.bits for each in sources))
    return _result(bits, sources, lambda: function(*map(_unknown, sources)))


def packed_halves(low: Value, high: Value) -> Value:
    """Each is 16 bits, and undefined as a whole or not at all."""
    undefined = either(
        spoiling(low.undefined_mask, 0xFFFF), spoiling(high.undefined_mask, 0xFFFF0000)
    )
    return Value(high.bits << 16 | low.bits, undefined)


def bitwise(function: Rule, *sources: Value) -> Value:
    """For logic on words or on predicates: undefined where an undefined bit could change it."""
    bits = function(*(each.bits for each in sources))
    is_predicate = bits.dtype == np.bool_

    def changes() -> Array:
        options = [
            [known]
            if each is None
            else [known, known ^ (each != 0 if is_predicate else undefined_bits(each))]
            for known, each in sources
        ]
        changed = np.zeros_like(bits)
        for inputs in product(*options):
            changed |= function(*inputs) ^ bits
        return changed

    if not is_predicate:
        return _result(bits, sources, changes)
    undefined = either(*(each.undefined_mask for each in sources))
    return Value(bits, None if undefined is None else only_where(changes(), undefined))


def added(a: Value, b: Value) -> Value:
    def rule() -> Array:
        x, y = _unknown(a), _unknown(b)
        return x | y | ((a.bits & ~x) + (b.bits & ~y)) ^ ((a.bits | x) + (b.bits | y))

    return _result(a.bits + b.bits, (a, b), rule)


def multiplied(a: Value, b: Value) -> Value:
    """The low word. By a power of two it is a shift, and otherwise a bit reaches all above it."""

    def rule() -> Array:
        x, y = _unknown(a), _unknown(b)
        upwards = x | y | -(x | y)
        by_b = np.where((y == 0) & (b.bits & b.bits - 1 == 0), x * b.bits, upwards)
        return np.where((x == 0) & (a.bits & a.bits - 1 == 0), y * a.bits, by_b)

    return _result(a.bits * b.bits, (a, b), rule)


def of_equality(a: Value, b: Value) -> UndefinedMask:
    """One defined bit that differs settles it."""
    if (undefined := either(a.undefined_mask, b.undefined_mask)) is None:
        return None
    return spoiling(only_where((a.bits ^ b.bits) & ~(_unknown(a) | _unknown(b)) == 0, undefined))


def of_order(compare: Rule, a: Value, b: Value, *, is_signed: bool) -> UndefinedMask:
    """It is defined if it comes out the same at both extremes."""
    if (undefined := either(a.undefined_mask, b.undefined_mask)) is None:
        return None
    x, y, bias = _unknown(a), _unknown(b), 2**31 if is_signed else 0
    first, second = a.bits ^ bias, b.bits ^ bias
    varies = compare(first & ~x, second | y) != compare(first | x, second & ~y)
    return spoiling(only_where(varies, undefined))
