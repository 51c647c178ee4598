"""Instructions in which a warp's lanes work together."""

from collections.abc import Sequence

import numpy as np

from conformance.emulator.arithmetic import result_bits
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.tensor_core import multiply_accumulate
from conformance.emulator.values import WARP, Array, Value, either, only_where, settled

_WARPS_AT_ONCE = 128
"""Keeps an HMMA's products in the CPU's cache."""


@executes("SHFL")
def shfl(step: Step) -> None:
    batch, mode = step.batch, step.modifiers[0]
    step.require_defined(step.guard_doubt, "whether this lane takes part")
    own = batch.lanes & WARP - 1
    given, limits = (step.read(name).astype(np.intp) for name in ("lane", "clamp"))
    given, segment = given & 31, limits >> 8 & 31
    edge = own & segment | limits & 31 & ~segment
    match mode:
        case "UP":
            source = own - given
        case "DOWN":
            source = own + given
        case "BFLY":
            source = own ^ given
        case _:
            source = own & segment | given & ~segment
    inside = source >= edge if mode == "UP" else source <= edge
    source = batch.lanes + np.where(inside, source - own, 0)

    bits, doubt = step.peek("a")
    doubt = None if doubt is None else settled(doubt[source])
    if step.mask is not None:
        absent = batch.undefined(f"a lane that did not run the SHFL at instruction {step.at}")
        doubt = either(doubt, only_where(~step.mask[source], absent.doubt))
    step.write_value("d", Value(step.spread(bits)[source], either(doubt, step.doubt)))
    step.write("u", inside)


@executes("HMMA")
def hmma(step: Step) -> None:
    """Lane 4g + t holds, in each register, two neighbours at column 2t of row g of an 8x8 matrix.

    A's four matrices go down and then across, B's two go along k, and C has one FP32 a register.
    """
    step.require_defined(step.guard_doubt, "whether this lane takes part")
    step.require_whole_warps()
    a, b, c = (
        [step.peek(name, word) for word in range(span)]
        for name, span in zip("abc", (4, 2, 4), strict=True)
    )

    def stacked(values: Sequence[Value]) -> Array:
        return np.stack([step.spread(value.bits) for value in values])

    # Axes: [half of k,] [half of m,] warp, g, t, neighbour.
    left = stacked(a).view(np.uint16).reshape(2, 2, -1, 8, 4, 2).transpose(0, 4, 5, 1, 3, 2)
    right = stacked(b).view(np.uint16).reshape(2, -1, 8, 4, 2).transpose(0, 3, 4, 2, 1)
    total = stacked(c).view(np.float32).reshape(2, 2, -1, 8, 4).transpose(0, 3, 4, 1, 2)
    core, bfloat16 = step.batch.launch.tensor_core, "BF16" in step.modifiers
    for start in range(0, total.shape[-1], _WARPS_AT_ONCE):
        part = np.s_[..., start : start + _WARPS_AT_ONCE]
        operands = left[part].reshape(16, 16, -1), right[part].reshape(16, 8, -1)
        summed = multiply_accumulate(
            *operands, total[part].reshape(16, 8, -1), core, bfloat16=bfloat16
        )
        total[part] = summed.reshape(2, 8, 4, 2, -1)

    results = result_bits(total.transpose(0, 3, 4, 1, 2).reshape(4, -1))
    of_b = either(b[0].doubt, b[1].doubt)
    for word in range(4):
        doubt, of_a = c[word].doubt, either(a[word // 2].doubt, a[word // 2 + 2].doubt)
        # An element depends on its own row of A and its own column of B, and on nothing else.
        if of_a is not None:
            doubt = either(doubt, np.repeat(of_a.reshape(-1, 4).max(axis=1), 4))
        if of_b is not None:
            columns = of_b.reshape(-1, 4, 2, 4).max(axis=3)[:, :, word % 2]
            doubt = either(doubt, settled(np.tile(columns, 8).reshape(-1)))
        step.write_value("d", Value(results[word], doubt), word)
