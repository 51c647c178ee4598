"""Run kernels, and hold them to their contracts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from conformance.fault import KernelFault

if TYPE_CHECKING:
    from conformance.launching import launch
    from conformance.running import run
    from conformance.verification import WrongAnswer, verify

__all__ = ["KernelFault", "WrongAnswer", "launch", "run", "verify"]

# NumPy is imported on first use, so that `sassgate asm` starts quickly.
_HOMES = {
    "launch": "conformance.launching",
    "run": "conformance.running",
    "verify": "conformance.verification",
    "WrongAnswer": "conformance.verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
