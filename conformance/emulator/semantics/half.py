"""Arithmetic on pairs of FP16 or BF16 values. A pair is an array of two rows, the low one first."""

import numpy as np

from conformance.emulator import arithmetic
from conformance.emulator.rounding import (
    BF16,
    F16,
    FloatFormat,
    half_bits,
    half_values,
    multiply_add,
    rounded,
)
from conformance.emulator.semantics.predicates import combined, compare_floats, set_predicates
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either
from encoder.operands import FloatBits
from reference_kernels.model.subnormals import flush

_TINY = 2.0**F16.lowest_exponent
_SWIZZLES = {"": (0, 16), "H0_H0": (0, 0), "H1_H1": (16, 16), "H0_NH1": (16, 0)}
"""Where the low and the high value lie. A selector names the high one first, and N negates."""


def _format(step: Step) -> FloatFormat:
    return BF16 if step.has("BF16_V2") else F16


def _under_ftz(step: Step, values: Array) -> Array:
    return flush(values, _TINY) if step.has("FTZ") else values


def _bare_pair(step: Step, name: str) -> Array:
    """Before the operand's signs."""
    operand = step.operands[name]
    if isinstance(operand, FloatBits):
        halves = [
            [each.value >> each.width - 16] for each in (operand, step.operands[f"{name}_high"])
        ]
        return half_values(np.array(halves, np.uint32), _format(step))
    shifts = np.array(_SWIZZLES[operand.selector], np.uint32)[:, None]
    values = half_values(step.read(name) >> shifts, _format(step))
    return np.stack([-values[0], values[1]]) if operand.selector == "H0_NH1" else values


def _pair(step: Step, name: str) -> Array:
    return _under_ftz(
        step, step.signed(name, _bare_pair(step, name).view(np.uint32)).view(np.float32)
    )


def _write(step: Step, values: Array) -> None:
    values = _under_ftz(step, values)
    if step.has("SAT"):
        values = arithmetic.saturate(values)
    if step.has("RELU"):
        values = arithmetic.rectify(values)
    low, high = half_bits(values, _format(step))
    step.write("d", high << 16 | low)


@executes("HADD2")
def hadd2(step: Step) -> None:
    a, c = _pair(step, "a"), _pair(step, "c")
    if step.has("F32"):
        step.write_float("d", a[0] + c[0])
    else:
        _write(step, rounded(a.astype(np.float64) + c, F16))


@executes("HMUL2")
def hmul2(step: Step) -> None:
    _write(step, rounded(_pair(step, "a") * _pair(step, "b"), F16))


@executes("HFMA2")
def hfma2(step: Step) -> None:
    a, b, c = (_pair(step, name) for name in "abc")
    _write(step, multiply_add(a, b, c, _format(step)))


@executes("HMNMX2")
def hmnmx2(step: Step) -> None:
    a, b, minimum = _pair(step, "a"), _pair(step, "b"), step.read("p")
    result = arithmetic.extremum(a, b, minimum, nan_wins=step.has("NAN"))
    if step.has("XORSIGN"):
        signs = _bare_pair(step, "a").view(np.uint32) ^ _bare_pair(step, "b").view(np.uint32)
        result = np.copysign(result, signs.view(np.float32))
    _write(step, result)


@executes("HSET2")
def hset2(step: Step) -> None:
    low, high = (
        combined(step, each) for each in compare_floats(step, _pair(step, "a"), _pair(step, "c"))
    )
    true = np.uint32(0x3C00 if step.has("BF") else 0xFFFF)
    step.write_value(
        "d",
        Value(
            high.bits * true << 16 | low.bits * true,
            either(low.undefined_mask, high.undefined_mask),
        ),
    )


@executes("HSETP2")
def hsetp2(step: Step) -> None:
    low, high = compare_floats(step, _pair(step, "a"), _pair(step, "c"))
    if step.has("H_AND"):
        set_predicates(step, low & high)
    else:
        set_predicates(step, low, high)
