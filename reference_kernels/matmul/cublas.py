"""cuBLAS as the product's peer: FP16 in, FP32 accumulated and out, as ours is."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.model.peers import PeerUnavailable, TimedCall

# From cublas_api.h and library_types.h.
_R_32F, _R_16F, _COMPUTE_32F, _DEFAULT_ALGORITHM = 0, 2, 68, -1


def cublas(contract: MatmulContract, addresses: Sequence[int], resources: ExitStack) -> TimedCall:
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
            ctypes.c_void_p(address),
            kind,
            each.stride,
            ctypes.c_longlong(each.rows // shape.group_count * each.stride),
        )
        for each, address, kind in zip(
            contract.arguments, addresses, (_R_32F, _R_16F, _R_16F), strict=True
        )
    )
    one, zero = (ctypes.pointer(ctypes.c_float(value)) for value in (1, 0))
    # cuBLAS is column-major, so it computes the transpose of C as B's times A's.
    transposed = int(shape.orientation == "ABt"), int(shape.orientation == "AtB")
    arguments = (handle, *transposed, shape.n, shape.m, shape.k, one, *right, *left, zero, *output)
    options = shape.group_count, _COMPUTE_32F, _DEFAULT_ALGORITHM
    return lambda: call("cublasGemmStridedBatchedEx", *arguments, *options)
