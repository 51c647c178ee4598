"""A way to make kernels, and the problems and data to try them on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from conformance.subjects.compiling import Flags
from encoder.errors import BadInput
from reference_kernels import Kernel, Problem, Refused
from strategies.data import KINDS

Builder = Callable[[Problem], Kernel | None]
"""It declines a problem by returning None, or by raising Refused as the reference builders do."""


def declines(error: Exception) -> bool:
    """An argument of the wrong type is a mistake, and not a geometry that is turned down."""
    return isinstance(error, Refused) and error.code != "InvalidArgument"


class Code(NamedTuple):
    """The file and the kernel in it that a plan launches."""

    path: Path
    kernel: str
    flags: Flags


@dataclass(frozen=True)
class Plan:
    """`contract` and `sizes` are what `strategies.problems` takes."""

    build: Builder
    contract: str
    sizes: Mapping[str, Any] = field(default_factory=dict)
    kinds: Sequence[str] = KINDS
    allow: Sequence[str] = ()
    code: Code | None = None


def span(name: str, least: int, most: int, multiple: int) -> range:
    if multiple < 1:
        raise BadInput(f"the multiple of {name} must be at least 1, and is {multiple}")
    values = range(least + -least % multiple, most + 1, multiple)
    if not values:
        raise BadInput(f"{name} has no multiple of {multiple} from {least} to {most}")
    return values
