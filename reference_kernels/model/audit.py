"""The audit of a program against its manifest, which is what its build declares."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from encoder import Binary, EncodingError
from encoder.image import encode_program, encoding_telemetry, registers_needed
from encoder.instruction import Instruction
from encoder.traits import Space, Traits
from reference_kernels.model.refusal import Refused
from reference_kernels.model.telemetry import Erratum, Manifest, Telemetry

_COUNTED: Mapping[str, Callable[[Traits], bool]] = {
    "global_loads": lambda traits: traits.loads and traits.space is Space.GLOBAL,
    "global_stores": lambda traits: traits.stores and traits.space is Space.GLOBAL,
    "shared_stores": lambda traits: traits.stores and traits.space is Space.SHARED,
    "shared_matrix_loads": lambda traits: traits.loads_matrices,
    "hmmas": lambda traits: traits.tensor,
    "barriers": lambda traits: traits.barrier,
    "atomics": lambda traits: traits.atomic,
}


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
    observed = _observed(program) | dict(counted or {})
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
    return image, _hashed(telemetry, image)


def recount(manifest: Manifest, code: Binary) -> Telemetry:
    """The telemetry of other code under the same manifest. Unknown words give only its length."""
    length = {"instructions": len(code.image) // 16, "bytes": len(code.image)}
    try:
        program = code.instructions
    except EncodingError:
        return _hashed(Telemetry(manifest, length), code.image)
    observed, encoding = _observed(program) | length, encoding_telemetry(program)
    return _hashed(Telemetry(manifest, observed, encoding=encoding), code.image)


def _observed(program: Sequence[Instruction]) -> dict[str, int]:
    uses = Counter(instruction.form for instruction in program)
    return {
        "instructions": len(program),
        "bytes": 0,
        "registers": registers_needed(program),
        **{
            figure: sum(count for form, count in uses.items() if counts(form.traits))
            for figure, counts in _COUNTED.items()
        },
    }


def _hashed(telemetry: Telemetry, image: bytes) -> Telemetry:
    digest = hashlib.sha256(image).hexdigest()
    return replace(
        telemetry, identity_input_bytes=len(image), identity_output_bytes=len(digest), sha256=digest
    )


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
