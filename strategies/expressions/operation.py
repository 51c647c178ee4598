"""A row of the table of operations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

from strategies.expressions.datatypes import Pair, Type

Value = Callable[..., Any]
Column = Sequence[int | None]
"""Bits by thread, and None where PTX leaves them open."""


@dataclass(frozen=True, repr=False)
class Operation:
    """One PTX operation, with a Python function that gives its exact value.

    `text` is an opcode, or PTX from the sources `$a`, `$b`, `$c` and `$e` to `$d`. That may use
    `%p`, `%q` and `%t16`, `%t32` or `%t64` for scratch. `value` takes and gives numbers, and an
    integer wraps. It gives None where PTX leaves the result open.
    """

    text: str
    sources: tuple[Type, ...]
    result: Type
    value: Value = field(compare=False)
    first_sm: int = 80
    """The first architecture that has it."""

    def __repr__(self) -> str:
        return repr(self.text)

    @property
    def template(self) -> str:
        if "$" in self.text:
            return self.text
        return f"{self.text} $d, " + ", ".join(f"${name}" for name in "abce"[: len(self.sources)])

    def over(self, *sources: Column) -> Column:
        """The result in each thread. It is None wherever a source is."""
        rows = zip(*map(_decoded, self.sources, map(tuple, sources)), strict=True)
        values = (None if None in row else self.value(*row) for row in rows)
        return [None if value is None else self.result.encode(value) for value in values]


@lru_cache(maxsize=256)
def _decoded(of: Type, column: tuple[int | None, ...]) -> list[Any]:
    return [None if bits is None else of.decode(bits) for bits in column]


Rows = Iterator[Operation]
Maker = TypeVar("Maker", bound=Callable[..., Rows])
GROUPS: dict[str, list[Operation]] = {}


def group(name: str, *choices: Iterable[Any], since: int = 80) -> Callable[[Maker], Maker]:
    """Adds to the table what a function yields for each combination of the choices."""

    def register(rows: Maker) -> Maker:
        for chosen in product(*choices):
            made = (replace(each, first_sm=max(each.first_sm, since)) for each in rows(*chosen))
            GROUPS.setdefault(name, []).extend(made)
        return rows

    return register


def op(text: str, sources: Sequence[Type], result: Type, value: Value) -> Operation:
    return Operation(text, tuple(sources), result, value)


def by_lane(of: Type, value: Value) -> Value:
    """For a pair, `value` on each half."""

    def on_both(*pairs: tuple[float, float]) -> tuple[Any, ...] | None:
        halves = tuple(map(value, *pairs))
        return None if None in halves else halves

    return on_both if isinstance(of, Pair) else value
