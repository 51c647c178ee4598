"""Launching anyone's kernel on NumPy arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.emulator import Execution
from conformance.gpu.device import GpuExecution
from conformance.judge.running import run
from conformance.subjects.compiling import Flags, Folders, Macros, is_source
from conformance.subjects.loading import CodeSource, Sizes, load
from encoder.errors import BadInput
from reference_kernels.model.options import integer, integers


def launch(
    cubin: CodeSource,
    name: str | None = None,
    *,
    grid: Sizes,
    block: Sizes,
    args: Sequence[object] | Mapping[str, object] = (),
    shared_bytes: int = 0,
    constants: Mapping[str, object] | None = None,
    device: str = "emulator",
    arch: str | None = None,
    include: Folders = (),
    define: Macros = (),
    **options: Any,
) -> Execution | GpuExecution:
    """Run a kernel on arrays that it updates in place.

    The code is a .cu or .ptx file, a cubin, SASS text or raw words. Source is compiled for `arch`,
    or sm_86, with the folders of `include` and the macros of `define`, as `["N=4"]` or `{"N": 4}`.
    For any other code, `arch` lowers it as in `run`.

    `name` may be left out if there is one kernel. If `args` is a dict, in the kernel's order, a
    fault names a buffer by its key. A Python int or float takes the size of its parameter, which
    is 4 bytes where the code declares none; a struct is bytes or a NumPy record.

    `shared_bytes` is the dynamic shared memory, and `constants` sets `__constant__` variables by
    name. `options` are those of `run`, such as `strict`, `schedule` and `trace`.

    A GPU runs a cubin as it is if it can, and otherwise its SM86 code, lowered.
    """
    grid, block = integers("grid", grid), integers("block", block)
    shared_bytes = integer("shared_bytes", shared_bytes)
    if isinstance(args, Mapping):
        arguments = list(args.items())
    else:
        arguments = [(f"args[{at}]", value) for at, value in enumerate(args)]
    arguments = [(name, _as_array(name, value)) for name, value in arguments]
    compile_for, lower_to = (arch, None) if is_source(cubin) else (None, arch)
    flags = Flags.of(compile_for, include, define)
    kernel, values = load(cubin, name, grid, block, arguments, shared_bytes, constants, flags)
    return run(kernel, *values, device=device, arch=lower_to, **options)


def _as_array(name: str, value: Any) -> object:
    """A tensor of another library's, such as torch's, as a NumPy array on the same memory."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return value
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        raise BadInput(f"{name} cannot be seen as a NumPy array: {error}") from None
