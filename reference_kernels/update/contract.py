"""What the update computes. Each operation rounds once to binary64, so NumPy's answer is exact."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from reference_kernels.contract import Buffer, Contract, Expectation, Scalar


@dataclass(frozen=True)
class UpdateContract(Contract):
    family: ClassVar[str] = "update"
    elements: int
    wide: bool = False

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

    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        parameters, momentum, gradient, decay, rate = arguments
        with np.errstate(all="ignore"):
            momentum = decay * momentum + gradient
            parameters = parameters - rate * momentum
        return {
            "parameters": Expectation(parameters, bitwise=True),
            "momentum": Expectation(momentum, bitwise=True),
        }
