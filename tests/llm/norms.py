import numpy as np
import torch
import triton
import triton.language as tl

from tests.llm import Case

SIZES = {"rows": range(1, 9), "width": range(1, 5000)}
USUAL = {"rows": 8, "width": 1000}


@triton.jit
def rms_norm_kernel(y, rstd, x, weight, width, eps, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row * width + columns, inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / width + eps)
    tl.store(rstd + row, scale)
    normed = (values * scale).to(y.dtype.element_ty)
    tl.store(y + row * width + columns, normed * tl.load(weight + columns, inside), inside)


def rms_norm(x, weight, eps):
    rows, width = x.shape
    y, rstd = torch.empty_like(x), torch.empty(rows)
    rms_norm_kernel[(rows,)](y, rstd, x, weight, width, eps, triton.next_power_of_2(width))
    return y, rstd


def rms_norm_reference(x, weight, eps):
    rstd = 1 / np.sqrt((x * x).mean(axis=1) + eps)
    return x * rstd[:, None] * weight, rstd


@triton.jit
def rms_norm_backward_kernel(dx, partial, dy, x, weight, rstd, rows, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    w = tl.load(weight + columns, inside, other=0).to(tl.float32)
    dw = tl.zeros([BLOCK], tl.float32)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        at, scale = row * width + columns, tl.load(rstd + row)
        normed = tl.load(x + at, inside, other=0).to(tl.float32) * scale
        upstream = tl.load(dy + at, inside, other=0).to(tl.float32)
        along = tl.sum(normed * upstream * w) / width
        tl.store(dx + at, scale * (upstream * w - normed * along), inside)
        dw += upstream * normed
    tl.store(partial + tl.program_id(0) * width + columns, dw, inside)


@triton.jit
def sum_rows_kernel(total, partial, parts, width, BLOCK: tl.constexpr):
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    sums = tl.zeros([BLOCK], tl.float32)
    for part in range(parts):
        sums += tl.load(partial + part * width + columns, columns < width)
    tl.store(total + columns, sums, columns < width)


def rms_norm_backward(dy, x, weight, eps):
    (rows, width), parts = x.shape, min(len(x), 3)
    _, rstd = rms_norm(x, weight, eps)
    dx, dw, partial = torch.empty_like(x), torch.empty_like(weight), torch.empty(parts, width)
    block = triton.next_power_of_2(width)
    rms_norm_backward_kernel[(parts,)](dx, partial, dy, x, weight, rstd, rows, width, block)
    sum_rows_kernel[(triton.cdiv(width, 256),)](dw, partial, parts, width, 256)
    return dx, dw


def rms_norm_backward_reference(dy, x, weight, eps):
    rstd = rms_norm_reference(x, weight, eps)[1][:, None]
    normed, scaled = x * rstd, dy * weight
    along = (normed * scaled).mean(axis=1, keepdims=True)
    return rstd * (scaled - normed * along), (dy * normed).sum(axis=0)


@triton.jit
def add_norm_kernel(y, residual, x, weight, width, eps, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    summed = tl.load(x + at, inside, 0).to(tl.float32) + tl.load(residual + at, inside, 0)
    tl.debug_barrier()  # In a small block, several warps load each element.
    tl.store(residual + at, summed, inside)
    root = tl.sqrt(tl.sum(summed * summed) / width + eps)
    tl.store(y + at, summed / root * tl.load(weight + columns, inside), inside)


def add_norm(x, residual, weight, eps):
    y, (rows, width) = torch.empty_like(x), x.shape
    add_norm_kernel[(rows,)](y, residual, x, weight, width, eps, triton.next_power_of_2(width))
    return y, residual


def add_norm_reference(x, residual, weight, eps):
    return rms_norm_reference(x + residual, weight, eps)[0], x + residual


@triton.jit
def moments(x, width, eps, BLOCK: tl.constexpr):
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        total += tl.load(x + columns, columns < width, other=0)
    mean = tl.sum(total) / width
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        centred = tl.where(columns < width, tl.load(x + columns, columns < width) - mean, 0)
        squares += centred * centred
    return mean, 1 / tl.sqrt(tl.sum(squares) / width + eps)


@triton.jit
def layer_norm_kernel(y, x, weight, bias, width, eps, BLOCK: tl.constexpr):
    first = tl.program_id(0) * width
    mean, rstd = moments(x + first, width, eps, BLOCK)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        kept = columns < width
        normed = (tl.load(x + first + columns, kept) - mean) * rstd
        result = normed * tl.load(weight + columns, kept) + tl.load(bias + columns, kept)
        tl.store(y + first + columns, result, kept)


def layer_norm(x, weight, bias, eps):
    y = torch.empty_like(x)
    layer_norm_kernel[(len(x),)](y, x, weight, bias, x.shape[1], eps, 512)
    return y


def standardised(x, eps):
    rstd = 1 / np.sqrt(x.var(axis=1, keepdims=True) + eps)
    return (x - x.mean(axis=1, keepdims=True)) * rstd, rstd


@triton.jit
def layer_norm_backward_kernel(dx, dw, db, dy, x, weight, width, eps, BLOCK: tl.constexpr):
    columns, first = tl.arange(0, BLOCK), tl.program_id(0) * width
    valid = columns < width
    mean, rstd = moments(x + first, width, eps, BLOCK)
    normed = (tl.load(x + first + columns, valid) - mean) * rstd
    upstream = tl.load(dy + first + columns, valid, other=0).to(tl.float32)
    scaled = upstream * tl.load(weight + columns, valid, other=0)
    drift = normed * tl.sum(scaled * normed) + tl.sum(scaled)
    tl.store(dx + first + columns, rstd * (scaled - drift / width), valid)
    tl.atomic_add(dw + columns, upstream * normed, valid, sem="relaxed")
    tl.atomic_add(db + columns, upstream, valid, sem="relaxed")


def layer_norm_backward(dy, x, weight, eps):
    rows, width = x.shape
    dx, dw, db = torch.empty_like(x), torch.zeros(width), torch.zeros(width)
    block = triton.next_power_of_2(width)
    layer_norm_backward_kernel[(rows,)](dx, dw, db, dy, x, weight, width, eps, block)
    return dx, dw, db


def layer_norm_backward_reference(dy, x, weight, eps):
    (normed, rstd), scaled = standardised(x, eps), dy * weight
    drift = normed * (scaled * normed).mean(1, keepdims=True) + scaled.mean(1, keepdims=True)
    return rstd * (scaled - drift), (dy * normed).sum(axis=0), dy.sum(axis=0)


def inputs(dtype, matrices, vectors):
    shapes = dict.fromkeys(matrices, "rows, width") | dict.fromkeys(vectors, "width")
    return {name: f"{dtype}[{shape}]" for name, shape in shapes.items()} | {"eps": 1e-5}


CASES = {
    "rms_norm": Case(
        rms_norm, rms_norm_reference, inputs("bfloat16", ["x"], ["weight"]), SIZES, USUAL
    ),
    "rms_norm_backward": Case(
        rms_norm_backward,
        rms_norm_backward_reference,
        inputs("bfloat16", ["dy", "x"], ["weight"]),
        SIZES,
        USUAL,
    ),
    "add_norm": Case(
        add_norm, add_norm_reference, inputs("float16", ["x", "residual"], ["weight"]), SIZES, USUAL
    ),
    "layer_norm": Case(
        layer_norm,
        lambda x, weight, bias, eps: standardised(x, eps)[0] * weight + bias,
        inputs("float32", ["x"], ["weight", "bias"]),
        SIZES,
        USUAL,
    ),
    "layer_norm_backward": Case(
        layer_norm_backward,
        layer_norm_backward_reference,
        inputs("float16", ["dy", "x"], ["weight"]),
        SIZES | {"width": range(1, 2100)},
        USUAL,
    ),
}
