"""Floating-point arithmetic and conversions."""

import numpy as np

from conformance.emulator import arithmetic
from conformance.emulator.semantics.integer import COMPARISONS, set_predicates
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step


@executes("FADD")
def fadd(step: Step) -> None:
    step.write_float("d", step.read_float("a") + step.read_float("c"))


@executes("FMUL")
def fmul(step: Step) -> None:
    step.write_float("d", step.read_float("a") * step.read_float("b"))


@executes("FFMA")
def ffma(step: Step) -> None:
    step.write_float("d", arithmetic.fused_multiply_add(*map(step.read_float, "abc")))


@executes("FMNMX")
def fmnmx(step: Step) -> None:
    a, b, minimum = step.read_float("a"), step.read_float("b"), step.read("p")
    step.write_float("d", arithmetic.extremum(a, b, minimum, nan_wins="NAN" in step.modifiers))


@executes("FSETP")
def fsetp(step: Step) -> None:
    a, b = step.read_float("a"), step.read_float("b")
    unordered, comparison = np.isnan(a) | np.isnan(b), step.modifiers[0]
    if ordered := COMPARISONS.get(comparison.removesuffix("U")):
        holds = np.where(unordered, comparison.endswith("U"), ordered(a, b))
    else:
        holds = np.where(unordered, comparison in ("NAN", "T"), comparison in ("NUM", "T"))
    set_predicates(step, holds)


@executes("MUFU")
def mufu(step: Step) -> None:
    step.write_float("d", arithmetic.approximate(step.modifiers[0], step.read_float("b")))


@executes("I2FP")
def i2fp(step: Step) -> None:
    integers = step.read("b").view(np.int32 if "S32" in step.modifiers else np.uint32)
    step.write_float("d", integers.astype(np.float32))


@executes("F2FP")
def f2fp(step: Step) -> None:
    bfloat16 = "BF16" in step.modifiers
    high, low = (arithmetic.narrow(step.read_float(name), bfloat16=bfloat16) for name in "ab")
    step.write("d", high << 16 | low)


@executes("HADD2")
def hadd2(step: Step) -> None:
    """Its first source is -0, so the sum is the selected half, widened."""
    shift = 16 if step.operands["c"].half == "H1_H1" else 0
    widened = (step.read("c") >> shift).astype(np.uint16).view(np.float16).astype(np.float32)
    step.write_float("d", step.signed("c", widened.view(np.uint32)).view(np.float32))


@executes("DADD")
def dadd(step: Step) -> None:
    step.write_pair("d", (step.read_double("a") + step.read_double("c")).view(np.uint64))


@executes("DMUL")
def dmul(step: Step) -> None:
    step.write_pair("d", (step.read_double("a") * step.read_double("b")).view(np.uint64))
