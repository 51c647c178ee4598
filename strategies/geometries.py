"""Sizes for scatter, softmax and the update, small enough to emulate."""

from collections.abc import Iterable

from hypothesis import strategies as st

from reference_kernels.scatter.geometry import Geometry


def edgy(low: int, high: int, step: int = 1, *, near: Iterable[int] = ()) -> st.SearchStrategy[int]:
    """`low`, `low + step` and so on up to `high`. Dense at both ends and around each of `near`."""
    values = range(low, high + 1, step)
    edges = {edge + side for edge in (low, values[-1], *near) for side in (-step, 0, step)}
    anywhere = st.integers(0, (high - low) // step).map(lambda count: low + count * step)
    return st.sampled_from(sorted(edge for edge in edges if edge in values)) | anywhere


def scatter_geometries(max_rows: int = 24) -> st.SearchStrategy[Geometry]:
    """Any width that one block can serve, partial warps included."""
    widths = edgy(1, 1024, near=(32, 64, 256, 512))
    return st.builds(Geometry, edgy(1, max_rows), widths, edgy(1, 2 * max_rows))


def softmax_rows(max_rows: int = 260) -> st.SearchStrategy[int]:
    """Mostly a few rows, and sometimes enough to pass the 256 at which a causal mask restarts."""
    return st.integers(1, min(8, max_rows)) | edgy(1, max_rows, near=(32, 256))


def update_sizes(max_elements: int = 2000) -> st.SearchStrategy[int]:
    return edgy(1, max_elements, near=(32, 256, 512))
