"""The tensor core's arithmetic against the published rules, worked out in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.suite.corpus.ieee import HALF
from conformance.suite.corpus.products import float_type
from encoder.arch import get_arch
from encoder.arch.tensor_cores import PACKED_FP4
from reference_kernels.model.data import float_info
from tests.support.fragments import EXTRA, A, B, C, accumulator, fragments, result, run_on_warp

F32 = np.dtype(np.float32)
ANY_SIZES = {
    "seed": st.integers(0, 2**32),
    "centre": st.floats(0, 1),
    "spread": st.sampled_from([0.01, 0.1, 1]),
}
CHECKED = [(0, 0), (13, 5)]
"""Fractions are slow, so only these elements are worked out."""


def multiply(opcode, arch, a, bt, c, scales=()):
    sources = {A: fragments(a), B: fragments(bt), C: accumulator(c), EXTRA: scales}
    marks = (".ROW", ".COL") if opcode[0] == "Q" and arch == "sm_89" else ("", "")
    body = "{} R24, R8{}, R12{}, R16".format(opcode, *marks) + (", R20, R21, URZ" if scales else "")
    return result(run_on_warp(body, arch, sources, len(sources[C])), c.dtype)


def finite(rng, dtype, shape, centre, spread):
    """Around a place in the type's range, with both signs and some zeros."""
    unsigned = np.dtype(f"u{dtype.itemsize}")
    top = int(np.array(float_info(dtype).max, dtype).view(unsigned))
    codes = (np.clip(centre + rng.uniform(-spread, spread, shape), 0, 1) * top).astype(unsigned)
    signed = codes.view(dtype).astype(float) * rng.choice([-1, 1, -1, 1, 0], shape)
    return signed.astype(dtype)


def exponent(value, lowest):
    return max(math.frexp(value)[1] - 1, lowest)


def exponent_of(value):
    return exponent(float(value), float_info(value.dtype).minexp)


def cut(value, unit):
    return math.trunc(value / Fraction(2) ** unit) * Fraction(2) ** unit


def added(terms, c, adder):
    """`terms` are pairs of a value and the exponent that it counts as having."""
    for start in range(0, len(terms), adder.block):
        block = [*terms[start : start + adder.block], (Fraction(float(c)), exponent_of(c))]
        top = max([adder.lowest_exponent, *(size for value, size in block if value)])
        total = sum(cut(value, top - adder.fraction_bits) for value, _ in block)
        with np.errstate(over="ignore"):
            if c.dtype == F32:
                c = np.float32(cut(total, exponent(total, -126) - adder.sum_bits))
            else:
                c = np.float16(HALF.convert(np.array([total]))[0] + 0)
        if np.isinf(c):
            break
    return c


def products(row, column):
    return [
        (Fraction(float(x)) * Fraction(float(y)), exponent_of(x) + exponent_of(y))
        for x, y in zip(row, column, strict=True)
    ]


def accumulators_near(rng, sums, dtype):
    largest = float(float_info(dtype).max)
    c = rng.choice([0, 1e-40, 1e-7, 1], sums.shape) + sums * rng.choice([0, -1, 0.3], sums.shape)
    return c.clip(-largest, largest).astype(dtype)


@pytest.mark.parametrize(
    ("arch", "opcode", "a_type", "b_type"),
    [
        ("sm_86", "HMMA.16816.F32", "f16", "f16"),
        ("sm_86", "HMMA.16816.F32.BF16", "bf16", "bf16"),
        ("sm_86", "HMMA.16816.F16", "f16", "f16"),
        ("sm_90", "HMMA.16816.F32", "f16", "f16"),
        ("sm_90", "HMMA.16816.F32.BF16", "bf16", "bf16"),
        ("sm_89", "QMMA.16832.F32.E4M3.E5M2", "e4m3", "e5m2"),
        ("sm_89", "QMMA.16832.F16.E4M3.E4M3", "e4m3", "e4m3"),
        ("sm_120", "QMMA.16832.F32.E4M3.E5M2", "e4m3", "e5m2"),
    ],
)
@settings(max_examples=40)
@given(**ANY_SIZES)
def test_the_whole_finite_range_follows_the_rules(
    arch, opcode, a_type, b_type, seed, centre, spread
):
    rng, core = np.random.default_rng(seed), get_arch(arch).tensor_core
    depth, adder = (32, core.fp8) if opcode[0] == "Q" else (16, core.halves)
    a = finite(rng, float_type(a_type), (16, depth), centre, spread)
    bt = finite(rng, float_type(b_type), (8, depth), centre, spread)
    sums = a.astype(float) @ bt.astype(float).T
    c = accumulators_near(rng, sums, np.dtype(np.float16) if ".F16" in opcode else F32)
    d = multiply(opcode, arch, a, bt, c)
    for row, column in CHECKED:
        wanted = added(products(a[row], bt[column]), c[row, column], adder)
        assert d[row, column].tobytes() == wanted.tobytes()


