"""Launching a kernel on NumPy arrays."""

from collections.abc import Iterable, Sequence

from conformance.emulator import Execution, execute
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
) -> Execution:
    """Run a kernel on arrays in the ABI's order, output first. Outputs are updated in place.

    Raises ValueError, before anything is written, for arguments that break the kernel's contract,
    and KernelFault for what the kernel does wrong.

    `blocks` picks the only blocks to run, `tensor_core` names the architecture whose HMMA
    arithmetic to use, and `step_budget` is the most instructions that one thread may run.
    """
    if not isinstance(kernel, Kernel):
        raise ValueError(
            f"kernel must be a reference_kernels.Kernel, and is {type(kernel).__name__}"
        )
    one_of("device", device, ["emulator"])
    if arch is not None:
        raise ValueError("this release runs only the faithful image; leave arch as None")
    bound = kernel.bind(*arguments)
    return execute(kernel, bound, blocks=blocks, tensor_core=tensor_core, step_budget=step_budget)
