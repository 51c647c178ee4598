"""A kind of kernel as one record. It is all that the rest of the code knows of that kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reference_kernels.model.contract import Contract
from reference_kernels.model.data import Data
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.mutation import MutationPlan
from reference_kernels.model.peers import Peer
from reference_kernels.model.problem import ProblemSpace
from reference_kernels.model.specification import Specification

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Options = Mapping[str, Any]
"""Keyword arguments for a family's builder."""


@dataclass(frozen=True)
class Member:
    """One program of a family, such as `matmul AB`. It is one subject, or row, of a report.

    Each build is given as the options to add to the member's own. A gate is left out where the
    member lists no build for it.
    """

    name: str
    options: Options = field(default_factory=dict)
    """What every build of it is called with."""
    _: KW_ONLY
    small: Options
    """A build that is quick to emulate, for the gates on races, lowering and PTX."""
    drawn: Sequence[SearchStrategy[Options]]
    """Builds small enough to emulate. Each strategy gets its own run of the numerics gate."""
    named: Mapping[str, Options]
    """The builds whose digests are frozen, and which a GPU runs at full size."""
    largest: Sequence[Options] = ()
    """Builds at the limit of admission. The last block of each is run, to find a wrapped index."""
    mutation: MutationPlan | None = None
    counted: Options | None = None
    """The build whose counts, and time on the emulator, are tracked."""
    timed: Mapping[str, Options] = field(default_factory=dict)
    """The benchmark cases on a GPU, by name. Baselines are pinned under these names."""
    sweep: Callable[[Options], Mapping[str, Options]] | None = None
    """For a timed case, the tuning choices to compare, by label. All must give the same bits."""
    tuned: bool = False
    """Whether it is meant to be fast, and so is held to its traffic and occupancy."""
    errata: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Each figure that its manifest is known to get wrong, as (declared, true)."""


@dataclass(frozen=True)
class Flag:
    """One of the builder's options on `sassgate build`. Without a default it is required."""

    name: str
    type: Any
    default: Any = ...
    help: str = ""
    positional: bool = False


TUNED_FLAG = Flag("tuned", bool, False, "The fast kernel, not the faithful one.")


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    summary: str
    """One sentence, for `sassgate build --help`."""
    build: Callable[..., Kernel]
    flags: Sequence[Flag] = ()
    members: Sequence[Member]
    contracts: Mapping[type[Contract], type[Data[Any]]]
    """Its contracts, each with the class that makes data for it."""
    rebuild_options: Callable[[Kernel], Iterable[Options]]
    """The builds that may have made this kernel, likeliest first, to rebuild a saved failure."""
    frozen_file: Path
    """Where `sassgate freeze` keeps the digests of its named builds."""
    specification: Specification | None = None
    """How anyone's implementation is asked for it. Without one, only ours is judged."""
    problems: Mapping[str, ProblemSpace] = field(default_factory=dict)
    """The contracts that anyone's kernel can be held to, by the name that `Problem` takes."""
    peers: Mapping[str, Peer] = field(default_factory=dict)
    """What it is timed against on a GPU, beside a plain copy of as many bytes."""
    memory_bound: bool = True
    """Whether memory limits its speed. That copy is then its first peer, and a tuned member must
    keep many warps resident."""
    admission_rules: Sequence[str] = ()
    """The rules that a fuzzing campaign must each see refuse something.

    The family's own gates count them, in a fixture called `decisions`.
    """
