"""Hypothesis strategies for instructions, geometries and data. All construct; none filter."""

from reference_kernels.matmul.strategies import (
    admitted_matmul_shapes,
    matmul_shapes,
    matmul_shapes_at,
    matmul_shapes_breaking,
)
from reference_kernels.scatter.strategies import scatter_geometries
from reference_kernels.softmax.strategies import softmax_rows
from reference_kernels.update.strategies import update_sizes
from strategies.data import arguments
from strategies.forms import instructions
from strategies.generated import programs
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
