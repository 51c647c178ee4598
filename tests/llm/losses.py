import numpy as np
import torch
import triton
import triton.language as tl

from tests.llm import Case

SIZES, USUAL = {"rows": range(1, 9), "vocabulary": range(1, 9000)}, {"rows": 8, "vocabulary": 5000}
INPUTS = {"logits": "bfloat16[rows, vocabulary]", "labels": "-1 <= int64[rows] < vocabulary"}
"""A label of -1 is ignored."""


@triton.jit
def cross_entropy_kernel(loss, lse, logits, labels, vocabulary, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    logits += row * vocabulary
    most, total = -float("inf"), 0.0
    for start in range(0, vocabulary, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        scores = tl.load(logits + columns, columns < vocabulary, -float("inf")).to(tl.float32)
        new = tl.maximum(most, tl.max(scores))
        total = total * tl.exp(most - new) + tl.sum(tl.exp(scores - new))
        most = new
    tl.store(lse + row, most + tl.log(total))
    label = tl.load(labels + row)
    picked = tl.load(logits + label, label >= 0)
    tl.store(loss + row, tl.where(label >= 0, most + tl.log(total) - picked, 0))


def cross_entropy(logits, labels):
    rows, vocabulary = logits.shape
    loss, lse = torch.empty(rows), torch.empty(rows)
    cross_entropy_kernel[(rows,)](loss, lse, logits, labels, vocabulary, 2048)
    return loss, lse


def cross_entropy_reference(logits, labels):
    most = logits.max(axis=1)
    lse = most + np.log(np.exp(logits - most[:, None]).sum(axis=1))
    return np.where(labels >= 0, lse - logits[np.arange(len(labels)), labels], 0), lse


@triton.jit
def cross_entropy_backward_kernel(logits, lse, labels, dloss, vocabulary, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    at, label = logits + row * vocabulary + columns, tl.load(labels + row)
    shares = tl.exp(tl.load(at, columns < vocabulary).to(tl.float32) - tl.load(lse + row))
    scale = tl.where(label >= 0, tl.load(dloss + row), 0)
    tl.store(at, (shares - (columns == label)) * scale, columns < vocabulary)


def cross_entropy_backward(logits, labels, dloss):
    """In place, since the logits are the largest activation."""
    (rows, vocabulary), (_, lse) = logits.shape, cross_entropy(logits, labels)
    grid = rows, triton.cdiv(vocabulary, 1024)
    cross_entropy_backward_kernel[grid](logits, lse, labels, dloss, vocabulary, 1024)
    return logits


def cross_entropy_backward_reference(logits, labels, dloss):
    shares = np.exp(logits - cross_entropy_reference(logits, labels)[1][:, None])
    wanted = np.arange(logits.shape[1]) == labels[:, None]
    return (shares - wanted) * (dloss * (labels >= 0))[:, None]


@triton.jit
def greedy_kernel(tokens, logits, vocabulary, BLOCK: tl.constexpr):
    best, token = -float("inf"), 0
    for first in range(0, vocabulary, BLOCK):
        at = first + tl.arange(0, BLOCK)
        scores = tl.load(
            logits + tl.program_id(0) * vocabulary + at, at < vocabulary, -float("inf")
        )
        highest, place = tl.max(scores, 0, return_indices=True)
        token = tl.where(highest > best, first + place, token)
        best = tl.maximum(best, highest)
    tl.store(tokens + tl.program_id(0), token)


def greedy(logits):
    tokens = torch.empty(len(logits), dtype=torch.int32)
    greedy_kernel[(len(logits),)](tokens, logits, logits.shape[1], 2048)
    return tokens


CASES = {
    "cross_entropy": Case(cross_entropy, cross_entropy_reference, INPUTS, SIZES, USUAL),
    "cross_entropy_backward": Case(
        cross_entropy_backward,
        cross_entropy_backward_reference,
        INPUTS | {"dloss": "float32[rows]"},
        SIZES,
        USUAL,
    ),
    "greedy": Case(
        greedy,
        lambda logits: logits.argmax(axis=1),
        {"logits": "float32[rows, vocabulary]"},
        SIZES,
        USUAL,
    ),
}
