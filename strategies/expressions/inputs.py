"""Inputs as bits: the edges of each type, among small and random values."""

import math
from functools import cache
from random import Random

from strategies.expressions.datatypes import AMOUNT, F16, F32, PRED, Float, Pair, Type
from strategies.expressions.exact import rounded

_CORNERS = 8
"""How many of a type's first edges are tried in every pair, across two columns."""


@cache
def edges(of: Type) -> tuple[int, ...]:
    if isinstance(of, Pair):
        lane = edges(of.lane)
        return tuple(low | high << 16 for low, high in zip(lane, lane[1:] + lane[:1], strict=True))
    if isinstance(of, Float):
        return tuple(dict.fromkeys(of.encode(rounded(each, of, "rn")) for each in _float_edges(of)))
    if of == PRED:
        return 0, 1
    if of == AMOUNT:
        return 0, 1, 8, 31, 32, 33, 63, 64, 7, 15, 16, 17, 24, 65, 255, 256, 257, 2**31, 2**32 - 1
    top = 1 << of.bits - 1
    values = [0, 1, -1, top, top - 1, 2, -2, top + 1, 3, 7, 10, 65519, 65520]
    for power in (7, 8, 15, 16, 23, 24, 31, 32):
        values += [2**power - 1, 2**power, -(2**power), -(2**power) - 1]
    for precision in (11, 24, 53):  # Ties, as floats.
        values += [2**precision + 1, 2**precision + 3]
    return tuple(dict.fromkeys(map(of.encode, values)))


def _float_edges(of: Float) -> list[float]:
    ulp = 2.0 ** (1 - of.precision)
    least = of.least_normal * ulp
    sizes = [least, of.least_normal - least, of.least_normal, of.largest, 0.5, 1.5, 2.5, 2.0]
    sizes += [1 + ulp, 1 - ulp / 2, ulp / 2, 127.5, 255.5, 2.0**15, 2.0**31, 2.0**63]
    ties = [1 + odd * 2.0**-precision for precision in (8, 11, 24) for odd in (1, 3)]
    limits = [65520.0, 2.0**16, 2.0**32, 2.0**64, 2.0**-25, F16.least_normal, F32.least_normal]
    corners = [0.0, 1.0, -0.0, -1.0, math.inf, -math.inf, math.nan, -least]
    return [*corners, *sizes, *(-each for each in sizes), *ties, *limits, 2.0**-140]


def sample(of: Type, random: Random) -> int:
    if isinstance(of, Pair):
        return sample(of.lane, random) | sample(of.lane, random) << 16
    way = random.randrange(6)
    if way < 2:
        return random.choice(edges(of))
    if of == AMOUNT:
        return random.randrange(70 if way == 2 else 33)
    if way == 2:
        return random.getrandbits(of.bits)
    if not isinstance(of, Float):
        size = random.getrandbits(4 if way == 3 else random.randint(1, of.bits))
        return of.encode(random.choice((size, -size)))
    # Short significands make ties, and near exponents make sums that round.
    digits = random.randint(1, of.precision) if way == 3 else of.precision
    exponent = random.randint(-3, 4) if way < 5 else random.randint(-12, min(66, of.max_exponent))
    value = math.ldexp(random.getrandbits(digits), exponent - digits)
    return of.encode(rounded(random.choice((value, -value)), of, "rn"))


@cache
def edge_column(of: Type, slot: int, threads: int) -> tuple[int, ...]:
    """The pairs of corners, then all the other edges, then samples."""
    known, pairs = edges(of), range(_CORNERS**2)
    rows = [divmod(row, _CORNERS) for row in pairs]
    places = [(i, j, (i + j) % _CORNERS, i ^ j)[slot % 4] for i, j in rows]
    rest = [*known[_CORNERS:]]
    random = Random(f"{of} {slot}")
    random.shuffle(rest)
    first = [known[place % len(known)] for place in places] + rest
    return (*first, *(sample(of, random) for _ in range(threads - len(first))))[:threads]


def random_column(of: Type, slot: int, threads: int, seed: int) -> tuple[int, ...]:
    """Samples that do not depend on the other columns, so that a failure survives shrinking."""
    random = Random(f"{of} {slot} {seed}")
    return tuple(sample(of, random) for _ in range(threads))
