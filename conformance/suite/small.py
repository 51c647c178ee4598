"""One small build of each reference kernel, by subject."""

from collections.abc import Callable
from functools import partial

import reference_kernels as rk
from reference_kernels.matmul.shape import ORIENTATIONS
from reference_kernels.softmax.variants import VARIANTS

SMALL: dict[str, Callable[[], rk.Kernel]] = {
    **{
        f"matmul {each}": partial(rk.build_matmul, 64, 64, 128, orientation=each)
        for each in ORIENTATIONS
    },
    **{f"softmax {each}": partial(rk.build_softmax, each, rows=3) for each in VARIANTS},
    "scatter": partial(rk.build_scatter, 8, 256, 2),
    "update": partial(rk.build_gradient_update, 600),
    "tuned matmul": partial(rk.build_matmul, 64, 64, 224, orientation="AB", tuned=True),
    "tuned softmax": partial(rk.build_softmax, "causal-forward", rows=3, width=1100, tuned=True),
    "tuned scatter": partial(rk.build_scatter, 9, 136, 2, tuned=True, ordered=True),
    "tuned update": partial(rk.build_gradient_update, 601, tuned=True),
}
