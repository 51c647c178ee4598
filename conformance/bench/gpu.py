"""Measuring one kernel on a GPU: the right answer first, then rounds against its peers."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

import reference_kernels as rk
from conformance.gpu import stopwatch
from conformance.gpu.device import DEADLINE_SECONDS, ROUTES, copy_back, open_gpu
from conformance.gpu.launching import Contents, launch_once
from conformance.judge.verification import judge, lay_out
from reference_kernels.catalogue import TIMED
from reference_kernels.model.contract import Argument
from reports.perf import Timing
from strategies.data import make_arguments

ROUNDS = 30
_WARM_UP_ROUNDS = 3
_PATIENCE_SECONDS = 120  # Importing PyTorch can take most of a minute.

CASES = dict(sorted(TIMED.items(), key=lambda case: not case[1].member.tuned))
"""The tuned ones come first, in case time runs out."""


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
        copy_back(kernel, after, contents)
        if self._right is None or not all(map(np.array_equal, after, self._right)):
            judge(kernel, self.before, [value.copy() for value in after])
            self._right = after


class Measurement:
    """The timing of one case beside its peers.

    Call `round` as often as wanted, then `finish`. A wrong answer raises, before or after.
    """

    def __init__(
        self, case: str, kernel: rk.Kernel, device: str = "gpu", inputs: Inputs | None = None
    ) -> None:
        assert kernel.contract
        self._case, self._kernel, self._route, self._gpu = case, kernel, ROUTES[device], open_gpu()
        self._inputs = inputs or Inputs(kernel)
        request = self._gpu.request(kernel, self._inputs.before, self._route)
        self._inputs.require_right(kernel, self._gpu.call(DEADLINE_SECONDS, launch_once, request))
        self._missing = self._gpu.call(
            _PATIENCE_SECONDS, stopwatch.prepare, request, kernel.contract
        )
        self._rounds: list[dict[str, float]] = []
        self._telemetry: list[dict[str, Any]] = []
        for number in range(_WARM_UP_ROUNDS):
            self._gpu.call(_PATIENCE_SECONDS, stopwatch.time_round, number)

    def round(self) -> float:
        """Times the kernel and each peer once, and returns the kernel's device seconds."""
        self._rounds.append(
            self._gpu.call(_PATIENCE_SECONDS, stopwatch.time_round, len(self._rounds))
        )
        self._telemetry.append(self._gpu.sensors.read())
        return self._rounds[-1][stopwatch.OURS]

    def finish(self) -> Timing:
        self._inputs.require_right(
            self._kernel, self._gpu.call(_PATIENCE_SECONDS, stopwatch.finish)
        )
        seconds = {name: [each[name] for each in self._rounds] for name in self._rounds[0]}
        ours, gpu = seconds.pop(stopwatch.OURS), asdict(self._gpu.identity)
        head = self._case, self._kernel.sha256, self._route, gpu, self._inputs.recipe
        return Timing(*head, ours, seconds, self._missing, self._telemetry)

    def run(self, rounds: int) -> Timing:
        for _ in range(rounds):
            self.round()
        return self.finish()


def measure(case: str, device: str, rounds: int) -> Timing:
    return Measurement(case, CASES[case](), device).run(rounds)
