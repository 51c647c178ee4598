"""Moving the fragments of matrices between shared memory and registers.

Each lane gives the address of one 16-byte row, and the addresses of any lanes left over go unused.
The layouts of bytes are those that CUTLASS publishes.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from conformance.emulator.numerics.definedness import routed
from conformance.emulator.semantics.access import addresses_of, begin, finish_load
from conformance.emulator.semantics.memory import Words, load_from, store_to
from conformance.emulator.semantics.registry import executes
from conformance.emulator.semantics.warp import transposed
from conformance.emulator.state import WIDEST
from conformance.emulator.step import Step
from conformance.emulator.values import LANES, Array, Value, from_lanes, spread
from encoder.arch.limits import WARP
from encoder.traits import Space

_GROUP, _PLACE = LANES >> 2, LANES & 3
_WIDTHS = {"8": 8, "U4x16P64TO8": 4, "U6x16P32TO8": 6}


def _stacked(words: Sequence[Value]) -> Value:
    """One warp's worth after another."""
    bits = np.concatenate([each.bits for each in words])
    if all(each.undefined_mask is None for each in words):
        return Value(bits)
    masks = (each.undefined_mask for each in words)
    return Value(bits, np.concatenate([spread(0, np.uint64) if m is None else m for m in masks]))


def _bytes(words: Value, width: int, source: Callable[[int], tuple[Array, Array]]) -> Value:
    """A word of four elements. `source` gives each one's lane, and which element it is there."""
    places = [(lane, element * width) for lane, element in map(source, range(4))]
    last = len(words.bits) // WARP - 1
    holders = [
        from_lanes(words, np.minimum((bit >> 5) + step, last) * WARP + lane)
        for lane, bit in places
        for step in (0, 1)
    ]

    def packed(*held: Array) -> Array:
        result = spread(0)
        for at, (_, bit) in enumerate(places):
            shift = spread(bit & 31)
            element = held[2 * at] >> shift | held[2 * at + 1] << 32 - shift
            result = result | (element & 2**width - 1) << 8 * at
        return result

    return routed(packed, *holders)


def _begin(step: Step, rows: Sequence[Value] = ()) -> int:
    """Returns the lanes that give an address."""
    step.require_whole_warp()
    lanes = 2 ** ((16 if step.has("MT1616") else 8) * int(step.modifier("count"))) - 1
    running, step.lanes = step.lanes, lanes
    begin(step, addresses_of(step), 16, rows)
    step.lanes = running
    return int(lanes)


def _fragment(step: Step, rows: Value, word: int) -> Value:
    if step.has("16"):
        value = from_lanes(rows, _PLACE * WARP + 8 * word + _GROUP)
        return transposed(value) if step.has("MT88") else value
    gathered = partial(_bytes, rows, _WIDTHS[step.modifier("elements")])
    if step.has("M816"):
        return gathered(lambda at: (8 * word + _GROUP, 4 * _PLACE + at))
    matrix, half = divmod(word, 2)
    return gathered(lambda at: (16 * matrix + 4 * _PLACE + at, 8 * half + _GROUP))


@executes("LDSM")
def ldsm(step: Step) -> None:
    def write(words: Words) -> None:
        rows = _stacked([*map(words, range(WIDEST))])
        for word in step.words_in("d"):
            step.write_value("d", _fragment(step, rows, word), word)

    load_from(step.machine, Space.SHARED, _begin(step), 16)
    finish_load(step, write)


@executes("STSM")
def stsm(step: Step) -> None:
    sources = [step.peek("b", word) for word in step.words_in("b")]
    fragments = _stacked([*map(transposed, sources)] if step.has("MT88") else sources)
    matrix, row = (LANES >> 3) % len(sources), LANES & 7

    def row_word(word: int) -> Value:
        if step.has("16"):
            return from_lanes(fragments, matrix * WARP + 4 * row + word)
        byte = 4 * matrix + 2 * (word // 2) + row % 2
        return _bytes(fragments, 8, lambda at: (4 * ((4 * word + at) % 8) + row // 2, byte))

    store_to(step.machine, Space.SHARED, _begin(step, [*map(row_word, range(WIDEST))]), 16)
