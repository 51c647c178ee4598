"""What a scatter computes, in any order of its atomic additions."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from reference_kernels.model.contract import (
    TINY,
    Buffer,
    Contract,
    Expectation,
    gamma,
    is_integer,
)
from reference_kernels.model.refusal import Refused
from reference_kernels.model.subnormals import flush
from reference_kernels.scatter.geometry import Geometry, code


@dataclass(frozen=True)
class ScatterContract(Contract):
    """Each source row is added to the destination row that its id names.

    Each addition flushes subnormals. The destination is added to, never cleared.
    """

    family: ClassVar[str] = "scatter"
    geometry: Geometry
    wide: bool = False
    any_method: bool = False

    @property
    def arguments(self) -> tuple[Buffer, ...]:
        rows, width = self.geometry.rows, self.geometry.width
        return (
            Buffer(
                "destination",
                ("float32",),
                self.geometry.destination_rows,
                width,
                width,
                4,
                "updated",
            ),
            Buffer("source", ("float32",), rows, width, width, 16 if self.wide else 4),
            Buffer("ids", ("int32", "uint32"), 1, rows, rows, 4),
        )

    def allows(self, claimed: Self) -> bool:
        return claimed.geometry == self.geometry

    def check(self, *arguments: Any) -> None:
        """Refuses a bad id. The kernel trusts them, and a large one wraps to a row in bounds."""
        ids, last = arguments[2][0], self.geometry.destination_rows - 1
        if ids.min() < 0 or ids.max() > last:
            at = int(np.argmax((ids < 0) | (ids > last)))
            reason = f"ids[{at}] = {ids[at]}: the id at position {at} is outside 0..{last}"
            raise Refused(code(3), "id-in-bounds", reason, value=int(ids[at]))

    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        destination, source, (ids,) = arguments
        additions = np.bincount(ids, minlength=len(destination))[:, None]
        with np.errstate(all="ignore"):
            value, terms = destination.astype(np.float64), source.astype(np.float64)
            magnitude = np.abs(np.where(np.isfinite(value), value, 0))
            integers = is_integer(value)
            roundings = np.zeros(value.shape, np.int32)  # Adding a zero is exact.
            np.add.at(roundings, ids, (terms != 0).astype(np.int32))
            np.add.at(value, ids, terms)
            np.add.at(magnitude, ids, np.abs(np.where(np.isfinite(terms), terms, 0)))
            np.logical_and.at(integers, ids, is_integer(terms))
            # A row that is hit once has only one order, and so one right answer.
            alone, exact = additions[ids, 0] == 1, value.astype(np.float32)
            value[ids[alone]] = flush(flush(destination[ids[alone]]) + flush(source[alone]))

        growth = gamma(roundings + 2)
        bound = growth * magnitude + (2 * additions + 1) * (1 + growth) * TINY
        bound[magnitude >= 2.0**127] = np.inf
        settled = additions == 1
        if self.any_method:
            # A plain addition keeps subnormals, and a sum that starts from +0 loses a -0.
            settled = settled & (value != 0) & ((value == exact) | ~np.isfinite(value))
        bound[(additions == 0) | settled | (integers & (magnitude <= 2**24))] = 0
        return {"destination": Expectation(value, bound, settled, untouched=additions == 0)}
