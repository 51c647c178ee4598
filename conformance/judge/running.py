"""Launching a kernel on NumPy arrays, on the emulator or on a GPU."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from conformance.emulator import Execution, Trace, execute
from conformance.emulator.engine import allowances, require_known_instructions
from conformance.fault import KernelFault
from conformance.gpu.device import ROUTES, GpuExecution, open_gpu
from conformance.judge.scope import Launched, LaunchScope, current_scope, device_in_scope
from conformance.subjects.tensors import as_array
from encoder import Binary, Finding, find_hazards
from encoder.arch.limits import MAX_BANK_BYTES
from encoder.binary import JumpTable, SourceLine
from encoder.errors import BadInput
from encoder.lowering import lower
from encoder.text.listing import NO_CONTROLS, PRINT_CONTROLS
from reference_kernels import Kernel
from reference_kernels.model.options import choice
from reference_kernels.model.structs import LaunchArgument

DEVICES = ("emulator", *ROUTES)
_FAULT_KINDS = {
    **{f"{how}-in-flight": "product-in-flight" for how in ("read", "write", "overwrite")},
    "unfenced-product": "product-in-flight",
    "register-count": "registers",
}
"""Findings that are no matter of timing, and have the names of the emulator's own faults."""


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
    schedule: int | None = None,
    strict: bool = False,
    find_all: bool = False,
) -> Execution | GpuExecution:
    """Run a kernel on arrays in the ABI's order, output first. Outputs are updated in place.

    Raises BadInput, before anything is written, for a bad option or for arguments that break the
    kernel's contract, and KernelFault for what the kernel does wrong.

    `device` is `emulator`, `gpu` (its bytes, lowered if they are for another architecture) or
    `gpu-ptx` (the same program as PTX). On the emulator, `arch` runs the code lowered for that
    architecture, and None the image as it is.
    `checks=False` skips the search for hazards, races and copies used in flight. `allow` lets
    the emulator pass over less: `undefined` values, which are then all ones and give a warning
    where they are used, and `same-value` stores that race. `strict` makes faults of the emulator's
    warnings. With `find_all` it goes on past faults, and the first has the rest in `others`.

    For the emulator only: `blocks` picks the blocks to run, `tensor_core` names the architecture
    whose tensor arithmetic to use, `step_budget` limits one thread's instructions, `schedule` is a
    seed from which the order of warps and blocks is drawn, and `trace` records one thread. For a
    GPU only: `deadline` is in seconds. The emulator tells `progress` how many blocks are done, and
    of how many.
    """
    require_kernel(kernel)
    on_gpu = choice("device", device, DEVICES) in ROUTES
    emulator_only = {
        "blocks": blocks,
        "tensor_core": tensor_core,
        "step_budget": step_budget,
        "trace": trace,
        "schedule": schedule,
        "find_all": find_all or None,
    }
    for name, value in (emulator_only if on_gpu else {"deadline": deadline}).items():
        if value is not None:
            raise BadInput(f"{name} has no meaning on the device {device}")
    _require_constants_fit(kernel)
    bound = kernel.bind(*(as_array(f"argument {at}", each) for at, each in enumerate(arguments)))
    scope = current_scope() or LaunchScope()
    options = emulator_only | {
        "allow": allowances(allow) | scope.allow,
        "schedule": scope.schedule if schedule is None else schedule,
        "strict": strict or scope.strict,
        "progress": progress,
    }
    if scope.before:
        scope.before(kernel, bound)
    try:
        execution = _run(kernel, bound, device_in_scope(device), arch, checks, deadline, options)
    except KernelFault as fault:
        scope.faults.append(fault)
        raise
    scope.launches.append(Launched(kernel, bound, execution))
    return execution


