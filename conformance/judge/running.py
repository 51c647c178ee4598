"""Launching a kernel on NumPy arrays, on the emulator or on a GPU."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

from conformance.emulator import Execution, Trace, execute
from conformance.emulator.engine import allowances, require_known_instructions
from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES, GpuExecution, open_gpu
from encoder import Binary, Finding, find_hazards
from encoder.arch import get_arch
from encoder.binary import JumpTable, SourceLine
from encoder.errors import BadInput
from encoder.lowering import lower
from encoder.text.listing import NO_CONTROLS, PRINT_CONTROLS
from reference_kernels import Kernel
from reference_kernels.model.refusal import one_of

DEVICES = ("emulator", *ROUTES)


def run(
    kernel: Kernel,
    *arguments: object,
    device: str = "emulator",
    arch: str | None = None,
    checks: bool = True,
    allow: Collection[str] = (),
    blocks: Iterable[Sequence[int]] | None = None,
    tensor_core: str | None = None,
    step_budget: int | None = None,
    trace: Trace | None = None,
    deadline: float | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Execution | GpuExecution:
    """Run a kernel on arrays in the ABI's order, output first. Outputs are updated in place.

    Raises ValueError, before anything is written, for arguments that break the kernel's contract,
    and KernelFault for what the kernel does wrong.

    `device` is `emulator`, `gpu` (our lowered bytes) or `gpu-ptx` (the same program as PTX). On the
    emulator, `arch` runs the code lowered for that architecture, and None the image as it is.
    `checks=False` skips the search for hazards, races and copies used in flight. `allow` lets
    the emulator pass over less: `undefined` values, which are then all ones, and `same-value`
    stores that race.

    For the emulator only: `blocks` picks the blocks to run, `tensor_core` names the architecture
    whose HMMA arithmetic to use, `step_budget` limits one thread's instructions, and `trace`
    records one thread. For a GPU only: `deadline` is in seconds. The emulator tells `progress` how
    many blocks are done, and of how many.
    """
    require_kernel(kernel)
    on_gpu = one_of("device", device, DEVICES) in ROUTES
    emulator_only = {
        "blocks": blocks,
        "tensor_core": tensor_core,
        "step_budget": step_budget,
        "trace": trace,
    }
    for name, value in (emulator_only if on_gpu else {"deadline": deadline}).items():
        if value is not None:
            raise BadInput(f"{name} has no meaning on the device {device}")
    bound = kernel.bind(*arguments)

    allow = allowances(allow)
    if not on_gpu:  # First, since an unknown word may hide the wait that a hazard seems to lack.
        require_known_instructions(kernel)
    # Before lowering too, which would mend the controls that the caller wants judged.
    require_no_hazard(kernel, checks)
    if on_gpu:
        gpu = open_gpu()
        if arch is not None and (device != "gpu" or get_arch(arch).name != gpu.native_arch):
            raise BadInput(f"{device} on {gpu.identity.name} does not run {arch}; leave arch out")
        return gpu.run(kernel, bound, ROUTES[device], deadline=deadline)
    if arch is not None:
        kernel = lower(kernel, arch)
        require_no_hazard(kernel, checks)
    return execute(
        kernel,
        bound,
        blocks=blocks,
        tensor_core=tensor_core,
        step_budget=step_budget,
        checks=checks,
        allow=allow,
        trace=trace,
        progress=progress,
    )


def require_kernel(kernel: object) -> None:
    if not isinstance(kernel, Kernel):
        raise BadInput(f"kernel must be a Kernel, and is {type(kernel).__name__}")


def require_no_hazard(kernel: Kernel, checks: bool) -> None:
    code = kernel.image, kernel.arch, kernel.compiled_for, kernel.jump_tables, kernel.source_lines
    if checks and (hazard := _first_hazard(*code)):
        if kernel.lacks_controls:  # The hazard is in the controls that stand in for its own.
            raise KernelFault("unsupported", f"{NO_CONTROLS}; {PRINT_CONTROLS}")
        at = hazard.at.index
        related = hazard.cause.index if hazard.cause else None
        raise KernelFault(
            "hazard", str(hazard), instruction=at, source=kernel.source_of(at), related=related
        )


@lru_cache(maxsize=64)
def _first_hazard(
    image: bytes,
    arch: str,
    compiled_for: str | None,
    jump_tables: tuple[JumpTable, ...],
    lines: tuple[SourceLine, ...],
) -> Finding | None:
    """The emulator keeps no time, so these would pass it unseen. The rest concern a launch."""
    seen_anyway = ("unchecked", "off-the-end", "register-count")
    code = Binary(
        image=image,
        arch=arch,
        compiled_for=compiled_for,
        registers=255,
        jump_tables=jump_tables,
        source_lines=lines,
    )
    return next((each for each in find_hazards(code) if each.kind not in seen_anyway), None)
