"""Launching a kernel on NumPy arrays."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from conformance.emulator import Execution, execute
from conformance.fault import KernelFault
from encoder import Finding, find_hazards
from reference_kernels import Kernel
from reference_kernels.refusal import one_of


def run(
    kernel: Kernel,
    *arguments: object,
    device: str = "emulator",
    arch: str | None = None,
    blocks: Iterable[Sequence[int]] | None = None,
    tensor_core: str | None = None,
    step_budget: int | None = None,
    checks: bool = True,
) -> Execution:
    """Run a kernel on arrays in the ABI's order, output first. Outputs are updated in place.

    Raises ValueError, before anything is written, for arguments that break the kernel's contract,
    and KernelFault for what the kernel does wrong.

    `blocks` picks the only blocks to run, `tensor_core` names the architecture whose HMMA
    arithmetic to use, and `step_budget` is the most instructions that one thread may run.
    `checks=False` skips the search for hazards, races and copies used in flight.
    """
    if not isinstance(kernel, Kernel):
        raise ValueError(
            f"kernel must be a reference_kernels.Kernel, and is {type(kernel).__name__}"
        )
    one_of("device", device, ["emulator"])
    if arch is not None:
        raise ValueError("this release runs only the faithful image; leave arch as None")
    bound = kernel.bind(*arguments)
    if checks and (hazard := _first_hazard(kernel.image, kernel.arch)):
        raise KernelFault(
            "hazard",
            str(hazard),
            instruction=hazard.at.index,
            related=hazard.cause.index if hazard.cause else None,
        )
    return execute(
        kernel,
        bound,
        blocks=blocks,
        tensor_core=tensor_core,
        step_budget=step_budget,
        checks=checks,
    )


@lru_cache(maxsize=64)
def _first_hazard(image: bytes, arch: str) -> Finding | None:
    """The emulator keeps no time, so these would pass it unseen. The rest it reports itself."""
    unseen = (
        each for each in find_hazards(image, arch) if each.kind not in ("unchecked", "off-the-end")
    )
    return next(unseen, None)
