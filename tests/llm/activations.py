import numpy as np
import torch
import triton
import triton.language as tl

from tests.llm import Case

FLAT, USUAL_FLAT = {"n": range(1, 20_000)}, {"n": 10_000}
ROWS, USUAL_ROWS = {"rows": range(1, 9), "width": range(1, 5000)}, {"rows": 8, "width": 3000}


def blocks(array):
    return (triton.cdiv(array.numel(), 1024),)


@triton.jit
def swiglu_kernel(y, gate, up, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    g = tl.load(gate + at, at < n).to(tl.float32)
    tl.store(y + at, (g * tl.sigmoid(g)).to(y.dtype.element_ty) * tl.load(up + at, at < n), at < n)


def swiglu(gate, up):
    y = torch.empty_like(gate)
    swiglu_kernel[blocks(y)](y, gate, up, y.numel())
    return y


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@triton.jit
def swiglu_backward_kernel(dgate, dup, dy, gate, up, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    inside = at < n
    g, upstream = tl.load(gate + at, inside).to(tl.float32), tl.load(dy + at, inside).to(tl.float32)
    s = tl.sigmoid(g)
    tl.store(dgate + at, upstream * tl.load(up + at, inside) * s * (1 + g * (1 - s)), inside)
    tl.store(dup + at, upstream * g * s, inside)


def swiglu_backward(dy, gate, up):
    dgate, dup = torch.empty_like(gate), torch.empty_like(up)
    swiglu_backward_kernel[blocks(dy)](dgate, dup, dy, gate, up, dy.numel())
    return dgate, dup


def swiglu_backward_reference(dy, gate, up):
    s = sigmoid(gate)
    return dy * up * (s + gate * s * (1 - s)), dy * gate * s


@triton.jit
def gelu_kernel(y, x, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    v = tl.load(x + at, at < n)
    inner = 0.7978845608 * (v + 0.044715 * v * v * v)
    tanh = 2 * tl.sigmoid(2 * inner) - 1
    tl.store(y + at, 0.5 * v * (1 + tanh), at < n)


def gelu(x):
    y = torch.empty_like(x)
    gelu_kernel[blocks(x)](y, x, x.numel())
    return y


def gelu_reference(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@triton.jit
def softmax_kernel(y, x, width, BLOCK: tl.constexpr):
    first = tl.program_id(0) * width
    most, total = -float("inf"), 0.0
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        scores = tl.load(x + first + columns, columns < width, other=-float("inf"))
        new = tl.maximum(most, tl.max(scores))
        total = total * tl.exp(most - new) + tl.sum(tl.exp(scores - new))
        most = new
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        shares = tl.exp(tl.load(x + first + columns, columns < width) - most) / total
        tl.store(y + first + columns, shares, columns < width)


def softmax(x):
    y = torch.empty_like(x)
    softmax_kernel[(len(x),)](y, x, x.shape[1], 1024)
    return y


def softmax_reference(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


@triton.jit
def softmax_backward_kernel(dx, dy, y, width, BLOCK: tl.constexpr):
    at, valid = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    p, upstream = tl.load(y + at, valid, other=0), tl.load(dy + at, valid, other=0)
    tl.store(dx + at, p * (upstream - tl.sum(p * upstream)), valid)


def softmax_backward(dy, x):
    dx, (rows, width) = torch.empty_like(x), x.shape
    softmax_backward_kernel[(rows,)](dx, dy, softmax(x), width, triton.next_power_of_2(width))
    return dx


def softmax_backward_reference(dy, x):
    p = softmax_reference(x)
    return p * (dy - (p * dy).sum(axis=1, keepdims=True))


CASES = {
    "swiglu": Case(
        swiglu,
        lambda gate, up: gate * sigmoid(gate) * up,
        dict.fromkeys(["gate", "up"], "bfloat16[n]"),
        FLAT,
        USUAL_FLAT,
    ),
    "swiglu_backward": Case(
        swiglu_backward,
        swiglu_backward_reference,
        dict.fromkeys(["dy", "gate", "up"], "float16[n]"),
        FLAT,
        USUAL_FLAT,
    ),
    "gelu": Case(gelu, gelu_reference, {"x": "float32[n]"}, FLAT, USUAL_FLAT),
    "softmax": Case(softmax, softmax_reference, {"x": "float32[rows, width]"}, ROWS, USUAL_ROWS),
    "softmax_backward": Case(
        softmax_backward,
        softmax_backward_reference,
        dict.fromkeys(["dy", "x"], "float32[rows, width]"),
        ROWS,
        USUAL_ROWS,
    ),
}
