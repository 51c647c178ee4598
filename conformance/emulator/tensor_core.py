"""HMMA's arithmetic, bit for bit.

A tensor core does not add like a chain of IEEE additions. It takes a block of exact products and
the accumulator, cuts each toward zero at a fixed distance below the largest exponent, adds them
exactly, and cuts the sum toward zero. `Arch.tensor_core` has the parameters.
"""

from functools import cache

import numpy as np

from conformance.emulator.values import Array
from encoder.arch import TensorCore

_NO_EXPONENT = -1000
_BELOW_BINARY32 = np.int64(2**29 - 1)
"""The fraction bits that a binary64 has and a binary32 lacks."""


@cache
def _decoding(kind: str) -> tuple[Array, Array]:
    """The value and the exponent of every pattern, in a type that holds their products."""
    width = 19 if kind == "TF32" else 16
    patterns = np.arange(2**width, dtype=np.uint32)
    if kind != "F16":
        patterns <<= 32 - width
        values = patterns.view(np.float32).astype(np.float64)
        exponents = np.maximum(patterns >> 23 & 0xFF, 1).astype(np.int16) - 127
    else:
        values = patterns.astype(np.uint16).view(np.float16).astype(np.float32)
        exponents = np.maximum(patterns >> 10 & 0x1F, 1).astype(np.int16) - 15
    exponents[values == 0] = _NO_EXPONENT
    return values, exponents


def multiply_accumulate(a: Array, b: Array, c: Array, core: TensorCore, kind: str) -> Array:
    """c[i, j] + the sum over k of a[k, i] * b[k, j], for every warp along a last axis.

    `a` and `b` are bit patterns of `kind`, which is F16, BF16 or TF32 (19 bits), and `c` is FP32.
    The warps come last to keep NumPy's inner loops long.
    """
    values, exponents = _decoding(kind)
    block = core.block // 2 if kind == "TF32" else core.block
    a, b = a.astype(np.intp)[:, :, None], b.astype(np.intp)[:, None]
    for start in range(0, len(a), block):
        left, right = a[start : start + block], b[start : start + block]
        x, y = values.take(left), values.take(right)
        largest = (exponents.take(left) + exponents.take(right)).max(axis=0)
        if np.isfinite(x).all() and np.isfinite(y).all() and np.isfinite(c).all():
            c = _add_block(x * y, largest, c, core)
        else:
            # IEEE arithmetic gives the right infinity or NaN wherever there is one.
            plain = (x * y).sum(axis=0, dtype=np.float64) + c
            x, y, c = (np.where(np.isfinite(each), each, 0) for each in (x, y, c))
            total = _add_block(x * y, largest, c, core)
            c = np.where(np.isfinite(plain), total, plain.astype(np.float32))
    return c


def _power_of_two(exponent: Array) -> Array:
    return np.asarray((exponent + 1023) << 52).view(np.float64)


def _add_block(products: Array, largest: Array, c: Array, core: TensorCore) -> Array:
    of_c = np.maximum(c.view(np.int32) >> 23 & 0xFF, 1) - 127
    exponent = np.maximum(largest, np.where(c == 0, core.lowest_exponent, of_c))
    shift = (core.fraction_bits - np.maximum(exponent, core.lowest_exponent)).astype(np.int64)
    scale = _power_of_two(shift)

    # The cap binds only where every product is zero. Sixteen terms below 2^27 fit an int32.
    products *= np.minimum(scale, np.finfo(products.dtype).max).astype(products.dtype)
    units = products.astype(np.int32).sum(axis=0, dtype=np.int32) + np.trunc(c * scale)
    total = ((units / scale).view(np.int64) & ~_BELOW_BINARY32).view(np.float64)
    if products.dtype == np.float64:  # Only BF16 and TF32 products reach FP32's subnormals.
        total = np.trunc(total * 2.0**149) * 2.0**-149 + 0.0
    return np.asarray(total, np.float32)
