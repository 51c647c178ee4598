"""FP32 and FP64 arithmetic."""

import numpy as np

from conformance.emulator.numerics import arithmetic
from conformance.emulator.numerics.arithmetic import with_nan_of
from conformance.emulator.numerics.rounding import (
    BF16,
    F16,
    F32,
    FloatFormat,
    fused,
    half_bits,
    in_mode,
    rounded,
)
from conformance.emulator.semantics.predicates import combined, compare_floats, set_predicates
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.values import Value, joined, spread
from encoder.operands import FloatBits

_SCALES = {"D8": 1 / 8, "D4": 1 / 4, "D2": 1 / 2, "M2": 2.0, "M4": 4.0, "M8": 8.0}


def _half_format(step: Step) -> FloatFormat:
    return BF16 if step.has("BF16") else F16


@executes("FADD")
def fadd(step: Step) -> None:
    a, c = map(step.read_float, "ac")
    step.write_float("d", in_mode(step.modifier("rounding"), np.add, a, c))


@executes("FMUL")
def fmul(step: Step) -> None:
    a, b = step.read_float("a"), step.read_float("b")
    mode, scale = step.modifier("rounding"), _SCALES.get(step.modifier("scale"), 1.0)
    plain = not mode and scale == 1
    step.write_float("d", a * b if plain else rounded(a.astype(np.float64) * scale * b, F32, mode))


@executes("FFMA")
def ffma(step: Step) -> None:
    a, b, c = map(step.read_float, "abc")
    step.write_float("d", in_mode(step.modifier("rounding"), fused, a, b, c))


@executes("FHADD", "FHFMA")
def mixed(step: Step) -> None:
    halves = [step.read_half(name, _half_format(step)) for name in "ab" if name in step.operands]
    operation = fused if "b" in step.operands else np.add
    step.write_float(
        "d", in_mode(step.modifier("rounding"), operation, *halves, step.read_float("c"))
    )


@executes("FMNMX")
def fmnmx(step: Step) -> None:
    a, b, minimum = step.read_float("a"), step.read_float("b"), step.read("p")
    result = arithmetic.extremum(a, b, minimum, nan_wins=step.has("NAN"))
    if step.has("XORSIGN"):  # Of the signs from before any absolute value.
        result = np.copysign(result, (step.read("a") ^ step.read("b")).view(np.float32))
    step.write_float("d", result)


@executes("FSETP")
def fsetp(step: Step) -> None:
    set_predicates(step, compare_floats(step, step.read_float("a"), step.read_float("b")))


@executes("FSET")
def fset(step: Step) -> None:
    holds, undefined = combined(
        step, compare_floats(step, step.read_float("a"), step.read_float("b"))
    )
    step.write_value("d", Value(holds.astype(np.float32).view(np.uint32), undefined))


@executes("FCHK")
def fchk(step: Step) -> None:
    """Whether A / B needs the slow path. The limits are assumed; any safe ones give one result."""
    a, b = ((step.read(name) >> 23 & 0xFF).astype(np.int32) - 127 for name in "ab")
    safe = (a > -103) & (a < 128) & (b > -126) & (b < 125) & (a - b > -125) & (a - b < 127)
    step.write("u", ~safe)


@executes("MUFU")
def mufu(step: Step) -> None:
    function = step.modifier("function")
    if function.endswith("64H"):
        high = step.signed("b", step.read("b", isinstance(step.operands["b"], FloatBits)))
        argument = joined(spread(0), high).view(np.float64)
        step.write(
            "d", arithmetic.approximate(function[:3], argument, 2.0**-1022).view(np.uint64) >> 32
        )
    elif step.modifier("type", ""):
        half = _half_format(step)
        result = rounded(arithmetic.approximate(function, step.read_half("b", half)), half)
        step.write("d", half_bits(result, half))
    else:
        step.write_float("d", rounded(arithmetic.approximate(function, step.read_float("b")), F32))


@executes("DADD")
def dadd(step: Step) -> None:
    a, c = step.read_double("a"), step.read_double("c")
    step.write_double("d", with_nan_of(in_mode(step.modifier("rounding"), np.add, a, c), a, c))


@executes("DMUL")
def dmul(step: Step) -> None:
    a, b = step.read_double("a"), step.read_double("b")
    step.write_double("d", with_nan_of(in_mode(step.modifier("rounding"), np.multiply, a, b), a, b))


@executes("DFMA")
def dfma(step: Step) -> None:
    a, b, c = map(step.read_double, "abc")
    result = in_mode(step.modifier("rounding"), fused, a, b, c)
    step.write_double("d", with_nan_of(result, a, b, a * b, c))


@executes("DSETP")
def dsetp(step: Step) -> None:
    """For MIN and MAX, U says whether to take A, and V whether both are NaN."""
    a, c = step.read_double("a"), step.read_double("c")
    if (extreme := step.modifier("comparison")) in ("MIN", "MAX"):
        set_predicates(
            step, arithmetic.takes_first(a, c, extreme == "MIN"), np.isnan(a) & np.isnan(c)
        )
    else:
        set_predicates(step, compare_floats(step, a, c))
