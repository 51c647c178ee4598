"""Where users import `Tiling` from."""

from reference_kernels.matmul.tiling import Tiling

__all__ = ["Tiling"]
