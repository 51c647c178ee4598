"""Counts of what the encoder wrote."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EncodingTelemetry:
    """What the encoder wrote. `bits` adds up the widths of the fields, not the fixed bits."""

    instructions: int
    bytes: int
    fields: int
    bits: int
    highest_bit: int
