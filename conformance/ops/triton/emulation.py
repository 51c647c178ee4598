"""`emulate_triton`: putting our driver in place of Triton's, and taking it out again."""

import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from conformance.emulator.engine import allowances
from conformance.gpu.device import ROUTES, open_gpu
from conformance.ops.triton.session import SESSIONS, TritonSession, Tuning
from conformance.subjects.compiling import Flags
from encoder.arch import SM86
from encoder.errors import BadInput
from encoder.vendor import ToolMissing

TESTED_VERSIONS = ("3.6", "3.7", "3.8", "3.9")


@contextmanager
def emulate_triton(
    arch: str = "sm_86",
    *,
    allow: Collection[str] = (),
    strict: bool = False,
    schedule: int | None = None,
    step_budget: int | None = None,
) -> Iterator[TritonSession]:
    """Inside it, Triton compiles for `arch`, and its kernels run on the emulator, on CPU tensors.

    A launch raises KernelFault, with the line of Python. An autotuned kernel runs every
    configuration that fits, each from the same inputs, and keeps the first one's result. The
    options are those of `run`.
    """
    options = {"strict": strict, "schedule": schedule, "step_budget": step_budget}
    session = TritonSession(Flags(arch).target, options | {"allow": allowances(allow)})
    triton = _import_triton()
    if triton.knobs.runtime.interpret:
        raise BadInput("TRITON_INTERPRET is set, so Triton would compile nothing; unset it")
    with _activated(session):
        yield session


@contextmanager
def tuning_by_turn(tuning: Tuning, device: str) -> Iterator[None]:
    """For one call of an op, which may not use Triton at all."""
    if not sys.modules.get("triton") or _import_triton().knobs.runtime.interpret:
        yield
        return
    outer = SESSIONS[-1] if SESSIONS else TritonSession(SM86.name)
    arch = open_gpu().native_arch if device in ROUTES else outer.arch
    with _activated(TritonSession(arch, outer.options, tuning)):
        yield


def _import_triton() -> Any:
    try:
        triton = import_module("triton")
    except ImportError as error:
        raise ToolMissing(f"Triton cannot be imported ({error}); pip install triton") from None
    if ".".join(triton.__version__.split(".")[:2]) not in TESTED_VERSIONS:
        untested = (
            f"sassgate is tested with Triton {', '.join(TESTED_VERSIONS)}, "
            f"and this is {triton.__version__}"
        )
        if not hasattr(triton, "knobs"):
            raise ToolMissing(f"{untested}, which is too old")
        warnings.warn(untested, RuntimeWarning, stacklevel=1)
    return triton


@contextmanager
def _activated(session: TritonSession) -> Iterator[None]:
    from triton.runtime import driver

    from conformance.ops.triton.driver import EmulatedDriver
    from conformance.ops.triton.patches import patched

    with ExitStack() as undoing:
        if not SESSIONS:
            undoing.enter_context(patched())
        # Asking for `active`, or `reset_active()`, would start the real driver.
        undoing.callback(driver.set_active, driver._active)
        driver.set_active(EmulatedDriver(session.arch))
        SESSIONS.append(session)
        undoing.callback(SESSIONS.pop)
        yield