def _run(
    kernel: Kernel,
    bound: Sequence[LaunchArgument],
    device: str,
    arch: str | None,
    checks: bool,
    deadline: float | None,
    options: dict[str, Any],
) -> Execution | GpuExecution:
    """`options` are the emulator's."""
    on_gpu = device in ROUTES
    with _faults_in(kernel):
        if not on_gpu:  # First, since an unknown word may hide the wait that a hazard lacks.
            require_known_instructions(kernel)
        # Before lowering too, which would mend the controls that the caller wants judged.
        if options["find_all"] and checks and not on_gpu and not kernel.lacks_controls:
            hazards = _distinct_hazards(kernel)
        else:
            hazards = []
            require_no_hazard(kernel, checks)
    if on_gpu:
        gpu = open_gpu()
        if arch is not None and (device != "gpu" or not gpu.runs_as(kernel, arch)):
            raise BadInput(f"{device} on {gpu.identity.name} does not run {arch}; leave arch out")
        return gpu.run(kernel, bound, ROUTES[device], deadline=deadline)
    if arch is not None:
        kernel = lower(kernel, arch)
    with _faults_in(kernel), _after(hazards):
        if arch is not None:
            require_no_hazard(kernel, checks)
        return execute(kernel, bound, checks=checks, **options)


@contextmanager
def _after(hazards: Sequence[KernelFault]) -> Iterator[None]:
    """Raises the hazards once the launch has run, with any faults that it has."""
    try:
        yield
    except KernelFault as fault:
        if not hazards:
            raise
        hazards[0].others = [*hazards[1:], fault, *fault.others]
        hazards[0].warnings, hazards[0].printed, fault.others = fault.warnings, fault.printed, ()
        raise hazards[0] from None
    if hazards:
        hazards[0].others = hazards[1:]
        raise hazards[0]


def _require_constants_fit(code: Binary) -> None:
    """What the loader writes must lie inside a constant bank. A damaged file can say otherwise."""
    base = code.parameter_base
    extents = [
        (f"parameter {each.name}", base + each.offset, each.size) for each in code.parameters
    ]
    extents += [(f"bank {number}", 0, len(contents)) for number, contents in code.constant_banks]
    for variable in code.variables:
        extents += [(f"the address of {variable.name}", at, 8) for _, at in variable.pointers]
    for what, offset, size in extents:
        if not 0 <= offset <= MAX_BANK_BYTES - size:
            raise BadInput(
                f"{what} takes {size} bytes at {offset}, and a constant bank has {MAX_BANK_BYTES}"
            )


@contextmanager
def _faults_in(code: Binary) -> Iterator[None]:
    """Tells a fault which code its instructions are in, so that a report can list them."""
    try:
        yield
    except KernelFault as fault:
        for each in (fault, *fault.others):
            each.code = each.code or code
        raise


def require_kernel(kernel: object) -> None:
    if not isinstance(kernel, Kernel):
        raise BadInput(f"kernel must be a Kernel, and is {type(kernel).__name__}")


def require_no_hazard(kernel: Kernel, checks: bool) -> None:
    if checks and (hazards := _distinct_hazards(kernel)):
        if kernel.lacks_controls:  # The hazard is in the controls that stand in for its own.
            raise KernelFault("unsupported", f"{NO_CONTROLS}; {PRINT_CONTROLS}")
        raise hazards[0]


def _distinct_hazards(kernel: Kernel) -> list[KernelFault]:
    """One for each pair of source lines."""
    code = kernel.image, kernel.arch, kernel.compiled_for, kernel.jump_tables, kernel.source_lines
    faults: dict[tuple[str, ...], KernelFault] = {}
    for hazard in _timing_hazards(*code):
        at, related = hazard.at.index, hazard.cause.index if hazard.cause else None
        lines = tuple(
            str(kernel.source_of(each) or each) for each in (at, at if related is None else related)
        )
        if lines not in faults:
            place: dict[str, Any] = {
                "instruction": at,
                "source": kernel.source_of(at),
                "related": related,
            }
            faults[lines] = KernelFault(
                _FAULT_KINDS.get(hazard.kind, "hazard"), str(hazard), **place
            )
            faults[lines].code = kernel
    return [*faults.values()]


@lru_cache(maxsize=64)
def _timing_hazards(
    image: bytes,
    arch: str,
    compiled_for: str | None,
    jump_tables: tuple[JumpTable, ...],
    lines: tuple[SourceLine, ...],
) -> tuple[Finding, ...]:
    """Those that the emulator would miss since it keeps no time."""
    code = Binary(
        image=image,
        arch=arch,
        compiled_for=compiled_for,
        registers=255,
        jump_tables=jump_tables,
        source_lines=lines,
    )
    found = (each for each in find_hazards(code) if each.kind not in ("unchecked", "off-the-end"))
    # With a cause, it is setmaxnreg that left too few registers, and not the declaration.
    return tuple(each for each in found if each.kind != "register-count" or each.cause)