def test_the_largest_sum_of_32_products_does_not_wrap():
    a = np.full((16, 32), 1.875, float_type("e4m3"))
    bt = np.full((8, 32), 1.75, float_type("e5m2"))
    d = multiply("QMMA.16832.F32.E4M3.E5M2", "sm_120", a, bt, np.zeros((16, 8), F32))
    assert (d == 32 * 1.875 * 1.75).all()


def scales_of(rng, kind, count, centre, spread):
    """Those of A, those of B, and the two registers that hold them if the selectors are 0."""
    top = 254 if kind == "ue8m0" else 126
    codes = (np.clip(centre + rng.uniform(-spread, spread, (24, 4)), 0, 1) * top).astype(np.uint8)
    words, scales = codes.view(np.uint32).ravel(), codes.view(float_type(kind))[:, :count]
    registers = np.zeros((2, 8, 4), np.uint32)
    registers[0, :, 0], registers[0, :, 1], registers[1, :, 0] = np.split(words, 3)
    return scales[:16], scales[16:], [*registers.reshape(2, 32)]


def scaled(value, size, x, y):
    return value * Fraction(float(x)) * Fraction(float(y)), size + exponent_of(x) + exponent_of(y)


@settings(max_examples=25)
@given(**ANY_SIZES)
def test_the_scales_of_fp8_go_into_each_exponent(seed, centre, spread):
    rng = np.random.default_rng(seed)
    a, bt = (finite(rng, float_type("e4m3"), (rows, 32), 0.5, 0.5) for rows in (16, 8))
    sa, sb, registers = scales_of(rng, "ue8m0", 1, centre, spread)
    c = accumulators_near(rng, sa.astype(float) @ sb.astype(float).T, F32)
    d = multiply("QMMA.SF.16832.F32.E4M3.E4M3.E8", "sm_120", a, bt, c, registers)
    for row, column in CHECKED:
        terms = [scaled(*term, *sa[row], *sb[column]) for term in products(a[row], bt[column])]
        wanted = added(terms, c[row, column], get_arch("sm_120").tensor_core.fp8)
        assert d[row, column].tobytes() == wanted.tobytes()


@pytest.mark.parametrize(
    ("suffix", "kind", "count"),
    [("E8", "ue8m0", 2), ("E8.4X", "ue8m0", 4), ("UE4M3.4X", "ue4m3", 4)],
)
@settings(max_examples=25)
@given(**ANY_SIZES)
def test_packed_fp4_adds_exact_sums_of_sixteen(suffix, kind, count, seed, centre, spread):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 16, (24, 64), np.uint8)
    values, packed = (
        codes.view(float_type("e2m1")).astype(float),
        codes[:, ::2] | codes[:, 1::2] << 4,
    )
    sa, sb, registers = scales_of(rng, kind, count, centre, spread)
    c = accumulators_near(rng, sa.astype(float) @ sb.astype(float).T, F32)
    opcode = f"OMMA.SF.16864.F32.E2M1.E2M1.{suffix}"
    d = multiply(opcode, "sm_120", packed[:16], packed[16:], c, registers)
    for row, column in CHECKED:
        sums = (values[row] * values[16 + column]).reshape(4, 16).sum(axis=1)
        runs = zip(sums, sa[row].repeat(4 // count), sb[column].repeat(4 // count), strict=True)
        terms = [scaled(Fraction(total), 0, x, y) for total, x, y in runs]
        assert d[row, column].tobytes() == added(terms, c[row, column], PACKED_FP4).tobytes()


NAN = 0x7FFFFFFF


@pytest.mark.parametrize(
    ("arch", "opcode", "kind"),
    [("sm_86", "HMMA.16816.F32", "f16"), ("sm_89", "QMMA.16832.F32.E5M2.E5M2", "e5m2")],
)
def test_nans_and_infinities(arch, opcode, kind):
    a, bt = np.zeros((2, 16, 32 // float_type(kind).itemsize), float_type(kind))
    a[:4, 0], bt[:4, 0] = [np.nan, np.inf, np.inf, -np.inf], [0, 0, 1, 1]
    a[2, -1], bt[2, -1] = np.inf, -1
    c = np.tile(np.array([0, 0, 0, 0, np.inf, -0.0, np.nan, 1], F32), (16, 1))
    d = multiply(opcode, arch, a, bt[:8], c).view(np.uint32).diagonal()
    assert d.tolist() == [NAN, NAN, NAN, 0xFF800000, 0x7F800000, 0, NAN, 0x3F800000]


@pytest.mark.parametrize(
    "opcode", ["QMMA.SF.16832.F32.E4M3.E4M3.E8", "OMMA.SF.16864.F32.E2M1.E2M1.E8"]
)
def test_a_scale_that_is_nan_spoils_its_row_even_of_zeros(opcode):
    zeros, of_a = np.zeros((16, 32), np.uint8), np.where(np.arange(32) == 12, 0x7FFF, 0x7F7F)
    d = multiply(opcode, "sm_120", zeros, zeros[:8], np.ones((16, 8), F32), [of_a, 0x7F7F])
    assert (d[3].view(np.uint32) == NAN).all()
    assert (np.delete(d, 3, axis=0) == 1).all()
