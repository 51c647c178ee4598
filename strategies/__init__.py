"""Hypothesis strategies for instructions, geometries and data. All construct; none filter."""

import reference_kernels  # noqa: F401  First, since it says so if a user's file shadows `encoder`.
from strategies.data import arguments
from strategies.forms import instructions
from strategies.generated import programs
from strategies.geometries import scatter_geometries, softmax_rows, update_sizes
from strategies.matmul import (
    admitted_matmul_shapes,
    matmul_shapes,
    matmul_shapes_at,
    matmul_shapes_breaking,
)
from strategies.sizes import problems

__all__ = [
    "admitted_matmul_shapes",
    "arguments",
    "instructions",
    "matmul_shapes",
    "matmul_shapes_at",
    "matmul_shapes_breaking",
    "problems",
    "programs",
    "scatter_geometries",
    "softmax_rows",
    "update_sizes",
]
