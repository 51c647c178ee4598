"""Softmax's manifest, resource gate and builder."""

from dataclasses import dataclass
from itertools import chain

from reference_kernels import frozen
from reference_kernels.model.audit import audit
from reference_kernels.model.contract import Contract
from reference_kernels.model.kernel import Kernel, kernel_from
from reference_kernels.model.refusal import Refused, one_of, require_tuned, whole_number, within
from reference_kernels.model.telemetry import Manifest, Telemetry
from reference_kernels.softmax import program
from reference_kernels.softmax import tuned as tuned_softmax
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract
from reference_kernels.softmax.variants import VARIANTS

THREADS = 256
_TREE_DEPTH = 8
# The resource gate checks these in order. 012 and 013 are for a hasher that can fail; ours cannot.
_GATED = {
    "instructions": 1,
    "bytes": 2,
    "registers": 3,
    "shared_bytes": 4,
    "blocks_per_row": 5,
    "block": 6,
    "sections": 7,
    "global_loads": 8,
    "global_stores": 9,
    "host_fallbacks": 10,
}
_NUMBERS = _GATED | dict.fromkeys(program.Sections._fields, 7) | {"encoding": 11, "identity": 14}
CODES = {figure: f"ALPHA-SM86-SOFTMAX-{number:03}" for figure, number in _NUMBERS.items()}


@dataclass(frozen=True)
class Extents:
    """The sizes that the specification declares. Element counts are per row."""

    row_width: int
    primary_input_elements: int
    secondary_input_elements: int
    output_elements: int
    elements_per_thread: int
    blocks_per_row: int
    threads_per_block: int
    input_contract: str
    output_contract: str
    mask_contract: str


@dataclass(frozen=True, kw_only=True)
class SoftmaxManifest(Manifest):
    variant: str
    blocks_per_row: int
    extents: Extents
    sections: tuple[int, ...]
    global_loads: int
    global_stores: int
    specified_sha256: str

    def declared(self) -> dict[str, int]:
        sections = dict(zip(program.Sections._fields, self.sections, strict=True))
        accesses = {"global_loads": self.global_loads, "global_stores": self.global_stores}
        return super().declared() | sections | accesses


def manifest_for(variant: str, rows: int) -> SoftmaxManifest:
    specified = VARIANTS[variant]
    width, backward = specified.width, specified.backward
    inputs = {"scores": program.PRIMARY, "log2_e": program.LOG2_E}
    if backward:
        inputs = {"probabilities": program.PRIMARY, "adjoints": program.SECONDARY}
    abi = {"constant_base": program.CONSTANT_BASE, "output": program.OUTPUT, **inputs}
    return SoftmaxManifest(
        variant=variant,
        instructions=specified.instructions,
        bytes=16 * specified.instructions,
        registers=24,
        shared_bytes=128,
        grid=(rows, 1, 1),
        blocks_per_row=1,
        block=THREADS,
        abi={name: constant.offset for name, constant in abi.items()},
        extents=Extents(
            row_width=width,
            primary_input_elements=width,
            secondary_input_elements=width if backward else 0,
            output_elements=width,
            elements_per_thread=width // THREADS,
            blocks_per_row=1,
            threads_per_block=THREADS,
            input_contract="FP32ProbabilitiesAndAdjointsInput" if backward else "FP32ScoresInput",
            output_contract="FP32ScoreAdjointsOutput" if backward else "FP32ProbabilitiesOutput",
            mask_contract=specified.mask,
        ),
        sections=specified.sections,
        global_loads=specified.global_loads,
        global_stores=1,
        specified_sha256=specified.specified_sha256,
    )


def build_softmax(
    variant: str = "forward",
    *,
    rows: int | None = None,
    allow_unmasked_rows: bool = False,
    tuned: bool = False,
    width: int | None = None,
) -> Kernel:
    """Softmax over `rows` contiguous FP32 rows, by default as many as a row is wide.

    A forward kernel's arguments are (output, scores), and a backward one's (output,
    probabilities, adjoints). `causal-forward-1024` never restarts its mask, so a second matrix in
    the same launch would see the future; `allow_unmasked_rows` admits that.

    The `tuned` kernel takes any `width` up to 8,192, and restarts its mask every `width` rows.
    """
    specified = VARIANTS[one_of("variant", variant, VARIANTS)]
    require_tuned(tuned, width=None if width == specified.width else width)
    if tuned:
        width = specified.width if width is None else width
        width = within(
            "InvalidWidth", "width", width, 1, tuned_softmax.MAX_WIDTH, "a row stays in registers"
        )
        most = min(2**32 // width, 2**31 - 1)
        rows = within(
            "InvalidRows",
            "rows",
            width if rows is None else rows,
            1,
            most,
            "the element index has 32 bits",
        )
        return tuned_softmax.build(
            rows, width, backward=specified.backward, causal=specified.causal
        )
    rows = specified.width if rows is None else rows
    if specified.unmasks(whole_number("rows", rows)) and not allow_unmasked_rows:
        limit, why = specified.width, "later rows go unmasked (allow_unmasked_rows admits them)"
    else:
        limit, why = 2**32 // specified.width, "the element index has 32 bits"
    kernel = build_unfrozen(
        manifest_for(variant, within("InvalidRows", "rows", rows, 1, limit, why))
    )
    if difference := frozen.difference(kernel.name, kernel, frozen.load()):
        raise frozen.NotFrozen(CODES["identity"], kernel, difference)
    return kernel


def build_unfrozen(manifest: SoftmaxManifest) -> Kernel:
    """Every check of the builder but the comparison with the frozen digest."""
    _gate_resources(manifest)
    specified = VARIANTS[manifest.variant]
    sections = {name: list(code) for name, code in specified.generate()._asdict().items()}
    counted = {name: len(code) for name, code in sections.items()}
    code = list(chain(*sections.values()))
    image, telemetry = audit(code, manifest, CODES, counted=counted, errata=specified.errata)
    name = "softmax_" + manifest.variant.replace("-", "_")
    return kernel_from(name, image, telemetry, _contract(manifest))


def _gate_resources(manifest: SoftmaxManifest) -> None:
    """The specification's gate. It never looks at the program, which is why the audit follows."""
    specified = manifest_for(manifest.variant, manifest.grid[0])
    for figure in _GATED:
        value, expected = getattr(manifest, figure), getattr(specified, figure)
        if value != expected:
            reason = f"the manifest must have {figure} = {expected}, and has {value}"
            raise Refused(CODES[figure], figure, reason, value=value, telemetry=Telemetry(manifest))


def _contract(manifest: SoftmaxManifest) -> Contract:
    specified = VARIANTS[manifest.variant]
    depth = _TREE_DEPTH + manifest.extents.elements_per_thread - 1
    layout = manifest.grid[0], specified.width, depth
    if specified.backward:
        return SoftmaxBackwardContract(*layout)
    period = 256 if specified.mask == "CausalLowEightBitRowMask" else None
    return SoftmaxContract(*layout, causal=specified.causal, period=period)
