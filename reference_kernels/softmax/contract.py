"""What softmax and its gradient compute, with bounds derived from their roundings."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from encoder.errors import BadInput
from reference_kernels.model.contract import (
    Array,
    Buffer,
    Contract,
    Expectation,
    Scalar,
    U,
    gamma,
    is_integer,
)

LOG2_E = float(np.float32(math.log2(math.e)))
_EX2_ERROR = 2.5 * U
"""Published: the largest relative error in the hardware's table."""
_TWO_ULPS = 4 * U
"""Published: the largest relative error of expf, and of the fast division."""
_FOLDS_BELOW = 2.0**20
_UNDERFLOWS_AT = 104
"""exp(-104) is below every binary32, so a score further from the maximum is no worse."""


def _few_roundings(x: Array, below_maximum: Array) -> Array:
    """How many roundings each row's sum can have, where its scores allow fewer than usual.

    Only the live terms count, which are those that do not underflow. If their scores are zeros or
    powers of two, any method scales them exactly, so a maximum that has not changed rescales by
    exactly 1. If all are zeros, the terms are ones, and their sum is exact. A method that
    subtracts the logarithm of the sum, in place of dividing, meets ten roundings of that.
    """
    live = below_maximum < _UNDERFLOWS_AT
    scores, count = np.where(live, x, 0), live.sum(axis=1, keepdims=True)
    scales_exactly = np.isin(np.abs(np.frexp(scores)[0]), (0, 0.5)).all(axis=1, keepdims=True)
    sums_exactly = ~scores.any(axis=1, keepdims=True) & (count <= 2**24)
    additions = np.where(sums_exactly, 0, count - 1)
    return np.where(scales_exactly & (count > 0), 6 * additions + 10 * np.log(count), np.inf)


@dataclass(frozen=True)
class _Rows(Contract):
    """The layout that softmax and its gradient share.

    `depth` is the most additions that any one term of a row's sum passes through.
    """

    rows: int
    width: int
    depth: int
    alignment: int = field(default=4, kw_only=True)

    def allows(self, claimed: Self) -> bool:
        # No sum is deeper than its terms are many, and a greater depth only widens the bound.
        is_fair = 0 <= claimed.depth < self.width and claimed.alignment in (4, 8, 16)
        return is_fair and (claimed.rows, claimed.width) == (self.rows, self.width)

    def _buffers(self, output: str, *inputs: str) -> tuple[Buffer, ...]:
        layout = ("float32",), self.rows, self.width, self.width, self.alignment
        return Buffer(output, *layout, "overwritten"), *(Buffer(name, *layout) for name in inputs)


@dataclass(frozen=True)
class SoftmaxContract(_Rows):
    """Softmax over each row.

    If `causal`, row r keeps columns up to r, or up to r modulo `period` if there is one.

    The kernel computes exp2((x - maximum) * log2_e). Another positive `log2_e` scales the scores.
    """

    family: ClassVar[str] = "softmax"
    causal: bool = False
    period: int | None = None
    any_method: bool = False

    @property
    def arguments(self) -> tuple[Buffer | Scalar, ...]:
        return *self._buffers("output", "scores"), Scalar("log2_e", "float32", LOG2_E)

    def allows(self, claimed: Self) -> bool:
        def mask(contract: Self) -> int | None:
            return min(contract.period or self.rows, self.rows) if contract.causal else None

        return super().allows(claimed) and mask(claimed) == mask(self)

    def check(self, *arguments: Any) -> None:
        if not 0 < arguments[-1] < math.inf:
            raise BadInput(f"log2_e must be positive and finite, and is {arguments[-1]}")

    def visible(self) -> Array:
        rows = np.arange(self.rows)[:, None]
        last = rows % self.period if self.period else rows
        return np.asarray((np.arange(self.width) <= last) | (not self.causal))

    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        _, scores, log2_e = arguments
        scale = 1.0 if log2_e == LOG2_E else float(log2_e) * math.log(2)
        with np.errstate(all="ignore"):
            x = np.where(self.visible(), scores.astype(np.float64), -np.inf)
            below_maximum = (x.max(axis=1, keepdims=True) - x) * scale
            exponentials = np.exp(-below_maximum)
            y = exponentials / exponentials.sum(axis=1, keepdims=True)
            # How far three roundings and EX2 can move the logarithm of each term, and of the sum.
            term = gamma(3) * np.minimum(below_maximum, _UNDERFLOWS_AT) + _EX2_ERROR
            roundings = self.depth + 3
            if self.any_method:
                # expf for EX2, and the maximum may be scaled apart and subtracted in an FFMA.
                maximum = np.abs(x.max(axis=1, keepdims=True)) * scale
                folded = gamma(3) * np.where(maximum < _FOLDS_BELOW, maximum, 0)
                term += _TWO_ULPS - _EX2_ERROR + folded
                term[(x == 0) & (below_maximum == 0)] = 0  # Every method has exp(0) = 1.
                # An online softmax may rescale the sum before each addition, and each result once
                # more, by an exponential (4) and a product (1). The fast division takes 4.
                roundings = np.minimum(6 * self.depth, _few_roundings(x, below_maximum)) + 5 + 4
            total = np.log((y * np.exp(term)).sum(axis=1, keepdims=True))
            bound = y * np.expm1(term + total + gamma(roundings)) + 2.0**-125
        masked = np.isneginf(x)
        bound = np.where(masked, 0, bound)
        if self.any_method:
            # In a row of NaNs, a column that the mask hides may be NaN or a plain zero.
            bound[np.isnan(y) & ~self.visible()] = np.inf
        return {"output": Expectation(y, bound, bitwise=masked)}


@dataclass(frozen=True)
class SoftmaxBackwardContract(_Rows):
    """dS = P * (dP - sum of P * dP). The subtraction cancels, so the bound is not relative."""

    family: ClassVar[str] = "softmax-backward"

    @property
    def arguments(self) -> tuple[Buffer, ...]:
        return self._buffers("output", "probabilities", "adjoints")

    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        with np.errstate(all="ignore"):
            y, v = (each.astype(np.float64) for each in arguments[1:])
            value = y * (v - (y * v).sum(axis=1, keepdims=True))
            finite_y, finite_v = (np.abs(np.where(np.isfinite(each), each, 0)) for each in (y, v))
            spread = finite_v + (finite_y * finite_v).sum(axis=1, keepdims=True)
            at_least_one = np.maximum(1, finite_y)
            underflow = 4 * (self.width + 1) * 2.0**-150 * at_least_one
            # Adding a zero is exact, and so is any sum of integers that stays within 2^24.
            additions = np.maximum(np.count_nonzero(y * v, axis=1, keepdims=True) - 1, 0)
            exact = (is_integer(y) & is_integer(v) & (spread <= 2**24)).all(axis=1, keepdims=True)
            depth = np.where(exact, 0, np.minimum(additions, self.depth))
            bound = gamma(depth + 3) * finite_y * spread + underflow
        may_overflow = spread * at_least_one >= 2.0**127
        return {"output": Expectation(value, np.where(may_overflow, np.inf, bound))}
