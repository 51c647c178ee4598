"""Sizes of softmax, small enough to emulate."""

from hypothesis import strategies as st

from reference_kernels.model.drawing import near_limits


def softmax_rows(max_rows: int = 260) -> st.SearchStrategy[int]:
    """Mostly a few rows, and sometimes enough to pass the 256 at which a causal mask restarts."""
    any_rows = near_limits(1, max_rows, also=(32, 256))
    return st.integers(1, min(8, max_rows)) | any_rows


def tuned_widths() -> st.SearchStrategy[int]:
    """Any width, and half the time one that can be read four elements at once."""
    return near_limits(1, 8192, also=(32, 128, 512, 1024, 4096)) | near_limits(4, 8192, 4)
