"""Causal flash attention, on (heads, length, dimension)."""

import numpy as np
import torch
import triton
import triton.language as tl

from tests.llm import Case

TILE = 32
LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def tile(matrix, rows, length, D: tl.constexpr):
    at = (tl.program_id(1) * length + rows[:, None]) * D + tl.arange(0, D)[None, :]
    return matrix + at, rows[:, None] < length


@triton.jit
def load(matrix, rows, length, D: tl.constexpr):
    pointers, inside = tile(matrix, rows, length, D)
    return tl.load(pointers, inside, other=0)


@triton.jit
def store(matrix, rows, values, length, D: tl.constexpr):
    pointers, inside = tile(matrix, rows, length, D)
    tl.store(pointers, values, inside)


@triton.jit(do_not_specialize=["length"])
def attention_kernel(out, lse, q, k, v, length, scale, D: tl.constexpr, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    queries = load(q, rows, length, D)
    most, total = tl.full([TILE], -float("inf"), tl.float32), tl.zeros([TILE], tl.float32)
    mixed = tl.zeros([TILE, D], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        keys = first + tl.arange(0, TILE)
        scores = tl.dot(queries, load(k, keys, length, D).T) * (scale * LOG2_E)
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        new = tl.maximum(most, tl.max(scores, 1))
        decay, weights = tl.exp2(most - new), tl.exp2(scores - new[:, None])
        most, total = new, total * decay + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(queries.dtype), load(v, keys, length, D), mixed * decay[:, None])
    store(out, rows, mixed / total[:, None], length, D)
    tl.store(lse + tl.program_id(1) * length + rows, most + tl.log2(total), rows < length)


def attention_and_lse(q, k, v):
    heads, length, dimension = q.shape
    out, lse = torch.empty_like(q), torch.empty(heads, length)
    grid, scale = (triton.cdiv(length, TILE), heads), dimension**-0.5
    attention_kernel[grid](out, lse, q, k, v, length, scale, dimension, TILE, num_warps=2)
    return out, lse


def attention(q, k, v):
    return attention_and_lse(q, k, v)[0]


def probabilities(q, k):
    scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])
    scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    powers = np.exp(scores - scores.max(axis=2, keepdims=True))
    return powers / powers.sum(axis=2, keepdims=True)


@triton.jit
def gradients_of_scores(q, k, v, out, dout, lse, rows, keys, length, scale, D: tl.constexpr):
    """For one tile: the probabilities, and the gradient of the scores before their scale."""
    upstream = load(dout, rows, length, D)
    drift = tl.sum(upstream.to(tl.float32) * load(out, rows, length, D), 1)
    row_lse = tl.load(lse + tl.program_id(1) * length + rows, rows < length, other=0)
    logits = tl.dot(load(q, rows, length, D), load(k, keys, length, D).T) * (scale * LOG2_E)
    seen = (keys[None, :] <= rows[:, None]) & (rows[:, None] < length)
    p = tl.where(seen, tl.exp2(logits - row_lse[:, None]), 0)
    ds = p * (tl.dot(upstream, load(v, keys, length, D).T) - drift[:, None])
    return p.to(upstream.dtype), ds.to(upstream.dtype)


@triton.jit(do_not_specialize=["length"])
def attention_backward_kernel(
    dq, dk, dv, q, k, v, out, dout, lse, length, scale, D: tl.constexpr, TILE: tl.constexpr
):
    start = tl.program_id(0) * TILE
    own = start + tl.arange(0, TILE)
    of_keys, of_values = tl.zeros([TILE, D], tl.float32), tl.zeros([TILE, D], tl.float32)
    for first in range(start, length, TILE):
        rows = first + tl.arange(0, TILE)
        p, ds = gradients_of_scores(q, k, v, out, dout, lse, rows, own, length, scale, D)
        of_values = tl.dot(p.T, load(dout, rows, length, D), of_values)
        of_keys = tl.dot(ds.T, load(q, rows, length, D), of_keys)
    store(dk, own, of_keys * scale, length, D)
    store(dv, own, of_values, length, D)
    of_queries = tl.zeros([TILE, D], tl.float32)
    for first in range(0, start + TILE, TILE):
        keys = first + tl.arange(0, TILE)
        _, ds = gradients_of_scores(q, k, v, out, dout, lse, own, keys, length, scale, D)
        of_queries = tl.dot(ds, load(k, keys, length, D), of_queries)
    store(dq, own, of_queries * scale, length, D)


def attention_backward(q, k, v, dout):
    (heads, length, dimension), (out, lse) = q.shape, attention_and_lse(q, k, v)
    gradients = [torch.empty_like(q) for _ in range(3)]
    attention_backward_kernel[triton.cdiv(length, TILE), heads](
        *gradients, q, k, v, out, dout, lse, length, dimension**-0.5, dimension, TILE, num_stages=1
    )
    return gradients


def attention_backward_reference(q, k, v, dout):
    p, dp = probabilities(q, k), dout @ v.swapaxes(1, 2)
    ds = p * (dp - (p * dp).sum(axis=2, keepdims=True)) / np.sqrt(q.shape[2])
    return ds @ k, ds.swapaxes(1, 2) @ q, p.swapaxes(1, 2) @ dout


def case(run, reference, dtype, *names):
    inputs = dict.fromkeys(["q", "k", "v", *names], f"{dtype}[heads, length, dimension]")
    sizes = {"heads": range(1, 4), "length": range(1, 200), "dimension": [32, 64]}
    return Case(run, reference, inputs, sizes, {"heads": 2, "length": 100, "dimension": 64})


def attention_reference(q, k, v):
    return probabilities(q, k) @ v


CASES = {
    "attention": case(attention, attention_reference, "float16"),
    "attention_bf16": case(attention, attention_reference, "bfloat16"),
    "attention_backward": case(attention_backward, attention_backward_reference, "float16", "dout"),
}
