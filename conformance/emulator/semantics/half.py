"""Arithmetic on pairs of FP16 or BF16 values. A pair is all low halves, then all high ones."""

from functools import partial, reduce

import numpy as np

from conformance.emulator.numerics import arithmetic
from conformance.emulator.numerics.definedness import bitwise, packed_halves
from conformance.emulator.numerics.rounding import (
    BF16,
    F16,
    FloatFormat,
    half_bits,
    half_values,
    rounded,
    sum_to_odd,
)
from conformance.emulator.semantics.predicates import combined, compare_floats, set_predicates
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Array, UndefinedMask, Value, either, spoiling, within
from encoder.operands import FloatBits, Register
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
        low, high = (step.read(each) >> operand.width - 16 for each in (name, f"{name}_high"))
    else:
        low, high = (step.peek(name).bits >> shift for shift in _SWIZZLES[operand.selector])
        low = low ^ 0x8000 if operand.selector == "H0_NH1" else low
    return half_values(np.concatenate([low, high]), _format(step))


def _pair(step: Step, name: str) -> Array:
    return _under_ftz(
        step, step.signed(name, _bare_pair(step, name).view(np.uint32)).view(np.float32)
    )


def _undefined(step: Step, side: int) -> UndefinedMask:
    """For the low or the high result, which depends on one half of each source."""
    undefined = step.undefined_mask
    for name in "abc":
        if isinstance(operand := step.operands.get(name), Register):
            half = 0xFFFF << _SWIZZLES[operand.selector][side]
            undefined = either(undefined, spoiling(within(step.peek(name).undefined_mask, half)))
    return undefined


def _sides(step: Step, both: Array) -> list[Value]:
    return [Value(bits, _undefined(step, side)) for side, bits in enumerate(np.split(both, 2))]


def _write(step: Step, values: Array) -> None:
    values = _under_ftz(step, values)
    if step.has("SAT"):
        values = arithmetic.saturate(values)
    if step.has("RELU"):
        values = arithmetic.rectify(values)
    step.write_value("d", packed_halves(*_sides(step, half_bits(values, _format(step)))))


@executes("HADD2")
def hadd2(step: Step) -> None:
    a, c = _pair(step, "a"), _pair(step, "c")
    if step.has("F32"):
        step.undefined_mask = _undefined(step, 0)
        step.write_float("d", np.split(a + c, 2)[0])
    else:
        _write(step, rounded(a.astype(np.float64) + c, _format(step)))


@executes("HMUL2")
def hmul2(step: Step) -> None:
    _write(step, rounded(_pair(step, "a").astype(np.float64) * _pair(step, "b"), _format(step)))


@executes("HFMA2")
def hfma2(step: Step) -> None:
    a, b, c = (_pair(step, name) for name in "abc")
    _write(step, rounded(sum_to_odd(a.astype(np.float64) * b, c.astype(np.float64)), _format(step)))


@executes("HMNMX2", "VHMNMX")
def hmnmx2(step: Step) -> None:
    names = [name for name in "abc" if name in step.operands]
    extremum = partial(arithmetic.extremum, minimum=step.read("p"), nan_wins=step.has("NAN"))
    result = reduce(extremum, [_pair(step, name) for name in names])
    if step.has("XORSIGN"):
        signs = reduce(np.bitwise_xor, [_bare_pair(step, name).view(np.uint32) for name in names])
        result = np.copysign(result, signs.view(np.float32))
    _write(step, result)


def _compare_pairs(step: Step) -> list[Value]:
    return _sides(step, compare_floats(step, _pair(step, "a"), _pair(step, "c")))


@executes("HSET2")
def hset2(step: Step) -> None:
    one = 0x3F80 if _format(step) is BF16 else 0x3C00
    true = np.uint32(one if step.has("BF") else 0xFFFF)
    outcomes = [combined(step, each) for each in _compare_pairs(step)]
    low, high = (each._replace(bits=each.bits * true) for each in outcomes)
    step.write_value("d", packed_halves(low, high))


@executes("HSETP2")
def hsetp2(step: Step) -> None:
    low, high = _compare_pairs(step)
    if step.has("H_AND"):
        set_predicates(step, bitwise(np.bitwise_and, low, high))
    else:
        set_predicates(step, low, high)
