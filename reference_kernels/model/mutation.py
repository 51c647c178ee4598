"""What a family tells mutation testing: the builds to mutate, and the mutants that are no bug."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from encoder.instruction import Instruction
from reference_kernels.model.kernel import Kernel


@dataclass(frozen=True)
class Mutant:
    """A kernel with one change, of this `kind`, to the instruction at `index`."""

    kind: str
    index: int
    original: Kernel
    kernel: Kernel

    @property
    def old(self) -> Instruction:
        return self.original.instructions[self.index]

    @property
    def new(self) -> Instruction:
        return self.kernel.instructions[self.index]


@dataclass(frozen=True)
class Equivalence:
    """A stated reason why a mutant that no gate kills is no bug.

    It is decided from the two programs, and never from the fact that the gates let the mutant pass.
    """

    name: str
    statement: str
    applies: Callable[[Mutant], bool]


@dataclass(frozen=True, kw_only=True)
class MutationPlan:
    """The builds that get each mutation, as builder options. They differ only in immediates."""

    quick: Mapping[str, Any]
    """Checked for hazards, and run on every kind of data."""
    huge: Sequence[Mapping[str, Any]] = ()
    """Only the last block of each is run."""
    slow: Mapping[str, Any] | None = None
    """A larger build for the mutants that are still alive, run on `slow_kinds` of data."""
    slow_kinds: Sequence[str] = ("normal",)
    compared: Mapping[str, Any] | None = None
    """The build on which equivalence is decided, if not `quick`. Every index in it must vary."""
    registers: int | None = None
    """Replaces a declared count that is too low, for which every mutant would be killed."""
    equivalences: Sequence[Equivalence] = ()
    """Beyond those that hold for any kernel."""
