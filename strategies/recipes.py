"""Data sets in a fixed order, most telling first, so that a short search owes nothing to luck."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, cycle
from typing import NamedTuple

import numpy as np

from reference_kernels.families import data_for
from reference_kernels.model.contract import Contract
from strategies.data import (
    ID_PATTERNS,
    NOT_FINITE,
    SPECIAL_VALUES,
    Arguments,
    make_arguments,
    zero_factor,
)

_ORDER = (
    "exact", "offset", "normal", "one-hot", "exact", "masked", "special", "peaked", "exact",
    "wide", "large integers", "subnormal", "small integers", "one-hot", "sparse", "special",
    "offset",
)  # fmt: skip
"""The order of the kinds. Its length is prime, so each kind meets each pattern of ids."""
_EARLY_ROUNDS = 12


class Recipe(NamedTuple):
    """How to make one data set. `turn` counts the earlier ones of its kind."""

    kind: str
    seed: int = 0
    turn: int = 0
    ids: str = "random"

    def arguments(self, contract: Contract) -> Arguments:
        planted = self._planted(contract) if self.kind == "special" else []
        return make_arguments(
            contract, self.kind, self.seed, ids=self.ids, planted=planted, turn=self.turn
        )

    def _planted(self, contract: Contract) -> list[tuple[int, int]]:
        """The special values of this turn, and where they go.

        A NaN or an infinity would hide what the others do, so each has turns alone.
        """
        data, rng = data_for(contract), np.random.default_rng(self.seed)
        groups: list[Sequence[int]] = [[each] * 3 for each in range(NOT_FINITE)]
        groups += [range(NOT_FINITE, SPECIAL_VALUES), rng.integers(SPECIAL_VALUES, size=8).tolist()]
        values = dict(enumerate(groups[self.turn % len(groups)]))
        if (zeros := zero_factor(data, self.turn)) is not None:
            values = {1 - zeros: self.turn // 3 % NOT_FINITE}
        elif data.added_input is not None and self.turn < NOT_FINITE:
            values = {data.added_input: self.turn}
        # A position modulo the number of inputs, at most 5, picks one.
        return [(60 * int(rng.integers(2**26)) + at, each) for at, each in values.items()]


def recipes(
    contract: Contract, kinds: Sequence[str], seed: int, *, many_sizes: bool = False
) -> Iterator[Recipe]:
    """An endless series of data sets. The seed changes their values, and not their order.

    `many_sizes` says that each goes to another size. Then every second one that aims at a column
    aims at the likeliest.
    """
    data, rng, turns = data_for(contract), np.random.default_rng(abs(seed)), Counter[str]()
    for at, kind in enumerate(_kinds(kinds, mostly_one_hot=data.takes_row_maximum)):
        ids = ID_PATTERNS[at % len(ID_PATTERNS)]
        turn = turns[kind]
        if many_sizes and kind in ("exact", "one-hot"):
            turn = (turn + 1) // 2 if turn % 2 else 0
        if kind == "subnormal" and not data.multiplies_inputs:
            turn += 2  # First the one in which every input is subnormal.
        yield Recipe(kind, int(rng.integers(2**32)), turn, ids)
        turns[kind] += 1


def _kinds(kinds: Sequence[str], *, mostly_one_hot: bool) -> Iterator[str]:
    """The kinds in turn. If `mostly_one_hot`, two in three are one-hot at first, and later one.

    A column that a row's maximum skips shows only if it stands out, which takes a row for each.
    """
    order = [kind for kind in _ORDER if kind in kinds]
    others = cycle(kind for kind in order if kind != "one-hot")
    if not mostly_one_hot or "one-hot" not in kinds or {*kinds} == {"one-hot"}:
        yield from cycle(order)
    for number in count():
        yield next(others)
        yield "one-hot"
        yield "one-hot" if number < _EARLY_ROUNDS else next(others)
