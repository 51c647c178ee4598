"""Launching anyone's kernel on NumPy arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.emulator import Execution
from conformance.gpu.device import GpuExecution
from conformance.loading import Code, Sizes, load
from conformance.running import run


def launch(
    cubin: Code,
    name: str | None = None,
    *,
    grid: Sizes,
    block: Sizes,
    args: Sequence[object] | Mapping[str, object] = (),
    shared_bytes: int = 0,
    constants: Mapping[str, object] | None = None,
    device: str = "emulator",
    **options: Any,
) -> Execution | GpuExecution:
    """Run a kernel of a cubin, SASS text or raw words on arrays that it updates in place.

    `name` may be left out if there is one kernel. If `args` is a dict, in the kernel's order, a
    fault names a buffer by its key. A Python int or float takes the size of its parameter, which
    is 4 bytes where the code declares none; a struct is bytes or a NumPy record.

    `shared_bytes` is the dynamic shared memory, and `constants` sets `__constant__` variables by
    name. `options` are those of `run`, such as `checks`, `step_budget` and `trace`.

    A GPU runs a cubin as it is if it can, and otherwise its SM86 code, lowered.
    """
    if isinstance(args, Mapping):
        arguments = list(args.items())
    else:
        arguments = [(f"args[{at}]", value) for at, value in enumerate(args)]
    kernel, values = load(cubin, name, grid, block, arguments, shared_bytes, constants)
    return run(kernel, *values, device=device, **options)
