"""Measuring one kernel on a GPU: the right answer first, then rounds against its peers."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, TypeVar

import numpy as np

import reference_kernels as rk
from conformance.gpu import stopwatch
from conformance.gpu.device import DEADLINE_SECONDS, ROUTES, open_gpu
from conformance.gpu.launching import Contents, Request, launch_once
from conformance.gpu.staging import copy_back
from conformance.judge.running import require_no_hazard
from conformance.judge.verification import judge, lay_out
from conformance.subjects.implementations.implementation import Implementation
from reference_kernels.catalogue import TIMED
from reference_kernels.model.contract import Argument
from reports.perf import REFERENCE_PEER, Timing
from strategies.data import make_arguments

T = TypeVar("T")
ROUNDS = 30
_WARM_UP_ROUNDS = 3
_PATIENCE_SECONDS = 120  # Importing PyTorch can take most of a minute.

CASES = dict(sorted(TIMED.items(), key=lambda case: not case[1].member.tuned))
"""The tuned ones come first, in case time runs out."""


def _feeds(kernel: rk.Kernel) -> list[int | float | np.generic]:
    """As `Request.feeds`: for each parameter, its place in the contract, or its fixed number."""
    assert kernel.contract
    names = [each.name for each in kernel.contract.arguments]
    return [names.index(each) if isinstance(each, str) else each for each in kernel.args or names]


def _by_parameter(kernel: rk.Kernel, arguments: list[Argument]) -> list[Any]:
    return [arguments[each] if type(each) is int else each for each in _feeds(kernel)]


class Inputs:
    """A kernel's arguments, and an answer to them that has been held to the contract."""

    def __init__(self, kernel: rk.Kernel) -> None:
        assert kernel.contract
        # Full mantissas: sparse or truncated data draws less power, and so runs faster.
        arguments = make_arguments(kernel.contract, "normal")
        self.recipe = f"{arguments.recipe}, cold L2"
        self.before = lay_out(kernel, arguments)
        self._right: list[Argument] | None = None

    def require_right(self, kernel: rk.Kernel, contents: Mapping[int, Contents]) -> None:
        after = [value.copy() for value in self.before]
        positions = ((at, each) for at, each in enumerate(_feeds(kernel)) if type(each) is int)
        buffers = {at: contents[each] for at, each in positions if each in contents}
        copy_back(kernel, _by_parameter(kernel, after), buffers)
        if self._right is None or not all(map(np.array_equal, after, self._right)):
            judge(kernel, self.before, [value.copy() for value in after])
            self._right = after


class Rounds:
    """The samples of what a job of the stopwatch's prepares, with NVML's reading after each."""

    def __init__(self, prepare: Callable[..., dict[str, str]], *arguments: object) -> None:
        self._gpu = open_gpu()
        self._missing = self.call(prepare, *arguments)
        self._rounds: list[dict[str, float]] = []
        self._telemetry: list[dict[str, Any]] = []
        for number in range(_WARM_UP_ROUNDS):
            self.call(stopwatch.time_round, number)

    def call(self, job: Callable[..., T], *arguments: object) -> T:
        return self._gpu.call(_PATIENCE_SECONDS, job, *arguments)

    def take(self) -> float:
        """Times the kernel and each peer once, and returns the kernel's device seconds."""
        self._rounds.append(self.call(stopwatch.time_round, len(self._rounds)))
        self._telemetry.append(self._gpu.sensors.read())
        return self._rounds[-1][stopwatch.OURS]

    def timing(self, *head: Any, **facts: Any) -> Timing:
        """`head` are its fields that come before the seconds."""
        peers = {name: [each[name] for each in self._rounds] for name in self._rounds[0]}
        fields: list[Any] = [
            *head,
            peers.pop(stopwatch.OURS),
            peers,
            self._missing,
            self._telemetry,
        ]
        return Timing(*fields, **facts)


class Measurement:
    """The timing of one case beside its peers.

    Call `round` as often as wanted, then `finish`. A wrong answer raises, before or after.
    """

    def __init__(
        self,
        case: str,
        kernel: rk.Kernel,
        device: str = "gpu",
        inputs: Inputs | None = None,
        implementation: str = "",
    ) -> None:
        assert kernel.contract
        self._implementation = implementation
        require_no_hazard(kernel, checks=True)  # A GPU may give the right answer all the same.
        self._case, self._kernel, self._route, self._gpu = case, kernel, ROUTES[device], open_gpu()
        self._inputs = inputs or Inputs(kernel)
        request = self._request(kernel)
        self._inputs.require_right(kernel, self._gpu.call(DEADLINE_SECONDS, launch_once, request))
        rivals = {REFERENCE_PEER: self._request(CASES[case]())} if implementation else {}
        self._rounds = Rounds(stopwatch.prepare, request, kernel.contract, rivals)

    @classmethod
    def of(cls, implementation: Implementation, case: str, device: str = "gpu") -> "Measurement":
        implementation.gpu = open_gpu() if ROUTES[device] == "native" else None
        kernel = implementation.build(CASES[case])
        return cls(case, kernel, device, implementation=implementation.name)

    def _request(self, kernel: rk.Kernel) -> Request:
        """A launch that has all the contract's arguments, so that peers can share its buffers."""
        before = self._inputs.before
        request = self._gpu.request(kernel, _by_parameter(kernel, before), self._route)
        return replace(request, arguments=before, feeds=_feeds(kernel))

    def round(self) -> float:
        return self._rounds.take()

    def finish(self) -> Timing:
        self._inputs.require_right(self._kernel, self._rounds.call(stopwatch.finish))
        gpu = asdict(self._gpu.identity)
        controls = self._gpu.controls_of(self._kernel, self._route)
        # Controls change the speed, so timings with and without a kernel's own are not compared.
        inputs = self._inputs.recipe + (", its own controls" if controls == "kept" else "")
        head = self._case, self._kernel.sha256, self._route, gpu, inputs
        return self._rounds.timing(*head, implementation=self._implementation, controls=controls)

    def run(self, rounds: int) -> Timing:
        for _ in range(rounds):
            self.round()
        return self.finish()


def measure(implementation: Implementation, case: str, device: str, rounds: int) -> Timing:
    return Measurement.of(implementation, case, device).run(rounds)
