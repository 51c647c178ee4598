"""HMMA against results that were measured on real GPUs, and against exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from encoder.arch import TENSOR_CORES
from tests.conftest import ROOT
from tests.support.programs import compute

MEASURED = ROOT.parent / "shared" / "data" / "tensor_core"
GPUS = {
    "a100": "sm_80",
    "a2": "sm_86",
    "ada": "sm_89",
    "h100": "sm_90",
    "h200": "sm_90",
    "b200": "sm_100",
}


def through_hmma(a, b, c, arch, bfloat16):
    """Each dot product goes through the instruction's bytes, on the diagonal of a warp's tile."""
    pairs = [np.pad(x, ((0, 0), (0, 16 - x.shape[1]))).view(np.uint32) for x in (a, b)]
    (a_low, a_high), (b_low, b_high) = ((x[:, :4].ravel(), x[:, 4:].ravel()) for x in pairs)
    zero, accumulator = np.zeros_like(a_low), np.repeat(c, 4)
    sources = a_low, zero, a_high, zero, b_low, b_high, zero, zero, *[accumulator] * 4
    body = f"HMMA.16816.F32{'.BF16' * bfloat16} R24, R8, R12, R16"
    d = compute(body, *sources, results=2, tensor_core=arch)
    rows = np.arange(len(c))
    return d[rows % 2, 4 * rows + rows % 8 // 2]


def matches(name, arch):
    if not (MEASURED / f"{name}.npz").exists():
        pytest.skip(f"not run: the measurements are not in {MEASURED}")
    rows = np.load(MEASURED / f"{name}.npz")
    parts = zip(*(np.split(rows[key], 5) for key in "abc"), strict=True)
    d = np.concatenate([through_hmma(*part, arch, name.endswith("bf16")) for part in parts])
    return int((d == rows["d"]).sum())


@pytest.mark.parametrize("kind", ["fp16", "bf16"])
@pytest.mark.parametrize("gpu", GPUS)
def test_every_measured_row_matches(gpu, kind):
    assert matches(f"{gpu}_{kind}", GPUS[gpu]) == 1000


def test_another_architectures_arithmetic_does_not():
    assert matches("h100_fp16", "sm_86") < 950
    assert matches("a2_fp16", "sm_90") < 950


def in_fractions(a, b, c, core, lowest):
    """The published rules for finite values, one scalar at a time."""

    def exponent(value, least):
        return max(math.frexp(value)[1] - 1, least)

    def cut(value, unit):
        return math.trunc(value / Fraction(2) ** unit) * Fraction(2) ** unit

    for start in range(0, 16, core.block):
        pairs = [(x, y) for x, y in zip(a, b, strict=True)][start : start + core.block]
        exponents = [exponent(x, lowest) + exponent(y, lowest) for x, y in pairs if x and y]
        top = max([core.lowest_exponent, *exponents, *[exponent(c, -126)] * bool(c)])
        terms = [Fraction(c), *(Fraction(x) * Fraction(y) for x, y in pairs)]
        total = sum(cut(term, top - core.fraction_bits) for term in terms)
        c = float(cut(total, exponent(total, -126) - 23))
        if abs(c) >= 2.0**128:
            return math.copysign(math.inf, c)
    return c


@pytest.mark.parametrize("arch", ["sm_86", "sm_90"])
@pytest.mark.parametrize("bfloat16", [False, True])
@settings(max_examples=150)
@given(seed=st.integers(0, 2**32), centre=st.floats(0, 1), spread=st.sampled_from([0, 2, 300]))
def test_the_whole_finite_range_follows_the_rules(arch, bfloat16, seed, centre, spread):
    rng, (fraction_bits, top) = np.random.default_rng(seed), (7, 254) if bfloat16 else (10, 30)
    exponents = np.clip(round(centre * top) + rng.integers(-spread, spread + 1, (2, 16)), 0, top)
    patterns = exponents << fraction_bits | rng.integers(0, 2**fraction_bits, (2, 16))
    patterns = (patterns * (rng.random((2, 16)) < 0.8) | rng.integers(0, 2, (2, 16)) << 15).astype(
        "u2"
    )
    a, b = ((patterns.astype("u4") << 16).view("f4") if bfloat16 else patterns.view("f2")).tolist()
    with np.errstate(all="ignore"):
        c = np.nan_to_num(np.float32(rng.choice([0, 1e-40, 1, a[0] * b[1]])))
    left, right = patterns[:, None].repeat(8, axis=1)
    got = through_hmma(left, right, np.full(8, c).view(np.uint32), arch, bfloat16)[0]
    wanted = in_fractions(a, b, float(c), TENSOR_CORES[arch], -126 if bfloat16 else -14)
    assert got.tobytes() == np.float32(wanted).tobytes()


def test_nans_and_infinities():
    a, b = np.zeros((2, 8, 16), np.float16)
    a[:4, 0], b[:4, 0] = [np.nan, np.inf, np.inf, -np.inf], [0, 0, 1, 1]
    a[2, 9], b[2, 9] = np.inf, -1
    c = np.array([0, 0, 0, 0, np.inf, -0.0, np.nan, 1], np.float32).view(np.uint32)
    d = through_hmma(a.view(np.uint16), b.view(np.uint16), c, "sm_86", bfloat16=False)
    nan = 0x7FFFFFFF
    assert d.tolist() == [nan, nan, nan, 0xFF800000, 0x7F800000, 0, nan, 0x3F800000]
