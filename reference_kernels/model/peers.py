"""What a kernel is timed against: another implementation of its job, on the same device buffers.

A peer is set up and called only in the process that owns the GPU.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import numpy as np

from reference_kernels.model.contract import Buffer, Contract

TimedCall = Callable[[], object]
Peer = Callable[[Any, Sequence[Any], ExitStack], TimedCall]
"""Takes the contract, its arguments with each buffer as a device address, and a stack for what
must be freed afterwards. Returns the call to time."""


class PeerUnavailable(RuntimeError):
    """The peer cannot be set up here. The kernel is then timed without it."""


def pytorch_peer(write: Callable[..., TimedCall]) -> Peer:
    """A peer from `write(torch, contract, *arguments)`, which gets each buffer as a 2-D tensor."""

    def peer(contract: Contract, arguments: Sequence[Any], resources: ExitStack) -> TimedCall:
        try:
            import torch
        except ImportError:
            raise PeerUnavailable("PyTorch is not installed") from None
        if not torch.cuda.is_available():
            raise PeerUnavailable("this PyTorch was built without CUDA")
        values = [
            torch.as_tensor(_device_array(each, value))
            if isinstance(each, Buffer)
            else float(value)
            for each, value in zip(contract.arguments, arguments, strict=True)
        ]
        return write(torch, contract, *values)

    return peer


def _device_array(buffer: Buffer, address: int) -> SimpleNamespace:
    interface = {
        "shape": (buffer.rows, buffer.width),
        "typestr": np.dtype(buffer.dtypes[0]).str,
        "data": (address, False),
        "version": 2,
    }
    return SimpleNamespace(__cuda_array_interface__=interface)
