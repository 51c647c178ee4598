"""The types of an op's arrays, and how finely each rounds."""

from typing import Any, NamedTuple

import numpy as np

from reference_kernels.model.contract import dtype_named, is_float
from reference_kernels.model.data import float_info

_FLOATS = ("float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES: dict[str, np.dtype[Any]] = {
    name: dtype_named(name) for name in (*_FLOATS, *_INTEGERS, "bool")
}


def is_float_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and is_float(value.dtype)


class Format(NamedTuple):
    """`unit` is the most that one rounding moves a value, relatively. `smallest` is subnormal."""

    name: str
    unit: float
    smallest: float
    largest: float


def format_of(dtype: Any) -> Format:
    info = float_info(dtype)
    limits = float(info.eps) / 2, float(info.smallest_subnormal), float(info.max)
    return Format(np.dtype(dtype).name, *limits)


FP32 = format_of("float32")
TF32 = Format("tf32", 2.0**-10, FP32.smallest * 2**13, FP32.largest)
"""A tensor core cuts FP32 down to this, and does not round to nearest."""
FP8_SUMS = Format("14 bits in sums of FP8", 2.0**-13, 0, FP32.largest)
"""Ada's tensor core cuts each FP8 product that far below the sum so far, and the sum too."""
ARITHMETICS = {each.name: each for each in (FP32, TF32, *map(format_of, ("float16", "bfloat16")))}
