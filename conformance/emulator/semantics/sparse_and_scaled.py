"""The further operands of a sparse product and of a scaled one. The PTX ISA publishes both.

A selector says which of the four lanes that share a row give its metadata, or its scales. What PTX
leaves undefined in either is a fault.
"""

import numpy as np

from conformance.emulator.native import inline, lowest_bit
from conformance.emulator.numerics.narrow import values_of
from conformance.emulator.numerics.tensor_core import COLUMNS, ROWS
from conformance.emulator.semantics.fragments import Fragments, put, put_like_a
from conformance.emulator.step import Step
from conformance.emulator.values import (
    LANES,
    Array,
    Mask,
    UndefinedMask,
    Value,
    ballot,
    either,
    from_lanes,
    spoiling,
    spread,
    within,
)

_QUARTER, _FIRST_OF_FOUR = LANES & 3, LANES >> 2 << 2


@inline
def _refuse(step: Step, wrong: Mask, lanes: Array, reason: str) -> None:
    """The fault is in the one of `lanes` that the first `wrong` lane names."""
    if ballot(wrong):
        step.machine.faults.stop("matrix-operand", reason, lanes[lowest_bit(ballot(wrong))])


def _field(word: Value, shift: Array, width: int) -> Value:
    ones = spread((1 << width) - 1)
    return Value(word.bits >> shift & ones, spoiling(within(word.undefined_mask, ones << shift)))


def _is_known(value: Value) -> Mask:
    return True if value.undefined_mask is None else value.undefined_mask == 0


def _needs_order(step: Step) -> bool:
    """Measured: ptxas passes on any metadata for BF16 and for FP8 without scales."""
    types = {step.modifier(name, "") for name in ("type", "a_type", "b_type")}
    is_exempt = types <= {"", "BF16", "E4M3", "E5M2"} and not step.has("SF")
    return step.modifier("metadata", "") == "ORDERED" and not is_exempt


def _check_indices(step: Step, indices: Value, count: int, holders: Array) -> None:
    """Each two of them pick two of four places. A TF32 takes two places, as if it were halves."""
    for shift in range(0, 2 * count, 4):
        first, second = indices.bits >> shift & 3, indices.bits >> shift + 2 & 3
        if step.modifier("type", "") == "TF32":
            wrong, rule = (first & 1 != 0) | (second != first + 1), "be 0x4 or 0xe"
        elif _needs_order(step):
            # Measured: when ptxas sorts metadata for this form, it leaves 2 before 1.
            wrong = (first >= second) & ((first != 2) | (second != 1))
            rule = "hold two indices in rising order"
        else:
            wrong, rule = first == second, "hold two indices that differ"
        reason = f"each four bits of a sparse product's metadata must {rule}"
        _refuse(step, wrong & _is_known(indices), holders, reason)


def place_sparse_elements(
    step: Step, acrosses: int, neighbours: int, of_rows: list[UndefinedMask]
) -> None:
    """Fills in the k of each element that A holds. The rest is as in `Fragments`."""
    # An index places a half, or a byte if the elements are smaller. A register has this many.
    count = 2 if neighbours <= 2 else 4
    choices = 8 // (count * acrosses)
    metadata, selector = (
        step.peek("metadata"),
        step.peek("selector").bits if "selector" in step.operands else spread(0),
    )
    reason = f"the sparsity selector of this shape must be below {choices}"
    _refuse(step, selector >= choices, spread(LANES), reason)
    matrices = []
    for across, down in np.ndindex(acrosses, len(of_rows)):
        turn = selector * acrosses + across
        if count == 2:  # One lane has both rows of a matrix, and otherwise one lane has each.
            holders, shift = _FIRST_OF_FOUR + turn, 16 * down + 4 * _QUARTER
        else:
            holders, shift = _FIRST_OF_FOUR + 2 * turn + down, 8 * _QUARTER
        indices = _field(from_lanes(metadata, holders), shift, 2 * count)
        _check_indices(step, indices, count, holders)
        of_rows[down] = either(of_rows[down], indices.undefined_mask)
        first = 2 * count * (4 * across + _QUARTER)
        places = [first + at // 2 * 4 + (indices.bits >> 2 * at & 3) for at in range(count)]
        if neighbours == 1:
            matrices.append([places[0] >> 1])
        else:
            each = neighbours // count
            matrices.append([each * place + part for place in places for part in range(each)])
    put_like_a(step.machine.tiles.positions, matrices, len(of_rows))


def load_scales(step: Step, fragments: Fragments, kind: str, count: int) -> None:
    """Fills in `count` scales for each row of A and each column of B.

    Measured: ptxas packs A's first byte, A's pair of lanes, B's first byte and B's lane into bits
    0, 2, 3 and 5 of the selectors.
    """
    selectors, unknown = step.peek("scale_selectors")
    step.require_defined(unknown, "the choice of a product's scales")
    a_byte, a_pair, b_byte = selectors & 3, selectors >> 2 & 1, selectors >> 3 & 3
    b_lane = selectors >> 5
    reason = f"a scale selector must name a lane below 4, and a byte that is a multiple of {count}"
    _refuse(step, (b_lane > 3) | ((a_byte | b_byte) & count - 1 != 0), spread(LANES), reason)

    def chosen(word: Value, lane: Array, byte: Array) -> tuple[list[Array], Value]:
        both = _field(from_lanes(word, _FIRST_OF_FOUR + lane), 8 * byte, 8 * count)
        # Those of FP8 have no sign.
        runs = (np.abs(values_of(both.bits >> 8 * run, kind)) for run in range(count))
        return [each[0::4] for each in runs], both

    tiles = step.machine.tiles
    of_a = step.peek("metadata", 1) if step.has("SP") else step.peek("a_scales")
    for down in range(fragments.downs):
        runs, source = chosen(of_a, 2 * a_pair + down, a_byte)
        fragments.of_rows[down] = either(fragments.of_rows[down], source.undefined_mask)
        for run, scales in enumerate(runs):
            put(tiles.a_scales, run * ROWS // COLUMNS + down, scales)
    runs, source = chosen(step.peek("b_scales"), b_lane, b_byte)
    fragments.of_columns = either(fragments.of_columns, source.undefined_mask)
    put(tiles.b_scales, 0, np.concatenate(runs))
