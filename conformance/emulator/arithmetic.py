"""Floating-point operations, bit for bit, where NumPy's own would differ from the hardware's."""

from collections.abc import Callable

import numpy as np

from conformance.emulator.values import Array

CANONICAL_NAN = np.uint32(0x7FFFFFFF)
SIGN = np.uint32(0x80000000)
_EXPONENT = np.uint32(0x7F800000)
_TINY = 2.0**-126


def result_bits(values: Array) -> Array:
    """Reported: every NaN that FP32 arithmetic produces is 0x7fffffff."""
    return np.where(np.isnan(values), CANONICAL_NAN, values.view(np.uint32))


def flush(values: Array) -> Array:
    """Subnormals become zeros of their sign."""
    bits = values.view(np.uint32)
    return np.where(bits & _EXPONENT, bits, bits & SIGN).view(np.float32)


def fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """Rounds once: the float64 sum is rounded to odd first (Boldo and Melquiond, 2008)."""
    product, addend = a.astype(np.float64) * b, c.astype(np.float64)
    total = product + addend
    absorbed = total - product
    lost = (product - (total - absorbed)) + (addend - absorbed)
    nudged = np.isfinite(total) & (lost != 0) & (total.view(np.int64) & 1 == 0)
    odd = np.nextafter(total, np.copysign(np.inf, lost))
    return np.where(nudged, odd, total).astype(np.float32)


def extremum(a: Array, b: Array, minimum: Array, *, nan_wins: bool) -> Array:
    """-0 ranks below +0, and a NaN loses to a number unless `nan_wins`."""

    def rank(values: Array) -> Array:
        bits = values.view(np.int32)
        return np.asarray(bits ^ (bits >> 31 & 0x7FFFFFFF))

    takes_a = (rank(a) < rank(b)) == minimum
    a_is_nan, b_is_nan = np.isnan(a), np.isnan(b)
    if nan_wins:
        return np.where(a_is_nan | (takes_a & ~b_is_nan), a, b)
    return np.where(b_is_nan | (takes_a & ~a_is_nan), a, b)


def _sine_of_turns(turns: Array) -> Array:
    return np.asarray(np.sin(2 * np.pi * (turns - np.rint(turns))))


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "EX2": np.exp2,
    "LG2": np.log2,
    "RCP": np.reciprocal,
    "RSQ": lambda x: 1 / np.sqrt(x),
    "SQRT": np.sqrt,
    # ptxas multiplies by 1 / 2pi first, so the argument counts turns.
    "SIN": _sine_of_turns,
    "COS": lambda turns: _sine_of_turns(np.fmod(turns, 1) + 0.25),
}


def approximate(function: str, argument: Array) -> Array:
    """MUFU, modelled as correctly rounded with flushing. The hardware may be 2 ulp away."""
    if function == "TANH":  # Published: the one function that keeps subnormals.
        return np.asarray(np.tanh(argument.astype(np.float64)), np.float32)
    exact = _FUNCTIONS[function](flush(argument).astype(np.float64))
    return np.where(np.abs(exact) < _TINY, np.copysign(0, exact), exact).astype(np.float32)


def narrow(values: Array, *, bfloat16: bool) -> Array:
    """The FP16 or BF16 nearest each FP32, in the low half of a word."""
    if bfloat16:
        bits = values.view(np.uint32)
        halves = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    else:
        halves = values.astype(np.float16).view(np.uint16).astype(np.uint32)
    return np.where(np.isnan(values), np.uint32(0x7FFF), halves)
