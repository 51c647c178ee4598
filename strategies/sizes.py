"""Problems at which to try anyone's kernel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from hypothesis import strategies as st

from encoder.errors import BadInput
from reference_kernels.model.problem import ProblemSpace
from reference_kernels.problems import Problem, space_of

_TILES = [2**power for power in range(3, 14)]


def problems(contract: str, /, **chosen: Any) -> st.SearchStrategy[Problem]:
    """`problems("softmax", rows=2, width=range(4, 513, 4))`, which shrinks to the least sizes.

    Each size or option is one value, a range, a list of choices or a strategy. Sizes that are
    left out range over small values.
    """
    space = space_of(contract)
    drawn = {name: _values(space, name, each) for name, each in (space.defaults | chosen).items()}
    return st.builds(partial(Problem, contract), **drawn)


def _values(space: ProblemSpace, name: str, given: Any) -> st.SearchStrategy[Any]:
    if isinstance(given, st.SearchStrategy):
        return given
    values = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not values:
        raise BadInput(f"{name} has no value to take in {given!r}")
    for value in (values[0], values[-1]) if isinstance(values, range) else values:
        space.check(name, value)
    if len(values) == 1:
        return st.just(values[0])
    if not isinstance(values, range):
        return st.sampled_from(values)
    return _dense_at_edges(values if values.step > 0 else values[::-1])


def _dense_at_edges(values: range) -> st.SearchStrategy[int]:
    """Any of the values.

    Half of the draws move to the nearest end or power of two, or to a neighbour of one.

    A separate strategy for those would shrink only among them, and miss the least failure.
    """
    around = {tile + side for tile in _TILES for side in (-values.step, 0, values.step)}
    edges = sorted(edge for edge in {values[0], values[-1], *around} if edge in values)

    def pick(at: int, to_edge: bool) -> int:
        return min(edges, key=lambda edge: abs(edge - values[at])) if to_edge else values[at]

    return st.builds(pick, st.integers(0, len(values) - 1), st.booleans())
