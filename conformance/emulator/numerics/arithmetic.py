"""Floating-point operations, bit for bit, where a CPU's own would differ from the hardware's."""

from collections.abc import Callable

import numpy as np

from conformance.emulator.values import Array
from reference_kernels.model.contract import TINY
from reference_kernels.model.subnormals import flush

CANONICAL_NAN = np.uint32(0x7FFFFFFF)
SIGN = np.uint32(0x80000000)
_QUIET = 1 << 51


def result_bits(values: Array) -> Array:
    """Reported: every NaN that FP32 arithmetic produces is 0x7fffffff."""
    return np.where(np.isnan(values), CANONICAL_NAN, values.view(np.uint32))


def saturate(values: Array) -> Array:
    """To the range 0 to 1, with NaN and -0 becoming +0."""
    return np.where(values > 0, np.minimum(values, 1), values.dtype.type(0))


def rectify(values: Array) -> Array:
    """What is not positive becomes +0, and a NaN stays."""
    return np.where(values <= 0, values.dtype.type(0), values)


def takes_first(a: Array, b: Array, minimum: Array | bool) -> Array:
    """Whether a minimum, or else a maximum, takes A. -0 ranks below +0, and a NaN always loses."""
    below = (a < b) | ((a == b) & np.signbit(a))
    return np.isnan(b) | ((below == minimum) & ~np.isnan(a))


def extremum(a: Array, b: Array, minimum: Array, *, nan_wins: bool) -> Array:
    chosen = np.where(takes_first(a, b, minimum), a, b)
    return np.where(np.isnan(a) | np.isnan(b), a.dtype.type(np.nan), chosen) if nan_wins else chosen


def with_nan_of(result: Array, *sources: Array) -> Array:
    """An FP64 operation passes on the first NaN among its sources, made quiet."""
    bits = result.view(np.uint64)
    for each in reversed(sources):
        bits = np.where(np.isnan(each), each.view(np.uint64) | _QUIET, bits)
    return bits.view(np.float64)


def _sine_of_turns(turns: Array) -> Array:
    return np.sin(2 * np.pi * (turns - np.rint(turns)))


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "EX2": np.exp2,
    "LG2": np.log2,
    "RCP": np.reciprocal,
    "RSQ": lambda x: 1 / np.sqrt(x),
    "SQRT": np.sqrt,
    # ptxas multiplies by 1 / 2pi first, so the argument counts turns.
    "SIN": _sine_of_turns,
    "COS": lambda turns: _sine_of_turns(turns - np.trunc(turns) + 0.25),
}


def approximate(function: str, argument: Array, tiny: float = TINY) -> Array:
    """MUFU in binary64, for the caller to round. What is below `tiny` is flushed, in and out.

    So it is modelled as correctly rounded, where the hardware may be 2 ulp away.
    """
    if function == "TANH":  # Published: the one function that keeps subnormals.
        return np.tanh(argument.astype(np.float64))
    return flush(_FUNCTIONS[function](flush(argument.astype(np.float64), tiny)), tiny)
