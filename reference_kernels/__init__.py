"""The specification's kernels: admission, builders, manifests and contracts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import encoder

# conformance.shadowing checks every name, but it lies above this package.
if not hasattr(encoder, "EncodingError") or not hasattr(encoder, "__path__"):
    raise ImportError(f"{encoder.__file__} shadows sassgate's own package `encoder`; rename it")

if TYPE_CHECKING:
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

# A launch of someone else's kernel needs no builder, and its first should be quick.
_MODULE_OF = {
    "Kernel": ".model.kernel",
    "Problem": ".problems",
    "Refused": ".model.refusal",
    "admit_matmul": ".matmul.admission",
    "build_gradient_update": ".update.build",
    "build_matmul": ".matmul.build",
    "build_scatter": ".scatter.build",
    "build_softmax": ".softmax.build",
}


def __getattr__(name: str) -> Any:
    for export, module in _MODULE_OF.items():
        if name in (export, module.split(".")[1]):  # Loading it sets its subpackage too.
            globals()[export] = getattr(import_module(module, __name__), export)
    if name not in globals():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
