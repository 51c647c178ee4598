"""What a kernel did wrong."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from encoder.binary import SourceLine

Coordinates = tuple[int, int, int]


class KernelFault(Exception):
    """The kernel is at fault, as opposed to its caller, who gets a ValueError.

    `kind` is a short stable name such as `out-of-bounds`. The other attributes are None where the
    device cannot tell. `related` is the index of a second instruction, if two are involved.
    `source` is the file and line, where the cubin has line information.
    """

    case: Any = None
    """What `verify` was called with, which it attaches so that the failure can be saved."""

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
    ) -> None:
        message = f"{kind}: {reason}"
        if text is not None and instruction is not None:
            message += f"\n  at instruction {instruction} ({16 * instruction:#06x}): {text}"
        if source is not None:
            message += f"\n  from {source}"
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
