"""The specification's kernels: admission, builders, manifests and contracts."""

import encoder

# conformance.shadowing checks every name, but it lies above this package.
if not hasattr(encoder, "EncodingError") or not hasattr(encoder, "__path__"):
    raise ImportError(f"{encoder.__file__} shadows sassgate's own package `encoder`; rename it")

from reference_kernels.matmul.admission import admit_matmul
from reference_kernels.matmul.build import build_matmul
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.refusal import Refused
from reference_kernels.problems import Problem
from reference_kernels.scatter.build import build_scatter
from reference_kernels.softmax.build import build_softmax
from reference_kernels.update.build import build_gradient_update

__all__ = [
    "Kernel",
    "Problem",
    "Refused",
    "admit_matmul",
    "build_gradient_update",
    "build_matmul",
    "build_scatter",
    "build_softmax",
]
