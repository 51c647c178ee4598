"""What a build declares, and what was counted in its program."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from encoder.image import encoding_telemetry
from encoder.telemetry import EncodingTelemetry


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The specification's declared figures, right or wrong. `abi` gives offsets in bank 0."""

    instructions: int
    bytes: int
    registers: int
    shared_bytes: int
    grid: tuple[int, int, int]
    block: int
    abi: Mapping[str, int]
    host_fallbacks: int = 0

    def declared(self) -> dict[str, int]:
        """The figures that can be counted in a program."""
        return {"instructions": self.instructions, "bytes": self.bytes, "registers": self.registers}


@dataclass(frozen=True)
class Erratum:
    """A figure that the specification is known to declare wrongly."""

    figure: str
    declared: int
    observed: int

    def __str__(self) -> str:
        return f"declares {self.figure} = {self.declared}, and the program has {self.observed}"


@dataclass(frozen=True)
class Telemetry:
    """The figures that come with every build, good or bad.

    `observed` is counted from the image whose digest is `sha256`.
    """

    manifest: Manifest
    observed: Mapping[str, int] = field(default_factory=lambda: {"instructions": 0, "bytes": 0})
    errata: tuple[Erratum, ...] = ()
    encoding: EncodingTelemetry = field(default_factory=lambda: encoding_telemetry([]))
    identity_input_bytes: int = 0
    identity_output_bytes: int = 0
    sha256: str = ""
