"""Flushing to zero, which the contracts and the emulator both need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reference_kernels.model.contract import TINY


def flush(values: NDArray[Any], tiny: float = TINY) -> NDArray[Any]:
    """Values below `tiny` become zeros of their sign. By default those are FP32's subnormals."""
    return np.where(np.abs(values) < tiny, np.copysign(np.float32(0), values), values)
