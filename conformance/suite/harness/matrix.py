"""A seeded sample of the tests that are repeated for each architecture and compiler.

`$SASSGATE_MATRIX` is the seed. With none, or with `all`, nothing is left out.
"""

import os
import random
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def sampled(cells: Iterable[T], count: int, topic: str) -> list[T]:
    """`count` of the cells, in their order. Each `topic` has its own draw."""
    cells, seed = [*cells], os.environ.get("SASSGATE_MATRIX") or "all"
    if seed == "all" or count >= len(cells):
        return cells
    chosen = random.Random(f"{seed} {topic}").sample(range(len(cells)), count)
    return [cells[at] for at in sorted(chosen)]
