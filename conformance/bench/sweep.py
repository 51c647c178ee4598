"""Timing each case under its member's tuning choices, such as tilings, to choose the defaults."""

from collections.abc import Callable
from functools import lru_cache, partial

from conformance.bench.gpu import CASES, Inputs, Measurement
from reference_kernels.model.family import Options
from reports.perf import Timing


def sweep_cases(device: str) -> dict[str, Callable[[int], Timing]]:
    # All choices give the same bits, so float64 is consulted once for each case.
    inputs = lru_cache(maxsize=1)(lambda case: Inputs(CASES[case]()))

    def measure(case: str, name: str, choice: Options, rounds: int) -> Timing:
        return Measurement(name, CASES[case](**choice), device, inputs(case)).run(rounds)

    return {
        f"{case} {label}": partial(measure, case, f"{case} {label}", choice)
        for case, build in CASES.items()
        if build.member.sweep
        for label, choice in build.member.sweep(build.options).items()
    }
