"""What a kernel is timed against. This runs only in the worker process.

A peer works on the kernel's own buffers, so both see the same memory. It raises PeerUnavailable if
it cannot be set up.
"""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import numpy as np

from conformance.gpu.driver import STREAM, Driver
from conformance.gpu.launching import Loaded
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.model.contract import Buffer, Contract
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract
from reference_kernels.update.contract import UpdateContract

Launch = Callable[[], object]
COPY = "a device copy"
# From cublas_api.h and library_types.h.
_R_32F, _R_16F, _COMPUTE_32F, _DEFAULT_ALGORITHM = 0, 2, 68, -1


class PeerUnavailable(RuntimeError):
    pass


def cublas(driver: Driver, loaded: Loaded, contract: Contract, resources: ExitStack) -> Launch:
    """FP16 in, FP32 accumulated and out, as ours is."""
    assert isinstance(contract, MatmulContract)
    try:
        from cuda import pathfinder

        library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except (ImportError, OSError, RuntimeError):
        raise PeerUnavailable("cuBLAS was not found; pip install nvidia-cublas") from None

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(library, name)(*arguments):
            raise PeerUnavailable(f"{name} returned status {status}")

    handle = ctypes.c_void_p()
    call("cublasCreate_v2", ctypes.pointer(handle))
    resources.callback(call, "cublasDestroy_v2", handle)
    shape = contract.shape
    output, left, right = (
        (
            ctypes.c_void_p(loaded.buffers[at][0]),
            kind,
            each.stride,
            ctypes.c_longlong(each.rows // shape.group_count * each.stride),
        )
        for at, (each, kind) in enumerate(
            zip(contract.arguments, (_R_32F, _R_16F, _R_16F), strict=True)
        )
    )
    one, zero = (ctypes.pointer(ctypes.c_float(value)) for value in (1, 0))
    # cuBLAS is column-major, so it computes the transpose of C as B's times A's.
    transposed = int(shape.orientation == "ABt"), int(shape.orientation == "AtB")
    arguments = (handle, *transposed, shape.n, shape.m, shape.k, one, *right, *left, zero, *output)
    options = shape.group_count, _COMPUTE_32F, _DEFAULT_ALGORITHM
    return lambda: call("cublasGemmStridedBatchedEx", *arguments, *options)


def device_copy(driver: Driver, loaded: Loaded, contract: Contract, resources: ExitStack) -> Launch:
    """Moves as many bytes as the job has to read and write, half of them each way."""
    moved = 0
    for at, each in enumerate(contract.arguments):
        if isinstance(each, Buffer):
            rows = each.rows
            if isinstance(contract, ScatterContract) and each.written:
                rows = len(np.unique(loaded.request.arguments[-1]))
            moved += (
                (1 + (each.use == "updated"))
                * rows
                * each.width
                * loaded.request.arguments[at].itemsize
            )
    source, target = (resources.enter_context(driver.allocation(moved // 2)) for _ in range(2))
    # The kernel's own kind of data, since zeros draw less power and may be compressed.
    pairs = zip(contract.arguments, loaded.request.arguments, strict=True)
    data = next(value for each, value in pairs if isinstance(each, Buffer) and not each.written)
    driver.upload(source, np.resize(np.asarray(data).view(np.uint8), moved // 2))
    return lambda: driver.call("cuMemcpyDtoDAsync", target, source, moved // 2, STREAM)


def pytorch(driver: Driver, loaded: Loaded, contract: Contract, resources: ExitStack) -> Launch:
    try:
        import torch
    except ImportError:
        raise PeerUnavailable("PyTorch is not installed") from None
    if not torch.cuda.is_available():
        raise PeerUnavailable("this PyTorch was built without CUDA")

    def view(at: int, each: Buffer) -> Any:
        interface = {
            "shape": (each.rows, each.width),
            "typestr": np.dtype(each.dtypes[0]).str,
            "data": (loaded.buffers[at][0], False),
            "version": 2,
        }
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))

    pairs = enumerate(zip(contract.arguments, loaded.request.arguments, strict=True))
    values = [
        view(at, each) if isinstance(each, Buffer) else float(given) for at, (each, given) in pairs
    ]
    return in_pytorch(torch, contract, *values)


def in_pytorch(torch: Any, contract: Contract, output: Any, *inputs: Any) -> Launch:
    match contract:
        case SoftmaxContract(causal=False):
            return lambda: torch.softmax(inputs[0], 1, out=output)
        case SoftmaxContract():
            hidden = torch.as_tensor(~contract.visible(), device=output.device)
            return lambda: torch.softmax(inputs[0].masked_fill(hidden, -np.inf), 1, out=output)
        case SoftmaxBackwardContract():
            backward = torch.ops.aten._softmax_backward_data.out
            return lambda: backward(inputs[1], inputs[0], 1, output.dtype, grad_input=output)
        case ScatterContract():
            return lambda: output.index_add_(0, inputs[1][0], inputs[0])
        case UpdateContract():
            momentum, gradient, decay, rate = inputs
            return lambda: output.sub_(
                torch.add(gradient, momentum, alpha=decay, out=momentum), alpha=rate
            )
    raise PeerUnavailable("PyTorch has no peer for this kernel")


def peers_of(
    contract: Contract,
) -> dict[str, Callable[[Driver, Loaded, Contract, ExitStack], Launch]]:
    """The gate uses the first that is available, so a missing cuBLAS changes the baseline's key."""
    if isinstance(contract, MatmulContract):
        return {"cuBLAS": cublas, COPY: device_copy}
    return {COPY: device_copy, "PyTorch": pytorch}
