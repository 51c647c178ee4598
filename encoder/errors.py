"""The errors that a caller's input causes."""

from encoder.telemetry import EncodingTelemetry


class BadInput(ValueError):
    """The caller's file, argument or option cannot be used, and the message says why.

    Any other ValueError that leaves sassgate is a bug in it.
    """


class EncodingError(BadInput):
    """Something has no exact encoding, or some bits have no known meaning.

    `line` is set for text, `index` for a list of instructions or an image, and `telemetry`
    counts what was encoded before the failure.
    """

    def __init__(
        self,
        reason: str,
        *,
        source: str | None = None,
        line: int | None = None,
        index: int | None = None,
        telemetry: EncodingTelemetry | None = None,
    ) -> None:
        if line is not None:
            place = f"{source}:{line}: " if source else f"line {line}: "
        elif index is not None:
            place = f"instruction {index} at {16 * index:#06x}: "
        else:
            place = ""
        super().__init__(place + reason)
        self.reason = reason
        self.line = line
        self.index = index
        self.telemetry = telemetry
