"""Launching anyone's kernel on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.emulator import Execution
from conformance.gpu.device import GpuExecution, open_gpu
from conformance.judge.running import run
from conformance.judge.scope import device_in_scope
from conformance.subjects.compiling import Flags, Folders, Macros, is_source
from conformance.subjects.fatbins import Fatbin
from conformance.subjects.loading import CodeSource, Sizes, is_written_for, load
from conformance.subjects.packing import packed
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
    cluster: Sizes | None = None,
    **options: Any,
) -> Execution | GpuExecution:
    """Run a kernel on arrays that it updates in place.

    The code is a .cu or .ptx file, a cubin, SASS text, raw words, or a file with a fatbin in it,
    such as a shared library. Source is compiled for `arch`, or sm_86, with the folders of `include`
    and the macros of `define`, as `["N=4"]` or `{"N": 4}`. Of a fatbin, `arch` chooses the target.
    Text that is not SM86's is read as `arch`'s. For any other code, `arch` lowers it as in `run`.

    `name` may be left out if there is one kernel. If `args` is a dict, in the kernel's order, a
    fault names a buffer by its key. A Python int or float takes the size of its parameter, which
    is 4 bytes where the code declares none. An array is any view of NumPy's, or a tensor on the
    CPU. None is a null pointer, a tuple is a struct, and a list is an array of pointers.
    `tensor_map` makes a CUtensorMap.

    `shared_bytes` is the dynamic shared memory, and `constants` sets `__constant__` variables by
    name. `cluster` is the blocks of each cluster, unless the code declares that. `options` are
    those of `run`, such as `strict`, `schedule` and `trace`.

    With no `arch`, a GPU gets source compiled for it, and of a fatbin what its driver would load.
    It runs a cubin as it is if it can, and otherwise its SM8x code, lowered.
    """
    grid, block = integers("grid", grid), integers("block", block)
    shared_bytes = integer("shared_bytes", shared_bytes)
    if isinstance(args, Mapping):
        arguments = list(args.items())
    else:
        arguments = [(f"args[{at}]", value) for at, value in enumerate(args)]
    arguments = [(name, packed(name, value)) for name, value in arguments]
    target, lower_to = _targets(cubin, name, arch, device)
    flags = Flags.of(target, include, define)
    kernel, values = load(
        cubin, name, grid, block, arguments, shared_bytes, constants, flags, cluster=cluster
    )
    return run(kernel, *values, device=device, arch=lower_to, **options)


def _targets(
    code: CodeSource, name: str | None, arch: str | None, device: str
) -> tuple[str | None, str | None]:
    """What to compile for or to take from a fatbin, and what to lower to."""
    if not (is_source(code) or Fatbin.of(code)):
        return (arch, None) if arch and is_written_for(code, arch) else (None, arch)
    return arch or target_for_device(code, name, device_in_scope(device)), None


def target_for_device(code: CodeSource, name: str | None, device: str) -> str | None:
    """What a GPU wants source compiled for, or taken from a fatbin. None leaves the default."""
    if device != "gpu":
        return None
    if is_source(code):
        return open_gpu().native_arch
    fatbin = Fatbin.of(code)
    return fatbin.target_for_gpu(name, open_gpu().sm) if fatbin else None
