"""Setting up what a kernel is timed against. This runs only in the worker process.

A peer works on the kernel's own buffers, so both see the same memory.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np

from conformance.gpu.driver import STREAM, Driver
from conformance.gpu.launching import Loaded
from reference_kernels.families import data_for, family_of
from reference_kernels.model.contract import Array, Buffer, Contract
from reference_kernels.model.peers import Peer, TimedCall

COPY = "a device copy"
SetUp = Callable[[Driver, Loaded, Contract, ExitStack], TimedCall]


def device_copy(
    driver: Driver, loaded: Loaded, contract: Contract, resources: ExitStack
) -> TimedCall:
    """Moves as many bytes as the job has to read and write, half of them each way."""
    size = data_for(contract).bytes_moved(loaded.request.arguments) // 2
    # The kernel's own kind of data, since zeros draw less power and may be compressed.
    pairs = zip(contract.arguments, loaded.request.arguments, strict=True)
    inputs = [(each, value) for each, value in pairs if isinstance(each, Buffer)]
    _, data = min(inputs, key=lambda pair: ("read", "updated", "overwritten").index(pair[0].use))
    return copy_of(driver, np.asarray(data).view(np.uint8), size, resources)


def copy_of(driver: Driver, data: Array, size: int, resources: ExitStack) -> TimedCall:
    source, target = (resources.enter_context(driver.allocation(size)) for _ in range(2))
    driver.upload(source, np.resize(data, size))
    return lambda: driver.call("cuMemcpyDtoDAsync", target, source, size, STREAM)


def _set_up(
    peer: Peer, driver: Driver, loaded: Loaded, contract: Contract, resources: ExitStack
) -> TimedCall:
    arguments = [
        loaded.buffers[at][0] if at in loaded.buffers else value
        for at, value in enumerate(loaded.request.arguments)
    ]
    return peer(contract, arguments, resources)


def peers_of(contract: Contract) -> dict[str, SetUp]:
    """What a kernel of this contract is timed against, by name.

    The gate uses the first that is available, so a missing cuBLAS changes the baseline's key.
    """
    copy: dict[str, SetUp] = {COPY: device_copy}
    if not (family := family_of(contract)):
        return copy
    own: dict[str, SetUp] = {name: partial(_set_up, peer) for name, peer in family.peers.items()}
    return copy | own if family.memory_bound else own | copy
