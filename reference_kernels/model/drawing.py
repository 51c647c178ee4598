"""Hypothesis strategies that the families share."""

from collections.abc import Iterable

from hypothesis import strategies as st

from encoder.errors import BadInput


def near_limits(
    low: int, high: int, step: int = 1, *, also: Iterable[int] = ()
) -> st.SearchStrategy[int]:
    """`low`, `low + step` and so on up to `high`. Dense at both ends and around each of `also`."""
    values = range(low, high + 1, step)
    if not values:
        raise BadInput(f"the largest size must be at least {low}, and is {high}")
    edges = {edge + side for edge in (low, values[-1], *also) for side in (-step, 0, step)}
    anywhere = st.integers(0, (high - low) // step).map(lambda count: low + count * step)
    return st.sampled_from(sorted(edge for edge in edges if edge in values)) | anywhere
