"""Geometries of the scatter, small enough to emulate."""

from hypothesis import strategies as st

from reference_kernels.model.drawing import near_limits
from reference_kernels.scatter.geometry import Geometry


def scatter_geometries(max_rows: int = 24) -> st.SearchStrategy[Geometry]:
    """Any width that one block can serve, partial warps included."""
    widths = near_limits(1, 1024, also=(32, 64, 256, 512))
    return st.builds(Geometry, near_limits(1, max_rows), widths, near_limits(1, 2 * max_rows))
