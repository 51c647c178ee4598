import numpy as np
import triton
import triton.language as tl

from tests.llm import Case

SIZES = {"tokens": range(1, 70), "vocabulary": range(1, 300), "width": range(1, 600)}
USUAL = {"tokens": 16, "vocabulary": 300, "width": 500}


@triton.jit
def embedding_kernel(y, table, ids, width, BLOCK: tl.constexpr):
    token, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(table + tl.load(ids + token) * width + columns, columns < width)
    tl.store(y + token * width + columns, row, columns < width)


def embedding(table, ids):
    width = table.shape[1]
    y = table.new_empty(len(ids), width)
    embedding_kernel[len(ids), triton.cdiv(width, 256)](y, table, ids, width, 256)
    return y


@triton.jit
def embedding_backward_kernel(gradient, dy, ids, width, BLOCK: tl.constexpr):
    token, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside, cells = columns < width, gradient + tl.load(ids + token) * width + columns
    tl.atomic_add(cells, tl.load(dy + token * width + columns, inside), inside, sem="relaxed")


def embedding_backward(gradient, dy, ids):
    tokens, width = dy.shape
    embedding_backward_kernel[tokens, triton.cdiv(width, 256)](gradient, dy, ids, width, 256)
    return gradient


def embedding_backward_reference(gradient, dy, ids):
    np.add.at(gradient, ids, dy)
    return gradient


@triton.jit
def rope_kernel(q, cosines, sines, positions, token_stride, head_stride, half, BLOCK: tl.constexpr):
    pairs, position = tl.arange(0, BLOCK), tl.load(positions + tl.program_id(0))
    used = pairs < half
    at = q + tl.program_id(0) * token_stride + tl.program_id(1) * head_stride + pairs
    cos = tl.load(cosines + position * half + pairs, used)
    sin = tl.load(sines + position * half + pairs, used)
    first, second = tl.load(at, used), tl.load(at + half, used)
    tl.store(at, first * cos - second * sin, used)
    tl.store(at + half, second * cos + first * sin, used)


def rope(qkv, cos, sin, positions):
    """In place, on the queries of a fused projection."""
    q, half = qkv[:, 0], cos.shape[1]
    strides, block = q.stride()[:2], triton.next_power_of_2(half)
    rope_kernel[q.shape[:2]](q, cos, sin, positions, *strides, half, block, num_warps=1)
    return q


def rope_reference(qkv, cos, sin, positions):
    first, second = np.split(qkv[:, 0], 2, axis=-1)
    cos, sin = cos[positions, None], sin[positions, None]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


IDS = {"ids": "int32[tokens] < vocabulary"}
CASES = {
    "embedding": Case(
        embedding,
        lambda table, ids: table[ids],
        {"table": "bfloat16[vocabulary, width]"} | IDS,
        SIZES,
        USUAL,
    ),
    "embedding_backward": Case(
        embedding_backward,
        embedding_backward_reference,
        {"gradient": "float32[vocabulary, width]", "dy": "float32[tokens, width]"} | IDS,
        SIZES,
        USUAL,
    ),
    "rope": Case(
        rope,
        rope_reference,
        {"qkv": "bfloat16[tokens, 3, heads, 2 * half]", "positions": "int32[tokens] < 64"}
        | dict.fromkeys(["cos", "sin"], "-1 <= float32[64, half] <= 1"),
        {"tokens": range(1, 40), "heads": range(1, 5), "half": [8, 32, 40, 64]},
        {"tokens": 16, "heads": 4, "half": 32},
    ),
}
