"""What the derived bounds pass and fail. The ops are NumPy's, so each method is plain to see."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from conformance import BadInput, WrongAnswer, verify_op
from conformance.judge.searching import NothingTested

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")
F32 = np.float32
ROWS = {"rows": range(1, 4), "width": range(1, 5000)}


def check(run, reference, dtype="float32", sizes=ROWS, **options):
    return verify_op(run, reference, {"x": f"{dtype}[rows, width]"}, sizes, **options)


def in_order(x, dtype=F32):
    total = np.zeros(len(x), dtype)
    if dtype == F32:
        return np.cumsum(x, axis=1, dtype=F32)[:, -1]
    for column in x.T:
        total += column.astype(dtype)
    return total


def total(x):
    return x.sum(axis=1)


def softmax(x, add=total):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / add(powers)[:, None]


ORDERS = {
    "as it comes": in_order,
    "backwards": lambda x: in_order(x[:, ::-1]),
    "rising": lambda x: in_order(np.sort(x, axis=1)),
    "largest first": lambda x: in_order(np.take_along_axis(x, np.argsort(-abs(x), axis=1), 1)),
    "pairwise": total,
}


@pytest.mark.parametrize("order", ORDERS)
def test_fp32_sums_pass_in_any_order(order):
    assert check(ORDERS[order], total).passed == 100
    assert check(lambda x: softmax(x, ORDERS[order]), softmax, examples=40).passed == 40


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("sizes", [{"rows": 2, "width": range(1, 300)}, {"rows": 2, "width": 4096}])
def test_half_precision_sums_and_dropped_tails_fail(dtype, sizes):
    half = bfloat16 if dtype == "bfloat16" else np.float16
    assert check(lambda x: total(x.astype(F32)).astype(dtype), total, dtype, sizes).passed
    with pytest.raises(WrongAnswer, match="are wrong"), np.errstate(all="ignore"):
        check(lambda x: in_order(x, half).astype(dtype), total, dtype, sizes)
    with pytest.raises(WrongAnswer, match="are wrong"):
        check(
            lambda x: total(x.astype(F32)[:, : max(x.shape[1] - 1, 1)]).astype(dtype),
            total,
            dtype,
            sizes,
        )


@pytest.mark.parametrize("width", [7, 50_257])
def test_a_bf16_softmax_is_not_three_percent_off_or_zeros(width):
    def scaled(factor):
        return lambda x: (softmax(x.astype(F32)) * factor).astype(bfloat16)

    sizes = {"rows": 1, "width": width}
    assert check(scaled(1), softmax, "bfloat16", sizes, examples=18).passed
    for factor in (1.03, 0.97, 0):
        with pytest.raises(WrongAnswer):
            check(scaled(factor), softmax, "bfloat16", sizes)


def test_fp32_and_fp64_are_held_to_their_own_precision():
    with pytest.raises(WrongAnswer):
        check(lambda x: np.sin(x).astype(np.float16).astype(F32), lambda x: np.sin(x), "float32")
    assert check(lambda x: np.cumsum(x, axis=1)[:, -1], total, "float64").passed
    with pytest.raises(WrongAnswer):
        check(lambda x: total(x.astype(F32)).astype(float), total, "float64")


def test_what_cancels_inside_the_reference_is_allowed_for():
    erf = np.vectorize(math.erf)

    def gelu(x):
        return x * (1 + erf(x / np.sqrt(2)).astype(F32)) / 2

    sizes = {"rows": 1, "width": range(1, 200)}
    assert check(gelu, lambda x: x * (1 + erf(x / np.sqrt(2))) / 2, sizes=sizes).passed
    with np.errstate(over="ignore"):
        assert check(lambda x: 2 / (1 + np.exp(-2 * x)) - 1, lambda x: np.tanh(x)).passed


def test_a_comparison_in_the_reference_is_not_blurred():
    def largest(x):
        return x * (x == x.max(axis=1, keepdims=True))

    with pytest.raises(WrongAnswer):
        check(lambda x: largest(x) * F32(1.001), largest, examples=1)


def test_a_reference_in_torch_or_one_that_insists_on_float64():
    torch = pytest.importorskip("torch")

    def strict(x):
        assert type(x) is np.ndarray
        assert x.dtype == np.float64
        return softmax(x)

    for reference in (lambda x: torch.from_numpy(x).softmax(1), strict):
        assert check(lambda x: softmax(x, in_order), reference, examples=20).passed
        with pytest.raises(WrongAnswer):
            check(lambda x: softmax(x) * F32(1.0001), reference)


def test_overflow_and_saturation():
    with np.errstate(over="ignore"):
        assert check(lambda x: x * x, lambda x: x * x, "float16").passed
        with pytest.raises(WrongAnswer, match="is inf"):
            check(lambda x: x * x / np.float16(256), lambda x: x * x / 256, "float16")

    def narrowed(scale):
        return lambda x: np.clip(x * scale, -448, 448).astype(float8_e4m3fn)

    assert check(narrowed(1), lambda x: x, outputs="float8_e4m3fn", examples=40).passed
    with pytest.raises(WrongAnswer):
        check(narrowed(1.1), lambda x: x, outputs="float8_e4m3fn")


def test_a_masked_answer_has_to_be_infinite_and_a_nan_is_not_judged():
    def masked(value):
        return lambda x: np.where(np.arange(x.shape[1]) % 2, x.dtype.type(value), x)

    assert check(masked(-np.inf), masked(-np.inf), examples=5).passed
    with pytest.raises(WrongAnswer, match="should be -inf"):
        check(masked(-1e30), masked(-np.inf))
    verdict = check(lambda x: np.sqrt(abs(x)), lambda x: np.sqrt(x), examples=9)
    assert verdict.unjudged
    assert f"{verdict.unjudged} elements were not judged" in str(verdict)


def test_integers_are_exact():
    inputs, sizes = {"x": f"int64[n] > {2**60}"}, {"n": 5}
    assert verify_op(lambda x: x + 1, lambda x: x + 1, inputs, sizes).passed
    with pytest.raises(WrongAnswer, match="exactly"):
        verify_op(lambda x: x + 2, lambda x: x + 1, inputs, sizes)


def test_a_given_tolerance_replaces_the_derived_one():
    assert check(lambda x: x * F32(1.03), lambda x: x, tolerance=0.05).passed
    with pytest.raises(WrongAnswer):
        check(lambda x: x / 3, lambda x: x / 3, tolerance=(1e-9, 0))

    def difference(x):
        return x * x - x[:, ::-1] * x

    with pytest.raises(WrongAnswer, match="pass tolerance='bfloat16'"):
        check(difference, difference, "bfloat16")
    assert "as asked" in str(check(difference, difference, "bfloat16", tolerance="bfloat16"))
    for wrong in (-1, math.nan, "half", (1, 2, 3)):
        with pytest.raises(BadInput, match="tolerance must be"):
            check(total, total, tolerance=wrong)


@pytest.mark.parametrize(
    ("function", "options", "which"),
    [
        (softmax, {"tolerance": 1.0}, "the output"),
        (lambda x: x * 0, {}, "every output"),
        (lambda x: x * np.nan, {}, "the output"),
        (lambda x: (x, x * 1e-9), {"tolerance": 1e-3}, "output 1"),
    ],
)
def test_a_test_that_zeros_would_pass_is_empty(function, options, which):
    with pytest.raises(NothingTested, match=f"the test is empty: zeros in {which} would pass"):
        check(function, function, examples=9, **options)
