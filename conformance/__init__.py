"""Run kernels, and hold them to their contracts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from conformance.fault import KernelFault
from conformance.shadowing import naming_shadows

if TYPE_CHECKING:
    from conformance.emulator import Trace, empty
    from conformance.judge.launching import launch
    from conformance.judge.running import run
    from conformance.judge.searching import verify_all
    from conformance.judge.verification import WrongAnswer, verify
    from conformance.ops.searching import verify_op
    from conformance.ops.triton.emulation import emulate_triton
    from conformance.subjects.loading import load_kernel
    from conformance.subjects.mapping import tensor_map
    from encoder.errors import BadInput

__all__ = [
    "BadInput",
    "KernelFault",
    "Trace",
    "WrongAnswer",
    "empty",
    "emulate_triton",
    "launch",
    "load_kernel",
    "run",
    "tensor_map",
    "verify",
    "verify_all",
    "verify_op",
]

# NumPy is imported on first use, so that `sassgate asm` starts quickly.
_MODULE_OF = {
    "BadInput": "encoder.errors",
    "Trace": "conformance.emulator",
    "empty": "conformance.emulator",
    "emulate_triton": "conformance.ops.triton.emulation",
    "launch": "conformance.judge.launching",
    "load_kernel": "conformance.subjects.loading",
    "run": "conformance.judge.running",
    "tensor_map": "conformance.subjects.mapping",
    "verify": "conformance.judge.verification",
    "verify_all": "conformance.judge.searching",
    "verify_op": "conformance.ops.searching",
    "WrongAnswer": "conformance.judge.verification",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with naming_shadows():
        value = globals()[name] = getattr(import_module(_MODULE_OF[name]), name)
    return value
