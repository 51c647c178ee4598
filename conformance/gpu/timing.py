"""Measuring one kernel on a GPU: the right answer first, then rounds against its peers."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import reference_kernels as rk
from conformance.gpu import stopwatch
from conformance.gpu.device import ROUTES, copy_back, open_gpu
from conformance.verification import judge, lay_out, verify
from reference_kernels.scatter.build import build_named
from reference_kernels.scatter.geometry import NAMED
from reports.perf import Timing
from strategies.data import make_arguments

ROUNDS = 30
_WARM_UP_ROUNDS = 3
_DEADLINE_SECONDS = 120  # Importing PyTorch can take most of a minute.

CASES: dict[str, Callable[[], rk.Kernel]] = {
    "matmul ABt 4096x4096x4096": partial(rk.build_matmul, 4096, 4096, 4096),
    "matmul AB 6144x1024x1024": partial(rk.build_matmul, 6144, 1024, 1024, orientation="AB"),
    "matmul AtB 16x384x1024x256": partial(
        rk.build_matmul, 384, 1024, 256, orientation="AtB", groups=16
    ),
    "matmul ABt 64x1024x1024x64": partial(rk.build_matmul, 1024, 1024, 64, groups=64),
    # These move 256 MiB or more, several times any L2.
    "softmax forward 131072": partial(rk.build_softmax, "forward", rows=2**17),
    "softmax causal-backward-1024 32768": partial(
        rk.build_softmax, "causal-backward-1024", rows=2**15
    ),
    "update 8388608": partial(rk.build_gradient_update, 2**23),
    **{f"scatter {name}": partial(build_named, name) for name in NAMED},
}
"""Each name starts with the subject that it counts toward."""


class Measurement:
    """Call `round` as often as wanted, then `finish`. A wrong answer raises, before or after."""

    def __init__(self, case: str, kernel: rk.Kernel, device: str = "gpu") -> None:
        assert kernel.contract
        self._case, self._kernel, self._route, self._gpu = case, kernel, ROUTES[device], open_gpu()
        # Full mantissas: sparse or truncated data draws less power, and so runs faster.
        arguments = make_arguments(kernel.contract, "normal")
        self._inputs = f"{arguments.recipe}, cold L2"
        verify(kernel, *arguments, device=device)
        self._before = lay_out(kernel, arguments)
        request = self._gpu.request(kernel, self._before, self._route)
        self._missing = self._gpu.call(
            _DEADLINE_SECONDS, stopwatch.prepare, request, kernel.contract
        )
        self._rounds: list[dict[str, float]] = []
        self._telemetry: list[dict[str, Any]] = []
        for number in range(_WARM_UP_ROUNDS):
            self._gpu.call(_DEADLINE_SECONDS, stopwatch.time_round, number)

    def round(self) -> float:
        """The kernel's device seconds."""
        self._rounds.append(
            self._gpu.call(_DEADLINE_SECONDS, stopwatch.time_round, len(self._rounds))
        )
        self._telemetry.append(self._gpu.sensors.read())
        return self._rounds[-1][stopwatch.OURS]

    def finish(self) -> Timing:
        after = [value.copy() for value in self._before]
        copy_back(self._kernel, after, self._gpu.call(_DEADLINE_SECONDS, stopwatch.finish))
        judge(self._kernel, self._before, after)
        seconds = {name: [each[name] for each in self._rounds] for name in self._rounds[0]}
        ours, gpu = seconds.pop(stopwatch.OURS), asdict(self._gpu.identity)
        head = self._case, self._kernel.sha256, self._route, gpu, self._inputs
        return Timing(*head, ours, seconds, self._missing, self._telemetry)


def measure(case: str, device: str = "gpu", rounds: int = ROUNDS) -> Timing:
    measurement = Measurement(case, CASES[case](), device)
    for _ in range(rounds):
        measurement.round()
    return measurement.finish()
