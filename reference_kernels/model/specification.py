"""What another implementation of a family is asked, and what its bytes are held to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from reference_kernels.model.kernel import Kernel


@dataclass(frozen=True, kw_only=True)
class Specification:
    """Its builder has the name and the defaults of the family's own."""

    positional: Sequence[str]
    """The arguments that every call has, in order."""
    keywords: Sequence[str] = ()
    """Those that a call has only if it needs them. Any others are the reference builder's alone."""
    simplify: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict
    """Turns each option that only spells out what follows from the others into its default."""
    launch: Callable[..., Kernel] | None = None
    """The launch and contract for a call, where the family's builder is slow or would refuse."""
    admission: Callable[..., object] | None = None
    """The function that judges a call without building it, if there is one."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 that the specification itself states for a named build."""
