"""Matrix products on the tensor core.

Lane 4g + t holds, in each register, neighbours from row g of an 8-row matrix: the t-th quarter of
that row. A's matrices go down and then across, B's go along k, and C's go down.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import DTypeLike

from conformance.emulator.arithmetic import result_bits
from conformance.emulator.rounding import F16, half_bits, multiply_add_doubles, rounded
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.tensor_core import multiply_accumulate
from conformance.emulator.values import Array, UndefinedMask, Value, either, settled

_WARPS_AT_ONCE = 128
"""Keeps an HMMA's products in the CPU's cache."""


class _Fragments:
    """The operands as matrices with the warps last: A is (k, m), B is (k, 8) and C is (m, 8)."""

    def __init__(self, step: Step, a_type: DTypeLike, b_type: DTypeLike, c_type: DTypeLike) -> None:
        step.require_whole_warps()
        self._step = step
        spans = {slot.name: slot.span(()) for slot in step.instruction.form.slots}
        self._words = {
            name: [step.peek(name, word) for word in range(spans[name])] for name in "abc"
        }
        self._downs = 2 if step.modifier("shape").startswith("16") else 1
        rows, warps = 8 * self._downs, step.batch.size // 32

        def elements(name: str, dtype: DTypeLike, matrices: int) -> Array:
            """With the axes matrix, warp, g, t, neighbour."""
            words = np.stack([step.spread(value.bits) for value in self._words[name]])
            if len(words) == matrices:
                return words.view(dtype).reshape(matrices, warps, 8, 4, -1)
            by_lane = words.reshape(matrices, -1, step.batch.size).swapaxes(1, 2)
            if np.dtype(dtype).itemsize > words.itemsize:
                by_lane = np.ascontiguousarray(by_lane)
            return by_lane.view(dtype).reshape(matrices, warps, 8, 4, -1)

        wide = np.dtype(a_type).itemsize // 8 + 1
        a = elements("a", a_type, spans["a"] // wide)
        self.a = (
            a.reshape(-1, self._downs, *a.shape[1:])
            .transpose(0, 4, 5, 1, 3, 2)
            .reshape(-1, rows, warps)
        )
        self.b = (
            elements("b", b_type, spans["b"] // wide).transpose(0, 3, 4, 2, 1).reshape(-1, 8, warps)
        )
        self.c = elements("c", c_type, self._downs).transpose(0, 2, 3, 4, 1).reshape(rows, 8, warps)

    def write(self, total: Array) -> None:
        # The axes become matrix, neighbour and lane, and then the neighbours become words.
        by_lane = total.reshape(self._downs, 8, 4, 2, -1).transpose(0, 3, 4, 1, 2)
        elements = by_lane.reshape(self._downs, 2, -1).view(f"u{total.itemsize}")
        for down, (left, right) in enumerate(elements):
            if total.itemsize == 2:
                words = [(right.astype(np.uint32) << 16 | left, [0, 1])]
            else:
                shifts = range(0, 8 * total.itemsize, 32)
                words = [
                    (each >> at, [side]) for side, each in enumerate((left, right)) for at in shifts
                ]
            for word, (bits, neighbours) in enumerate(words, down * len(words)):
                value = Value(
                    bits.astype(np.uint32, copy=False), self._undefined_mask(word, down, neighbours)
                )
                self._step.write_value("d", value, word)

    def _undefined_mask(self, word: int, down: int, neighbours: Sequence[int]) -> UndefinedMask:
        """An element depends on its own row of A and its own column of B, and on nothing else."""
        a, b, c = (self._words[name] for name in "abc")
        undefined = c[word].undefined_mask
        if (
            of_a := reduce(either, (each.undefined_mask for each in a[down :: self._downs]))
        ) is not None:
            undefined = either(undefined, np.repeat(of_a.reshape(-1, 4).max(axis=1), 4))
        if (of_b := reduce(either, (each.undefined_mask for each in b))) is not None:
            columns = of_b.reshape(-1, 4, 2, 4)[:, :, neighbours].max(axis=(2, 3))
            undefined = either(undefined, settled(np.tile(columns, 8).reshape(-1)))
        return undefined


@executes("HMMA")
def hmma(step: Step) -> None:
    """An FP16 result is assumed to be the FP32 one, rounded to nearest."""
    kind, narrow = step.modifier("type"), step.modifier("accumulator") == "F16"
    source = np.uint32 if kind == "TF32" else np.uint16
    fragments = _Fragments(step, source, source, np.float16 if narrow else np.float32)
    a, b = (each >> 13 if kind == "TF32" else each for each in (fragments.a, fragments.b))
    total = fragments.c.astype(np.float32, order="C")
    for start in range(0, total.shape[-1], _WARPS_AT_ONCE):
        part = np.s_[..., start : start + _WARPS_AT_ONCE]
        total[part] = multiply_accumulate(
            a[part], b[part], total[part], step.batch.launch.tensor_core, kind
        )
    fragments.write(
        half_bits(rounded(total, F16), F16).astype(np.uint16) if narrow else result_bits(total)
    )


@executes("IMMA")
def imma(step: Step) -> None:
    a_type, b_type = (
        np.int8 if step.modifier(name) == "S8" else np.uint8 for name in ("a_type", "b_type")
    )
    fragments = _Fragments(step, a_type, b_type, np.int32)
    total = np.einsum("kiw,kjw->ijw", fragments.a, fragments.b, dtype=np.int64) + fragments.c
    fragments.write(
        (np.clip(total, -(2**31), 2**31 - 1) if step.has("SAT") else total).astype(np.int32)
    )


@executes("DMMA")
def dmma(step: Step) -> None:
    """Published: a chain of fused operations along k."""
    fragments = _Fragments(step, np.float64, np.float64, np.float64)
    total = fragments.c
    running = np.broadcast_to(step.running[::32], total.shape).reshape(-1)
    for a, b in zip(fragments.a, fragments.b, strict=True):
        terms = (each.reshape(-1) for each in np.broadcast_arrays(a[:, None], b[None], total))
        left, right, addend = terms
        total = multiply_add_doubles(left, right, addend, "", running).reshape(total.shape)
    fragments.write(total)
