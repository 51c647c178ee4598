"""Sizes of the update, small enough to emulate."""

from hypothesis import strategies as st

from reference_kernels.model.drawing import near_limits


def update_sizes(max_elements: int = 2000) -> st.SearchStrategy[int]:
    return near_limits(1, max_elements, also=(32, 256, 512))
