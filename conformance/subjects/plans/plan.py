"""A way to make kernels, and the problems and data to try them on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from conformance.subjects.compiling import Flags
from reference_kernels import Kernel, Problem, Refused
from strategies.data import KINDS

Builder = Callable[[Problem], Kernel | None]
"""Makes the kernel for a problem. It declines one by returning None, or by raising Refused."""


def declines(error: BaseException) -> bool:
    """Whether a builder's error declines the problem. An argument of the wrong type does not."""
    return isinstance(error, Refused) and error.code != "InvalidArgument"


class KernelSource(NamedTuple):
    """The file and the kernel in it that a plan launches."""

    path: Path
    kernel: str
    flags: Flags


@dataclass(frozen=True)
class Plan:
    """A builder, and what to try it on. `contract` and `sizes` go to `strategies.problems`."""

    build: Builder
    contract: str
    sizes: Mapping[str, Any] = field(default_factory=dict)
    kinds: Sequence[str] = KINDS
    allow: Sequence[str] = ()
    code: KernelSource | None = None
    strict: bool = False
