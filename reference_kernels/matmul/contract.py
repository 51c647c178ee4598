"""What the matrix product computes, and how far from float64 a tensor core may land."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from reference_kernels.matmul.shape import Shape
from reference_kernels.model.contract import (
    TINY,
    Array,
    Buffer,
    Contract,
    Expectation,
    U,
    gamma,
    is_integer,
)

_SMALLEST_NORMAL_HALF = 2.0**-14
# SM86's tensor core, the least accurate: blocks of 8 products, cut to 24 fraction bits.
_BLOCK, _FRACTION_BITS = 8, 24


@dataclass(frozen=True)
class MatmulContract(Contract):
    """16-bit inputs, accumulated in FP32 from zero. C is overwritten and its padding left alone.

    NumPy has no bfloat16, so those inputs are uint16 bit patterns. `wide` kernels load 16 bytes
    at a time in every orientation. Inputs of float32 go with `any_method`, and without tensor
    cores, which would cut them to TF32.
    """

    family: ClassVar[str] = "matmul"
    shape: Shape
    dtype: str = "float16"
    wide: bool = False
    any_method: bool = False

    @property
    def arguments(self) -> tuple[Buffer, ...]:
        shape = self.shape
        left, right, output = (
            (shape.group_count * rows, width, stride)
            for rows, width, stride in zip(
                shape.stored_rows, shape.widths, shape.row_strides, strict=True
            )
        )
        stored = ("uint16" if self.dtype == "bfloat16" else self.dtype,)
        narrow = shape.orientation == "AtB" and not self.wide
        return (
            Buffer("output", ("float32",), *output, alignment=8, use="overwritten"),
            Buffer("left", stored, *left, alignment=4 if narrow else 16),
            Buffer("right", stored, *right, alignment=16),
        )

    def allows(self, claimed: Self) -> bool:
        def job(contract: Self) -> tuple[object, ...]:
            shape = contract.shape
            sizes = shape.m, shape.n, shape.k, shape.group_count, shape.row_strides
            return sizes, shape.orientation, contract.dtype

        return job(claimed) == job(self)

    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        output, left, right = arguments
        shape, smallest_normal = self.shape, _SMALLEST_NORMAL_HALF
        if self.dtype == "bfloat16":
            left, right = (
                (each.astype(np.uint32) << 16).view(np.float32) for each in (left, right)
            )
            smallest_normal = TINY
        a, b = (each.reshape(shape.group_count, -1, each.shape[1]) for each in (left, right))
        a = a.swapaxes(1, 2) if shape.orientation == "AtB" else a
        b = b.swapaxes(1, 2) if shape.orientation == "ABt" else b
        if self.dtype == "float32":  # In any order, fused or not, a term meets at most k roundings.
            value, bound = product_with_bound(a, b, 0, gamma(_terms_that_round(a, b)))
        elif self.any_method:
            share = _by_any_method(_terms_that_round(a, b))
            value, bound = product_with_bound(a, b, smallest_normal, share)
        else:
            value, bound = product_with_bound(a, b, smallest_normal)
        return {"output": Expectation(value.reshape(output.shape), bound.reshape(output.shape))}


def _terms_that_round(a: Array, b: Array) -> Array:
    """For each result: k, or less if few products are nonzero, since adding zeros is exact.

    Each of those few may have a whole HMMA of 16 to itself.
    """
    in_row, in_column = (a != 0).sum(-1, keepdims=True), (b != 0).sum(-2, keepdims=True)
    return np.asarray(np.minimum(16 * np.minimum(in_row, in_column), a.shape[-1]))


def _by_tensor_core(k: Any) -> Any:
    return k / _BLOCK * ((_BLOCK + 1) * 2.0**-_FRACTION_BITS + 2 * U)


def _by_any_method(k: Array) -> Array:
    """HMMAs over k padded to a multiple of 16, and up to k partial sums added in FP32."""
    return np.asarray(_by_tensor_core(k + -k % 16) + gamma(k))


def product_with_bound(
    a: Array, b: Array, smallest_normal: float, share: Array | None = None
) -> tuple[Array, Array]:
    """`a @ b` in float64, and the most that a chain of HMMAs can differ from it.

    Each block cuts its products and the accumulator at 2^-24 of the largest, and its sum to FP32.
    None of these exceeds S, the sum of the products' magnitudes, provided that a subnormal counts
    as the smallest normal, as it does when the hardware aligns it. Integers lose nothing while S
    is below 2^24. Another method loses another `share` of S.
    """
    with np.errstate(invalid="ignore"):
        a, b = a.astype(np.float64), b.astype(np.float64)
        value = a @ b
    k = a.shape[-1]
    scale = _as_aligned(a, smallest_normal) @ _as_aligned(b, smallest_normal)
    bound = ((_by_tensor_core(k) if share is None else share) + k * 2.0**-52) * (scale + TINY)
    bound[scale >= 2.0**127] = np.inf
    integers = is_integer(a).all(-1, keepdims=True) & is_integer(b).all(-2, keepdims=True)
    return value, np.where(integers & (scale < 2**24), 0, bound)


def _as_aligned(values: Array, smallest_normal: float) -> Array:
    counts = np.isfinite(values) & (values != 0)
    return np.where(counts, np.maximum(np.abs(values), smallest_normal), 0)
