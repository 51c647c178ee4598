"""Conversions among integers and floats."""

import numpy as np

from conformance.emulator.numerics.definedness import routed
from conformance.emulator.numerics.rounding import (
    BF16,
    F16,
    F32,
    TO_INTEGER,
    half_bits,
    in_mode,
    rounded,
    sum_to_odd,
)
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, spread

_FORMATS = {"F16": F16, "BF16": BF16, "F32": F32}
_WHOLE = {"": "", "FLOOR": "RM", "CEIL": "RP", "TRUNC": "RZ"}


def _read_float(step: Step, kind: str, name: str = "b") -> Array:
    if kind == "F64":
        return step.read_double(name)
    values = step.read_float(name) if kind == "F32" else step.read_half(name, _FORMATS[kind])
    return values.astype(np.float64)


def _write_float(step: Step, kind: str, values: Array, mode: str = "") -> None:
    if kind == "F64":
        step.write_double("d", values)
    elif kind == "F32":
        step.write_float("d", rounded(values, F32, mode))
    else:
        step.write("d", half_bits(rounded(values, _FORMATS[kind], mode), _FORMATS[kind]))


def _to_whole(step: Step, values: Array) -> Array:
    return TO_INTEGER[_WHOLE[step.modifier("to_integer")]](values)


def _limits(kind: str) -> tuple[int, int]:
    width = int(kind[1:])
    return (0, 2**width - 1) if kind[0] == "U" else (-(2 ** (width - 1)), 2 ** (width - 1) - 1)


def _dtype(kind: str) -> np.dtype[np.integer]:
    return np.dtype(f"{'u' if kind[0] == 'U' else 'i'}{int(kind[1:]) // 8}")


@executes("I2F", "I2FP")
def i2f(step: Step) -> None:
    source, result = _dtype(step.modifier("source")), step.modifier("result")
    mode = step.modifier("rounding")
    if source.itemsize < 8:
        exact = step.read_part("b", 8 * source.itemsize).astype(source).astype(np.float64)
        _write_float(step, result, exact, mode)
        return
    high = step.read("b", 1).view(f"{source.kind}4") * 2.0**32
    low = step.read("b").astype(np.float64)
    values = in_mode(mode, np.add, high, low) if result == "F64" else sum_to_odd(high, low)
    _write_float(step, result, values, mode)


def _saturated(step: Step, values: Array, kind: str) -> Array:
    """A NaN gives the top bit alone, or with NTZ zero."""
    whole, dtype, (lowest, highest) = _to_whole(step, values), _dtype(kind), _limits(kind)
    too_high = whole >= float(highest + 1)
    inside = np.where(np.isnan(whole) | too_high, 0, np.maximum(whole, lowest)).astype(dtype)
    of_nan = dtype.type(0 if step.has("NTZ") else lowest or highest // 2 + 1)
    return np.where(np.isnan(whole), of_nan, np.where(too_high, dtype.type(highest), inside))


@executes("F2I")
def f2i(step: Step) -> None:
    values = _read_float(step, step.modifier("source"))
    step.write_words("d", _saturated(step, values, step.modifier("result")))


@executes("F2F")
def f2f(step: Step) -> None:
    result, source = step.modifier("result"), step.modifier("source")
    _write_float(step, result, _read_float(step, source), step.modifier("rounding"))


@executes("FRND")
def frnd(step: Step) -> None:
    kind = step.modifier("source")
    _write_float(step, kind, _to_whole(step, _read_float(step, kind)))


def _clamped(step: Step, name: str) -> Array:
    return np.clip(step.read(name).view(np.int32), *_limits(step.modifier("result")))


@executes("I2I")
def i2i(step: Step) -> None:
    step.write("d", _clamped(step, "b"))


@executes("I2IP", "F2IP")
def pack_saturated(step: Step) -> None:
    kind = step.modifier("result")
    width, keeps_high_half = int(kind[1:]), getattr(step.operands["c"], "selector", "") == "H1"

    def field(name: str) -> Value:
        if step.modifier("source") == "F32":
            bits = _saturated(step, _read_float(step, "F32", name), kind)
            bits = np.maximum(bits, 0) if step.has("RELU") else bits
        else:
            bits = _clamped(step, name)
        return Value(spread(bits), step.take_undefined())

    def packed(a: Array, b: Array, c: Array) -> Array:
        rest, ones = c >> 16 if keeps_high_half else c, 2**width - 1
        return (rest << width | a & ones) << width | b & ones

    step.write_value("d", routed(packed, field("a"), field("b"), step.peek("c")))
