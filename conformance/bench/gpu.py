"""Measuring one kernel on a GPU: the right answer first, then rounds against its peers."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

import reference_kernels as rk
from conformance.gpu import stopwatch
from conformance.gpu.device import DEADLINE_SECONDS, ROUTES, copy_back, open_gpu
from conformance.gpu.launching import Contents, launch_once
from conformance.judge.verification import judge, lay_out
from reference_kernels.matmul.build import build
from reference_kernels.matmul.shape import Shape
from reference_kernels.model.contract import Argument
from reports.perf import Timing
from strategies.data import make_arguments

ROUNDS = 30
_WARM_UP_ROUNDS = 3
_PATIENCE_SECONDS = 120  # Importing PyTorch can take most of a minute.

PRODUCTS = {
    "matmul ABt 4096x4096x4096": Shape(4096, 4096, 4096),
    "matmul AB 6144x1024x1024": Shape(6144, 1024, 1024, "AB"),
    "matmul AtB 16x384x1024x256": Shape(384, 1024, 256, "AtB", groups=16),
    "matmul ABt 64x1024x1024x64": Shape(1024, 1024, 64, groups=64),
}
_FAITHFUL: dict[str, Callable[..., rk.Kernel]] = {
    **{name: partial(build, shape) for name, shape in PRODUCTS.items()},
    # These move 256 MiB or more, several times any L2.
    "softmax forward 131072": partial(rk.build_softmax, "forward", rows=2**17),
    "softmax causal-backward-1024 32768": partial(
        rk.build_softmax, "causal-backward-1024", rows=2**15
    ),
    "update 8388608": partial(rk.build_gradient_update, 2**23),
    "scatter 32768x1024": partial(rk.build_scatter, 2**15, 1024, 2**15),
    "scatter 131072x256": partial(rk.build_scatter, 2**17, 256, 2**17),
}
CASES = {f"tuned {name}": partial(make, tuned=True) for name, make in _FAITHFUL.items()} | _FAITHFUL
"""Each name starts with the subject that it counts toward. The tuned ones come first, in case time
runs out."""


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
    """Call `round` as often as wanted, then `finish`. A wrong answer raises, before or after."""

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
        """The kernel's device seconds."""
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
