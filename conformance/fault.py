"""What a kernel did wrong."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from encoder.binary import Binary, SourceLine

Coordinates = tuple[int, int, int]


class KernelFault(Exception):
    """A kernel did something wrong when it ran. A mistake of its caller's is a BadInput instead.

    `kind` is a short stable name such as `out-of-bounds`. The other attributes are None where the
    device cannot tell. `related` is the index of a second instruction, if two are involved.
    `source` is the file and line, where the cubin has line information.

    A warning is one of these that is returned and not raised.
    """

    case: Any = None
    """What `verify` was called with, which it attaches so that the failure can be saved."""
    code: "Binary | None" = None
    """The code in which `instruction` and `related` count, lowered if it was. `run` attaches it."""
    others: "Sequence[KernelFault]" = ()
    """The further faults of a launch that was to find all."""
    warnings: "Sequence[KernelFault]" = ()
    """Those of its launch, up to the fault."""
    printed = ""
    """What the launch had printed by then."""

    def __init__(
        self,
        kind: str,
        reason: str,
        *,
        instruction: int | None = None,
        text: str | None = None,
        source: "SourceLine | None" = None,
        block: Coordinates | None = None,
        thread: Coordinates | None = None,
        buffer: str | None = None,
        related: int | None = None,
        caller: str | None = None,
    ) -> None:
        message = f"{kind}: {reason}"
        if text is not None and instruction is not None:
            message += f"\n  at instruction {instruction} ({16 * instruction:#06x}): {text}"
        if source is not None:
            message += f"\n  from {source}" + (f", inlined at {caller}" if caller else "")
        if block is not None:
            message += f"\n  in block {block}, thread {thread}"
        super().__init__(message)
        self.kind = kind
        self.reason = reason
        self.instruction = instruction
        self.source = source
        self.block = block
        self.thread = thread
        self.buffer = buffer
        self.related = related

    @property
    def is_inconclusive(self) -> bool:
        """Whether the emulator lacked something, which says nothing against the kernel."""
        return self.kind in ("unknown-instruction", "unsupported")


def distinct(warnings: Iterable[KernelFault]) -> tuple[KernelFault, ...]:
    """The first of each kind at each line, from several launches."""
    found: dict[Hashable, KernelFault] = {}
    for each in warnings:
        found.setdefault((each.kind, str(each.source or each.instruction)), each)
    return (*found.values(),)
