"""Timing a kernel and its peers in turn, by device events. This runs only in the worker process."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from conformance.gpu.driver import STREAM, Driver
from conformance.gpu.launching import Contents, Loaded, Request
from conformance.gpu.peers import COPY, copy_of, peers_of
from reference_kernels.model.contract import Array, Buffer, Contract
from reference_kernels.model.peers import PeerUnavailable, TimedCall

OURS = "ours"
_FLUSH_TIMES_L2 = 8
"""More than evicting needs. The device is then still busy while Python queues the timed launch."""
_PEER_AGREEMENT = 1e-3


class _Stopwatch:
    """Loaded kernels and their peers, with the buffers and events that timing them takes.

    `read_only` has the positions of the arguments that no sample changes.
    """

    def __init__(
        self, driver: Driver, requests: Sequence[Request], read_only: Collection[int] = ()
    ) -> None:
        self.driver = driver
        self.resources = resources = ExitStack()
        self._sequence = [Loaded(driver, request, resources) for request in requests]
        self.loaded = self._sequence[-1]
        self.flush_bytes = _FLUSH_TIMES_L2 * driver.identity.l2_bytes
        self.flush = resources.enter_context(driver.allocation(self.flush_bytes))
        self.events = [driver.call("cuEventCreate", 0) for _ in range(2)]
        for event in self.events:
            resources.callback(driver.call, "cuEventDestroy", event)
        # Every sample starts from the same contents, so an unwritten output cannot look right.
        self.initial_contents = {}
        for at, (address, size) in (
            pair for each in self._sequence for pair in each.buffers.items()
        ):
            if size and at not in read_only:
                copy = resources.enter_context(driver.allocation(size))
                driver.call("cuMemcpyDtoDAsync", copy, address, size, STREAM)
                self.initial_contents[address, size] = copy
        self.launches: dict[str, TimedCall] = {OURS: self.launch}

    def launch(self) -> None:
        for each in self._sequence:
            each.launch()

    def time(self, launch: TimedCall) -> float:
        driver, (start, stop) = self.driver, self.events
        for (address, size), copy in self.initial_contents.items():
            driver.call("cuMemcpyDtoDAsync", address, copy, size, STREAM)
        # After the copies, which pass through L2.
        driver.call("cuMemsetD8Async", self.flush, 0, self.flush_bytes, STREAM)
        driver.call("cuEventRecord", start, STREAM)
        launch()
        driver.call("cuEventRecord", stop, STREAM)
        driver.synchronize()
        return float(driver.call("cuEventElapsedTime", start, stop)) / 1000

    def close(self) -> None:
        self.resources.close()

    def output(self) -> np.ndarray:
        raw = self.driver.download(*self.loaded.buffers[0])
        return raw.view(self.loaded.request.arguments[0].dtype).astype(np.float64)


def _prepared(driver: Driver) -> _Stopwatch:
    assert isinstance(driver.kept, _Stopwatch), "`prepare` comes first"
    return driver.kept


def prepare(
    driver: Driver, request: Request, contract: Contract, rivals: Mapping[str, Request]
) -> dict[str, str]:
    """Load and warm up everything. Returns why each missing peer is missing.

    `rivals` are further peers: other kernels for the same arguments.
    """
    driver.release_kept()
    pairs = enumerate(contract.arguments)
    read_only = [at for at, each in pairs if isinstance(each, Buffer) and not each.written]
    driver.kept = watch = _Stopwatch(driver, [request], read_only)
    missing = {}
    watch.time(watch.loaded.launch)
    ours = watch.output()
    for name, make in peers_of(contract).items():
        try:
            launch = make(driver, watch.loaded, contract, watch.resources)
            watch.time(launch)
            distance = np.linalg.norm(watch.output() - ours)
            if name != COPY and not distance <= _PEER_AGREEMENT * np.linalg.norm(ours):
                raise PeerUnavailable(
                    "its answer differs from the kernel's, so it does another job"
                )
            watch.launches[name] = launch
        except PeerUnavailable as error:
            missing[name] = str(error)
    for name, rival in rivals.items():
        watch.launches[name] = watch.loaded.launcher(rival)
    return missing


def prepare_launches(driver: Driver, requests: Sequence[Request], moved: Array) -> dict[str, str]:
    """As `prepare`, for launches that are timed as one. `moved` are the bytes of their job."""
    driver.release_kept()
    driver.kept = watch = _Stopwatch(driver, requests)
    watch.launches[COPY] = copy_of(driver, moved, max(len(moved) // 2, 1), watch.resources)
    return {}


def time_round(driver: Driver, number: int) -> dict[str, float]:
    """Times the kernel and each peer once. The order rotates, so none always follows another."""
    watch = _prepared(driver)
    names = list(watch.launches)
    turn = number % len(names)
    seconds = {name: watch.time(watch.launches[name]) for name in names[turn:] + names[:turn]}
    return {name: seconds[name] for name in names}


def finish(driver: Driver) -> dict[int, Contents]:
    """One more sample of the kernel, for its answer after all the timing."""
    watch = _prepared(driver)
    watch.time(watch.launch)
    contents = watch.loaded.contents()
    driver.release_kept()
    return contents
