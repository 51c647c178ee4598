"""What the update computes. Each operation rounds once to binary64, so NumPy's answer is exact."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from reference_kernels.model.contract import Array, Buffer, Contract, Expectation, Scalar


@dataclass(frozen=True)
class UpdateContract(Contract):
    """momentum = decay * momentum + gradient, then parameters -= rate * momentum.

    With `any_method`, either multiply-add may be fused, as nvcc does unless told not to.
    """

    family: ClassVar[str] = "update"
    elements: int
    wide: bool = False
    any_method: bool = False

    @property
    def arguments(self) -> tuple[Buffer | Scalar, ...]:
        layout = ("float64",), 1, self.elements, self.elements, 16 if self.wide else 8
        return (
            Buffer("parameters", *layout, "updated"),
            Buffer("momentum", *layout, "updated"),
            Buffer("gradient", *layout),
            Scalar("decay", "float64"),
            Scalar("rate", "float64"),
        )

    def allows(self, claimed: Self) -> bool:
        return claimed.elements == self.elements

    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        parameters, momentum, gradient, decay, rate = arguments
        with np.errstate(all="ignore"):
            new_momentum = decay * momentum + gradient
            new_parameters = parameters - rate * new_momentum
            if not self.any_method:
                return {
                    "parameters": Expectation(new_parameters, bitwise=True),
                    "momentum": Expectation(new_momentum, bitwise=True),
                }
            first = _fusing_bound(decay, momentum, gradient)
            carried = np.where(np.isinf(first), np.inf, 2 * _finite(rate) * first)
            # An infinite rate tells a zero from the tiny number that fusing may leave.
            carried[np.isinf(rate) & (np.abs(new_momentum) <= first)] = np.inf
            second = _fusing_bound(rate, new_momentum, parameters) + carried
        return {
            "parameters": Expectation(new_parameters, second),
            "momentum": Expectation(new_momentum, first),
        }


def _finite(values: Any) -> Array:
    return np.abs(np.where(np.isfinite(values), values, 0))


def _fusing_bound(a: Any, b: Array, c: Array) -> Array:
    """How far a * b + c can move if it is fused.

    Between a * b + c fused and unfused lie three roundings, none above 2^-53 of the terms.

    A fourth covers the rounding of this bound, and 2^-1073 underflow.
    """
    terms = _finite(a) * _finite(b) + _finite(c)
    return np.where(terms < 2.0**1023, 4 * 2.0**-53 * terms + 2.0**-1073, np.inf)
