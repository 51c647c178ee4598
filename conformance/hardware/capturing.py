"""Launching a compiled kernel on a GPU, and keeping all that went in and came out."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from conformance.gpu.device import Gpu
from conformance.subjects.loading import Sizes, load
from conformance.subjects.packing import packed
from conformance.tensor_maps import MAP_BYTES
from conformance.views import ArrayView
from encoder.errors import BadInput
from reference_kernels import Kernel
from reference_kernels.model.contract import Array
from reference_kernels.model.structs import Struct
from reports.comparisons import RecordedArgument, RecordedLaunch, pack

_QUIET_NAN = 0x7FF8 << 48
NAN_PAYLOAD = 2**64 - 1 - _QUIET_NAN
"""The sign and payload of an FP64 NaN. Which operand's survives is not documented."""
_DEADLINE_SECONDS = 10


def described(
    cubin: bytes,
    name: str | None,
    arguments: Sequence[object],
    grid: Sizes,
    block: Sizes,
    shared_bytes: int,
    cluster: Sizes | None,
) -> tuple[Kernel, list[object], RecordedLaunch]:
    """The kernel, what its parameters get, and the launch as it stands before it runs."""
    named = [(f"args[{at}]", packed(f"args[{at}]", each)) for at, each in enumerate(arguments)]
    kernel, values = load(cubin, name, grid, block, named, shared_bytes, None, cluster=cluster)
    arrays = [each for each in map(buffer_of, values) if each is not None]
    if any(np.may_share_memory(*pair) for pair in combinations(arrays, 2)):
        raise BadInput("a record cannot keep arrays that overlap")
    sizes, kept = ([*kernel.grid], [*kernel.block], shared_bytes), [*map(_kept, values)]
    return (
        kernel,
        values,
        RecordedLaunch(*sizes, kept, [*kernel.cluster] if kernel.cluster else None),
    )


def buffer_of(value: object) -> Array | None:
    """An array itself, or all the memory of one that is passed as a tensor map, gaps included."""
    if isinstance(value, Struct) and value.has_tensor_maps and value.nbytes == MAP_BYTES:
        array = np.asarray(value.pointers[0].target)
        return ArrayView("", array).memory.view(array.dtype)
    return value if isinstance(value, np.ndarray) else None


def _kept(value: object) -> RecordedArgument:
    if isinstance(value, np.generic):
        return RecordedArgument(pack(value.tobytes()))
    if isinstance(value, Struct) and not value.pointers:
        return RecordedArgument(pack(value.contents))
    if (buffer := buffer_of(value)) is not None and buffer.flags.c_contiguous:
        described = pack(value.contents) if isinstance(value, Struct) else ""
        return RecordedArgument(pack(buffer.tobytes()), buffer.itemsize, tensor_map=described)
    raise BadInput("a record cannot keep an array with gaps, or a pointer inside an argument")


class Capture:
    """One kernel's `launches`. The emulator has no part in them, so it may lack the kernel."""

    def __init__(self, gpu: Gpu, ends: float) -> None:
        self._gpu, self._ends = gpu, ends
        self._name: str | None = None
        self.cubin = b""
        self.launches: list[RecordedLaunch] = []

    @property
    def seconds_left(self) -> float:
        return max(self._ends - time.monotonic(), 0)

    def load(self, cubin: bytes, name: str | None) -> None:
        self.cubin, self._name = cubin, name

    def launch(
        self,
        *arguments: object,
        grid: Sizes,
        block: Sizes,
        shared_bytes: int = 0,
        cluster: Sizes | None = None,
        open_bits: Array | None = None,
    ) -> None:
        """Updates the arrays in place. `open_bits` are of the first."""
        kernel, values, launch = described(
            self.cubin, self._name, arguments, grid, block, shared_bytes, cluster
        )
        try:
            self._gpu.run(kernel, kernel.bind(*values), "native", deadline=_DEADLINE_SECONDS)
        except AssertionError as error:  # It would be taken for the answer's.
            raise RuntimeError("an assertion failed during the launch") from error
        buffers = map(buffer_of, values)
        for at, (value, kept) in enumerate(zip(buffers, launch.arguments, strict=True)):
            if value is not None and (after := pack(value.tobytes())) != kept.before:
                launch.arguments[at] = _with_open_bits(replace(kept, after=after), _payloads(value))
        launch.arguments[0] = _with_open_bits(launch.arguments[0], open_bits)
        self.launches.append(launch)


def _payloads(array: Array) -> Array | None:
    if array.dtype != np.float64:
        return None
    is_nan = array.view(np.uint64) & np.uint64(_QUIET_NAN) == _QUIET_NAN
    return np.where(is_nan, np.uint64(NAN_PAYLOAD), np.uint64(0))


def _with_open_bits(argument: RecordedArgument, mask: Array | None) -> RecordedArgument:
    if mask is None or not mask.any():
        return argument
    return replace(argument, open_bits=pack(mask.tobytes()))
