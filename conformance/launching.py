"""Launching anyone's kernel from its cubin."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from conformance.emulator import Execution
from conformance.gpu.device import ROUTES, GpuExecution, open_gpu
from conformance.running import require_no_hazard, run
from encoder import Parameter
from encoder.cubin import read_cubin
from reference_kernels import Kernel


def launch(
    cubin: bytes | str | PathLike[str],
    name: str | None = None,
    *,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    args: Sequence[object] = (),
    device: str = "emulator",
    checks: bool = True,
    step_budget: int | None = None,
) -> Execution | GpuExecution:
    """Run a kernel of a cubin, given as bytes or a path, on arrays that it updates in place.

    `name` may be left out if there is one kernel. A Python int or float takes the size of its
    parameter. A GPU runs the cubin as it is if it can, and otherwise its SM86 code, lowered.
    """
    contents = Path(cubin).read_bytes() if isinstance(cubin, str | PathLike) else bytes(cubin)
    binary = read_cubin(contents, name)
    if len(args) != len(binary.parameters):
        raise ValueError(
            f"{binary.name} takes {len(binary.parameters)} arguments, and got {len(args)}"
        )
    typed = [_typed(*pair) for pair in zip(binary.parameters, args, strict=True)]
    kernel = Kernel(
        name=binary.name,
        image=binary.image,
        arch=binary.arch,
        parameters=tuple(parameter for parameter, _ in typed),
        parameter_base=binary.parameter_base,
        registers=binary.registers,
        shared_bytes=binary.shared_bytes,
        grid=_as_tuple(grid),
        block=_as_tuple(block),
    )
    values = [value for _, value in typed]
    if ROUTES.get(device) == "native" and open_gpu().native_arch == binary.arch:
        require_no_hazard(kernel, checks)
        return open_gpu().run(kernel, kernel.bind(*values), "native", module=contents)
    return run(kernel, *values, device=device, checks=checks, step_budget=step_budget)


def _as_tuple(sizes: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(np.atleast_1d(sizes).tolist())


def _typed(parameter: Parameter, value: object) -> tuple[Parameter, object]:
    """A cubin does not say which parameters are pointers, so the arguments do."""
    name, size = parameter.name, parameter.size
    if isinstance(value, np.ndarray):
        if not parameter.pointer:
            raise ValueError(f"{name} has {size} bytes, so it is no pointer, and got an array")
        return parameter, value
    if type(value) is float and size in (4, 8):
        value = np.dtype(f"f{size}").type(value)
    elif type(value) is int and size in (4, 8):
        if not -(2 ** (8 * size - 1)) <= value < 2 ** (8 * size):
            raise ValueError(f"{name} has {size} bytes, which cannot hold {value}")
        value = np.dtype(f"{'i' if value < 0 else 'u'}{size}").type(value)
    return replace(parameter, pointer=False), value
