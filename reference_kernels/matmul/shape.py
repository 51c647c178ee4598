"""The sizes of a matrix product, and the figures that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reference_kernels.model.refusal import Refused, one_of, whole_number

TILE = 32
"""A block computes a 32x32 tile, and takes 32 of k in each stage."""

# Instructions outside the stages, and in each stage.
_INSTRUCTIONS = {"AB": (70, 23), "ABt": (69, 21), "AtB": (70, 40)}
ORIENTATIONS = tuple(_INSTRUCTIONS)
GROUPED_INSTRUCTIONS = 5


class Operands(NamedTuple):
    """One figure for each of A, B and C."""

    left: int
    right: int
    output: int


@dataclass(frozen=True)
class Shape:
    """C (m by n) = A times B, whether or not that is admitted.

    `groups` is None for a dense product. `strides` is None for contiguous rows, or else counts
    the elements between the stored rows of A, B and C. `stages` is None for k / 32.
    """

    m: int
    n: int
    k: int
    orientation: str = "ABt"
    groups: int | None = None
    strides: Sequence[int] | None = None
    stages: int | None = None

    def __post_init__(self) -> None:
        one_of("orientation", self.orientation, ORIENTATIONS)
        for name in ("m", "n", "k", "groups", "stages"):
            if name in "mnk" or getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(name, getattr(self, name)))
        if self.strides is not None:
            if not hasattr(self.strides, "__len__") or len(self.strides) != 3:
                reason = f"strides must be (left, right, output), and is {self.strides!r}"
                raise Refused("InvalidArgument", "strides-three", reason, value=self.strides)
            strides = tuple(whole_number("strides", stride) for stride in self.strides)
            object.__setattr__(self, "strides", strides)

    @property
    def group_count(self) -> int:
        return 1 if self.groups is None else self.groups

    @property
    def stage_count(self) -> int:
        return self.k // TILE if self.stages is None else self.stages

    @property
    def stored_rows(self) -> Operands:
        left = self.k if self.orientation == "AtB" else self.m
        return Operands(left, self.n if self.orientation == "ABt" else self.k, self.m)

    @property
    def widths(self) -> Operands:
        """The length of a stored row, which is also its contiguous stride."""
        left = self.m if self.orientation == "AtB" else self.k
        return Operands(left, self.k if self.orientation == "ABt" else self.n, self.n)

    @property
    def row_strides(self) -> Operands:
        return self.widths if self.strides is None else Operands(*self.strides)

    @property
    def plane_words(self) -> Operands:
        """32-bit words from one group to the next."""
        rows, strides = self.stored_rows, self.row_strides
        return Operands(
            rows.left * strides.left // 2, rows.right * strides.right // 2, self.m * strides.output
        )

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.m // TILE, self.n // TILE, self.group_count

    @property
    def instructions(self) -> int:
        """The specification's formula. The audit holds the program to it."""
        outside, per_stage = _INSTRUCTIONS[self.orientation]
        grouped = 0 if self.groups is None else GROUPED_INSTRUCTIONS
        return outside + per_stage * self.stage_count + grouped

    @property
    def name(self) -> str:
        groups = "" if self.groups is None else f"_groups{self.groups}"
        strides = "" if self.strides is None else "_strides{}x{}x{}".format(*self.strides)
        return f"matmul_{self.orientation}_{self.m}x{self.n}x{self.k}{groups}{strides}"
