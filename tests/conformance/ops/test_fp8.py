"""Products of FP8 and FP4 in Triton, which each architecture computes in its own way."""

import numpy as np
import pytest

from conformance import WrongAnswer, emulate_triton, verify_op
from conformance.suite.corpus.products import float_type
from conformance.suite.harness.matrix import sampled

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
tl = triton.language

FP8_SUMS = ["values rounded to 14 bits in sums of FP8"]
# The tiles for sm_90a have enough rows for wgmma, and those for sm_90 do not.
ALLOWED_FOR = {"sm_89": FP8_SUMS, "sm_90a": FP8_SUMS, "sm_90": [], "sm_120": []}
ARCHS = [
    arch for some in (["sm_89", "sm_90a"], ["sm_90", "sm_120"]) for arch in sampled(some, 1, "FP8")
]


@triton.jit(do_not_specialize=["m", "n", "k"], do_not_specialize_on_alignment=["y", "x", "w"])
def product_kernel(y, x, w, m, n, k, scale, SUMS: tl.constexpr, ROWS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * 16 + tl.arange(0, 16)[None, :]
    total = tl.zeros([ROWS, 16], SUMS)
    for first in range(0, k, 32):
        ks = first + tl.arange(0, 32)
        a = tl.load(x + rows * k + ks[None, :], (rows < m) & (ks[None, :] < k), other=0.0)
        b = tl.load(w + columns * k + ks[:, None], (columns < n) & (ks[:, None] < k), other=0.0)
        total = tl.dot(a, b, total, out_dtype=SUMS)
    tl.store(y + rows * n + columns, total.to(tl.float32) * scale, (rows < m) & (columns < n))


def verify(arch, *, scale=1.0, sums=tl.float32, spoil=lambda w: w, examples=25):
    rows = 64 if arch == "sm_90a" else 16

    def product(x, w):
        (m, k), n = x.shape, len(w)
        y = torch.empty(m, n)
        grid = triton.cdiv(m, rows), triton.cdiv(n, 16)
        product_kernel[grid](y, x, spoil(w), m, n, k, scale, sums, rows, num_warps=rows // 16)
        return y

    with emulate_triton(arch):
        return verify_op(
            product,
            lambda x, w: x @ w.T,
            inputs={"x": "float8_e4m3fn[m, k]", "w": "float8_e5m2[n, k]"},
            sizes={"m": range(1, 20), "n": range(1, 20), "k": range(1, 300)},
            arrays="torch",
            examples=examples,
        )


@pytest.mark.parametrize("arch", ARCHS)
def test_a_right_product_passes_with_only_what_its_architecture_needs(arch):
    assert verify(arch).allowed_for == ALLOWED_FOR[arch]


def without_the_last_column(w):
    w = w.clone()
    w.view(torch.uint8)[:, -1] = 0
    return w


@pytest.mark.parametrize("arch", ARCHS)
def test_a_dropped_term_and_a_small_error_of_scale_fail(arch):
    with pytest.raises(WrongAnswer):
        verify(arch, spoil=without_the_last_column)
    with pytest.raises(WrongAnswer):
        verify(arch, scale=1.01 if ALLOWED_FOR[arch] else 1.0001)


@triton.jit
def scaled_kernel(y, a, a_scales, b, b_scales, A_TYPE: tl.constexpr, A_BYTES: tl.constexpr):
    lines, runs = tl.arange(0, 32), tl.arange(0, 32)[:, None] * 4 + tl.arange(0, 4)[None, :]
    left = tl.load(a + lines[:, None] * A_BYTES + tl.arange(0, A_BYTES)[None, :])
    right = tl.load(b + lines[None, :] * 64 + tl.arange(0, 64)[:, None])
    total = tl.dot_scaled(
        left, tl.load(a_scales + runs), A_TYPE, right, tl.load(b_scales + runs), "e2m1"
    )
    tl.store(y + lines[:, None] * 32 + lines[None, :], total)


@pytest.mark.parametrize("a_type", ["e2m1", "e4m3"])
def test_tritons_block_scaled_product_is_exact_on_small_integers(a_type):
    """Triton lays out the operands and the scales, so it judges our reading of PTX."""
    rng, y = np.random.default_rng(), torch.empty(32, 32)

    def operand(kind):
        values, exponents = rng.integers(-4, 5, (32, 128)), rng.integers(-2, 3, (32, 4))
        codes = values.astype(float_type(kind)).view(np.uint8)
        packed = codes[:, ::2] | codes[:, 1::2] << 4 if kind == "e2m1" else codes
        arguments = map(torch.from_numpy, (packed, (exponents + 127).astype(np.uint8)))
        return [*arguments], values * 2.0 ** exponents.repeat(32, axis=1)

    (a, left), (b, right) = operand(a_type), operand("e2m1")
    with emulate_triton("sm_120"):
        scaled_kernel[(1,)](y, *a, *b, a_type, a[0].shape[1])
    assert (y.numpy() == left @ right.T).all()


def test_sums_in_fp16_get_no_allowance():
    with pytest.raises(WrongAnswer):
        verify("sm_89", sums=tl.float16)
