"""What a build declares, what its program really holds, and the audit of one against the other."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from encoder import EncodingError
from encoder.image import encode_program, encoding_telemetry, registers_needed
from encoder.instruction import Instruction
from encoder.telemetry import EncodingTelemetry
from encoder.traits import Space, Traits
from reference_kernels.model.refusal import Refused

_COUNTED: Mapping[str, Callable[[Traits], bool]] = {
    "global_loads": lambda traits: traits.loads and traits.space is Space.GLOBAL,
    "global_stores": lambda traits: traits.stores and traits.space is Space.GLOBAL,
    "shared_stores": lambda traits: traits.stores and traits.space is Space.SHARED,
    "shared_matrix_loads": lambda traits: traits.loads_matrices,
    "hmmas": lambda traits: traits.tensor,
    "barriers": lambda traits: traits.barrier,
    "atomics": lambda traits: traits.atomic,
}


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
    """Comes with every build, good or bad. `observed` is counted from the program."""

    manifest: Manifest
    observed: Mapping[str, int] = field(default_factory=lambda: {"instructions": 0, "bytes": 0})
    errata: tuple[Erratum, ...] = ()
    encoding: EncodingTelemetry = field(default_factory=lambda: encoding_telemetry([]))
    identity_input_bytes: int = 0
    identity_output_bytes: int = 0


def audit(
    program: Sequence[Instruction],
    manifest: Manifest,
    codes: Mapping[str, str],
    *,
    counted: Mapping[str, int] | None = None,
    errata: Sequence[Erratum] = (),
) -> tuple[bytes, Telemetry]:
    """Encode a program, and refuse it if it differs from its manifest in any but the known ways.

    `codes` maps `encoding`, and any figure, to the specification's failure code. `counted` adds
    the figures that only the caller can count.
    """
    uses = Counter(instruction.form for instruction in program)
    observed = {
        "instructions": len(program),
        "bytes": 0,
        "registers": registers_needed(program),
        **{
            figure: sum(count for form, count in uses.items() if counts(form.traits))
            for figure, counts in _COUNTED.items()
        },
        **(counted or {}),
    }
    telemetry = Telemetry(manifest, observed, tuple(errata))
    _compare(telemetry, "instructions", codes)
    try:
        image = encode_program(program)
    except EncodingError as error:
        telemetry = replace(telemetry, encoding=error.telemetry or telemetry.encoding)
        raise Refused(codes["encoding"], "encodable", str(error), telemetry=telemetry) from error
    observed["bytes"] = len(image)
    telemetry = replace(telemetry, encoding=encoding_telemetry(program))
    for figure in manifest.declared():
        _compare(telemetry, figure, codes)
    return image, replace(telemetry, identity_input_bytes=len(image), identity_output_bytes=64)


def _compare(telemetry: Telemetry, figure: str, codes: Mapping[str, str]) -> None:
    declared, observed = telemetry.manifest.declared()[figure], telemetry.observed[figure]
    # A launch may declare more registers than it needs.
    agrees = observed <= declared if figure == "registers" else observed == declared
    listed = [erratum for erratum in telemetry.errata if erratum.figure == figure]
    if listed == ([] if agrees else [Erratum(figure, declared, observed)]):
        return
    reason = f"the manifest declares {figure} = {declared}, and the program has {observed}"
    if listed:
        reason += f", where the known erratum has {listed[0].observed}"
    code = codes.get(figure, "ManifestMismatch")
    raise Refused(code, f"declared-{figure}", reason, value=observed, telemetry=telemetry)
