"""The sizes at which an op is tried: mostly those at which a kernel's bounds go wrong."""

import random
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

from hypothesis import strategies as st

from conformance.judge.drawing import examples_of
from encoder.errors import BadInput
from reference_kernels.model.options import integer

_BOUNDARIES = [factor * 2**power for power in range(1, 27) for factor in (1, 3)]
"""Vectors, warps and blocks are powers of two. Three of them are the first loop that is not one."""
_RANDOM_EVERY = 4


def values_of(name: str, given: object, examples: int, seed: int) -> Sequence[int]:
    """What a size may be, in rising order, from an integer, a range, a list or a strategy."""
    values: Sequence[int]
    if isinstance(given, range):
        values = given if given.step > 0 else given[::-1]
    else:
        if isinstance(given, st.SearchStrategy):
            given = examples_of(given, examples, seed)
        listed = given if isinstance(given, Collection) and not isinstance(given, str) else [given]
        values = sorted({integer(f"the size {name}", each) for each in listed})
    if not values:
        raise BadInput(f"the size {name} has no value to take in {given!r}")
    if values[0] < 0:
        raise BadInput(f"the size {name} cannot be {values[0]}")
    return values


def edges_of(values: Sequence[int]) -> list[int]:
    """Both ends, and the values on, before and after each boundary. Of a list, all."""
    if not isinstance(values, range):
        return [*values]
    places = {0, 1, len(values) - 2, len(values) - 1}
    for boundary in _BOUNDARIES:
        at = bisect_left(values, boundary)
        places |= {at - 1, at, at + (boundary in values)}
    return [values[at] for at in sorted(places) if 0 <= at < len(values)]


def drawn_sizes(values: Sequence[int], rng: random.Random) -> Iterator[int]:
    """The least, the greatest, and then the edges in a drawn order, with other values between."""
    yield from (values[0], values[-1])
    edges = edges_of(values)
    while True:
        for at, edge in enumerate(rng.sample(edges, len(edges)), start=1):
            yield edge
            if at % _RANDOM_EVERY == 0:
                yield rng.choice(values)
