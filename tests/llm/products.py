import torch
import triton
import triton.language as tl

from tests.llm import Case

TILINGS = [
    triton.Config({"TILE": 32, "DEPTH": 32}, num_warps=2, num_stages=2),
    triton.Config({"TILE": 64, "DEPTH": 64}, num_warps=4, num_stages=3),
]


@triton.autotune(TILINGS, key=["n", "k"])
@triton.jit(do_not_specialize=["m"])
def linear_kernel(y, x, weight, bias, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], tl.float32)
    for step in range(tl.cdiv(k, DEPTH)):
        ks = step * DEPTH + tl.arange(0, DEPTH)
        a = tl.load(x + rows * k + ks[None, :], (rows < m) & (ks[None, :] < k), other=0)
        b = tl.load(weight + columns * k + ks[:, None], (columns < n) & (ks[:, None] < k), other=0)
        total = tl.dot(a, b, total)
    total += tl.load(bias + columns, columns < n)
    tl.store(y + rows * n + columns, total, (rows < m) & (columns < n))


def linear(x, weight, bias):
    (m, k), n = x.shape, len(weight)
    y = x.new_empty(m, n)
    linear_kernel[lambda tuned: (triton.cdiv(m, tuned["TILE"]), triton.cdiv(n, tuned["TILE"]))](
        y, x, weight, bias, m, n, k
    )
    return y


@triton.jit(do_not_specialize=["m"])
def weight_gradient_kernel(dw, dy, x, m, n, k):
    """In TF32, with the tokens split among blocks."""
    outs = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    ins = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    sums = tl.zeros([32, 32], tl.float32)
    for first in range(tl.program_id(2) * 32, m, tl.num_programs(2) * 32):
        ms = first + tl.arange(0, 32)
        left = tl.load(dy + ms[None, :] * n + outs, (ms[None, :] < m) & (outs < n), other=0)
        right = tl.load(x + ms[:, None] * k + ins, (ms[:, None] < m) & (ins < k), other=0)
        sums += tl.dot(left, right)
    tl.atomic_add(dw + outs * k + ins, sums, (outs < n) & (ins < k), sem="relaxed")


def weight_gradient(dy, x):
    (m, n), k = dy.shape, x.shape[1]
    dw = torch.zeros(n, k)
    weight_gradient_kernel[triton.cdiv(n, 32), triton.cdiv(k, 32), 2](dw, dy, x, m, n, k)
    return dw


@triton.jit
def quantise_kernel(codes, scales, x, width, BLOCK: tl.constexpr):
    at, inside = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    values = tl.load(x + at, inside, other=0).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(values)), 1e-10) / 127
    tl.store(scales + tl.program_id(0), scale)
    tl.store(codes + at, tl.floor(values / scale + 0.5), inside)


def quantise(x):
    rows, width = x.shape
    codes, scales = torch.empty_like(x, dtype=torch.int8), torch.empty(rows)
    quantise_kernel[(rows,)](codes, scales, x, width, triton.next_power_of_2(width))
    return codes, scales


def quantise_reference(x):
    scales = abs(x).max(axis=1).clip(1e-10) / 127
    return (x / scales[:, None]).round().astype("int8"), scales


CASES = {
    "linear": Case(
        linear,
        lambda x, weight, bias: x @ weight.T + bias,
        {"x": "float16[m, k]", "weight": "float16[n, k]", "bias": "float16[n]"},
        {"m": range(1, 140), "n": range(1, 140), "k": range(1, 300)},
        {"m": 100, "n": 72, "k": 200},
    ),
    "weight_gradient": Case(
        weight_gradient,
        lambda dy, x: dy.T @ x,
        {"dy": "float32[m, n]", "x": "float32[m, k]"},
        {"m": range(1, 300), "n": range(1, 100), "k": range(1, 100)},
        {"m": 200, "n": 72, "k": 40},
    ),
    "quantise": Case(
        quantise,
        quantise_reference,
        {"x": "bfloat16[rows, width]"},
        {"rows": range(1, 9), "width": range(1, 5000)},
        {"rows": 8, "width": 1000},
    ),
}
