"""Mistakes that authors of these kernels make. Each replaces one text in its case's module."""

from typing import NamedTuple


class Bug(NamedTuple):
    case: str
    old: str
    new: str


# fmt: off
BUGS = {
    # Bounds
    "an unmasked load of the weight": Bug("rms_norm", "normed * tl.load(weight + columns, inside)", "normed * tl.load(weight + columns)"),
    "a mask that is one too wide": Bug("swiglu_backward", "inside = at < n", "inside = at <= n"),
    "an unmasked store": Bug("gelu", "0.5 * v * (1 + tanh), at < n)", "0.5 * v * (1 + tanh))"),
    "an ignored label that is loaded": Bug("cross_entropy", "tl.load(logits + label, label >= 0)", "tl.load(logits + label)"),
    "no mask on the rows of a tile": Bug("linear", "(rows < m) & (ks[None, :] < k)", "ks[None, :] < k"),
    "a second half that starts at the padded width": Bug("rope", "tl.load(at + half, used)", "tl.load(at + BLOCK, used)"),
    # Tails
    "a grid that rounds down": Bug("swiglu", "triton.cdiv(array.numel(), 1024)", "max(array.numel() // 1024, 1)"),
    "a loop over k that rounds down": Bug("linear", "range(tl.cdiv(k, DEPTH))", "range(k // DEPTH)"),
    "a last column that is not summed": Bug("rms_norm", "tl.sum(values * values)", "tl.sum(tl.where(columns < max(width - 1, 1), values * values, 0))"),
    "a mean over the block and not the row": Bug("add_norm", "tl.sum(summed * summed) / width", "tl.sum(summed * summed) / BLOCK"),
    "padding that counts in the variance": Bug("layer_norm", "tl.where(columns < width, tl.load(x + columns, columns < width) - mean, 0)", "tl.load(x + columns, columns < width) - mean"),
    "padding with zeros in a maximum": Bug("softmax", 'columns < width, other=-float("inf"))', "columns < width, other=0)"),
    "padding with zeros in an argmax": Bug("greedy", 'at < vocabulary, -float("inf")', "at < vocabulary, 0"),
    "a stale row of partial sums": Bug("rms_norm_backward", "(dw, partial, parts, width, 256)", "(dw, partial, 3, width, 256)"),
    # Numerics
    "no epsilon": Bug("rms_norm", "tl.sum(values * values) / width + eps)", "tl.sum(values * values) / width)"),
    "epsilon outside the root": Bug("layer_norm", "tl.sqrt(tl.sum(squares) / width + eps)", "(tl.sqrt(tl.sum(squares) / width) + eps)"),
    "an unbiased variance": Bug("layer_norm", "tl.sum(squares) / width + eps", "tl.sum(squares) / max(width - 1, 1) + eps"),
    "a variance in one pass": Bug("layer_norm", "squares += centred * centred", "squares += tl.where(columns < width, (centred + mean) * (centred + mean) - mean * mean, 0)"),
    "squares in half precision": Bug("add_norm", "tl.sum(summed * summed)", "tl.sum((summed.to(tl.float16) * summed.to(tl.float16)).to(tl.float32))"),
    "a maximum that starts from zero": Bug("softmax", 'most, total = -float("inf"), 0.0', "most, total = 0.0, 0.0"),
    "a sum that is not rescaled": Bug("softmax", "total * tl.exp(most - new) +", "total +"),
    "no maximum at all": Bug("cross_entropy", "new = tl.maximum(most, tl.max(scores))", "new = 0.0"),
    "a sigmoid that overflows": Bug("swiglu", "g * tl.sigmoid(g)", "g * tl.exp(g) / (1 + tl.exp(g))"),
    "a tanh that overflows": Bug("gelu", "2 * tl.sigmoid(2 * inner) - 1", "(tl.exp(2 * inner) - 1) / (tl.exp(2 * inner) + 1)"),
    "a mistyped constant": Bug("gelu", "(v + 0.044715 * v", "(v + 0.04475 * v"),
    "a sum in half precision": Bug("linear", "total = tl.dot(a, b, total)", "total = tl.dot(a, b, total).to(tl.float16).to(tl.float32)"),
    "tensor cores that sum in half precision": Bug("linear", "total = tl.dot(a, b, total)", "total += tl.dot(a, b, out_dtype=tl.float16)"),
    "3% on a BF16 output": Bug("attention_bf16", "mixed / total[:, None]", "1.03 * mixed / total[:, None]"),
    "a mask of -10000": Bug("attention", 'scores, -float("inf"))\n', "scores, -1e4)\n"),
    "epsilon inside Adam's root": Bug("adamw", "tl.sqrt(v / unbias_second) + 1e-8", "tl.sqrt(v / unbias_second + 1e-8)"),
    "no weight decay": Bug("adamw", " * (1 - rate * 0.01)", ""),
    "codes that are cut and not rounded": Bug("quantise", "tl.floor(values / scale + 0.5)", "values / scale"),
    "a row of zeros that divides by zero": Bug("quantise", "tl.maximum(tl.max(tl.abs(values)), 1e-10)", "tl.max(tl.abs(values))"),
    # Logic
    "a token that sees the next": Bug("attention", "scores = tl.where(keys[None, :] <= rows[:, None]", "scores = tl.where(keys[None, :] <= rows[:, None] + 1"),
    "values that are not rescaled": Bug("attention", "mixed * decay[:, None])", "mixed)"),
    "a gradient that skips the diagonal": Bug("attention_backward", "range(0, start + TILE, TILE)", "range(0, max(start, 1), TILE)"),
    "a gradient for an ignored label": Bug("cross_entropy_backward", "tl.where(label >= 0, tl.load(dloss + row), 0)", "tl.load(dloss + row)"),
    "a missing term of a gradient": Bug("layer_norm_backward", " + tl.sum(scaled)\n", "\n"),
    "a stride that takes a view to be contiguous": Bug("rope", "q.stride()[:2]", "q.contiguous().stride()[:2]"),
    "an input that is overwritten": Bug("swiglu_backward", "torch.empty_like(gate), torch.empty_like(up)\n    swiglu_backward_kernel[blocks(dy)](dgate, dup, dy, gate, up, dy.numel())\n    return dgate, dup", "torch.empty_like(gate), dy\n    swiglu_backward_kernel[blocks(dy)](dgate, dup, dy, gate, up, dy.numel())\n    return dgate, dup.clone()"),
    "a tuned tile with a fixed grid": Bug("linear", '(triton.cdiv(m, tuned["TILE"]), triton.cdiv(n, tuned["TILE"]))', "(triton.cdiv(m, 64), triton.cdiv(n, 64))"),
    # Races and undefined memory
    "an addition that is not atomic": Bug("embedding_backward", 'tl.atomic_add(cells, tl.load(dy + token * width + columns, inside), inside, sem="relaxed")', "tl.store(cells, tl.load(cells, inside) + tl.load(dy + token * width + columns, inside), inside)"),
    "split sums that are not atomic": Bug("weight_gradient", 'tl.atomic_add(dw + outs * k + ins, sums, (outs < n) & (ins < k), sem="relaxed")', "tl.store(dw + outs * k + ins, sums + tl.load(dw + outs * k + ins, (outs < n) & (ins < k)), (outs < n) & (ins < k))"),
    "a ticket that orders nothing": Bug("gradient_norm", 'sem="acq_rel"', 'sem="relaxed"'),
    "an update in place with no barrier": Bug("add_norm", "tl.debug_barrier()", "pass"),
    "sums into memory that is not zeroed": Bug("layer_norm_backward", "torch.zeros(width), torch.zeros(width)", "torch.zeros(width), torch.empty(width)"),
}
# fmt: on
