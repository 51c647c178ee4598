"""Timing the tuned product under each promising tiling, to choose its defaults."""

from collections.abc import Callable
from functools import lru_cache, partial

from conformance.bench.gpu import PRODUCTS, Inputs, Measurement
from reference_kernels.matmul.build import build
from reference_kernels.matmul.shape import Shape
from reference_kernels.matmul.tiling import Tiling, tilings
from reports.perf import Timing


def _is_promising(tiling: Tiling) -> bool:
    """Small tiles load too much, and small warp tiles spend their time on LDSM."""
    warp_tile = tiling.rows * tiling.columns // (tiling.warp_rows * tiling.warp_columns)
    return min(tiling.rows, tiling.columns) >= 64 and warp_tile >= 32 * 64 and tiling.stages <= 3


@lru_cache(maxsize=1)
def _inputs(shape: Shape) -> Inputs:
    """All tilings give the same bits, so float64 is consulted once for each shape."""
    return Inputs(build(shape, tuned=True))


def _measure(case: str, shape: Shape, tiling: Tiling, device: str, rounds: int) -> Timing:
    kernel = build(shape, tuned=True, tiling=tiling)
    return Measurement(case, kernel, device, _inputs(shape)).run(rounds)


def sweep_cases(device: str) -> dict[str, Callable[[int], Timing]]:
    choices = {
        f"tuned {name} {tiling}": (shape, tiling)
        for name, shape in PRODUCTS.items()
        for tiling in filter(_is_promising, tilings(shape))
    }
    return {case: partial(_measure, case, *choice, device) for case, choice in choices.items()}
