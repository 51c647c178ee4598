"""The matrix product's variants, manifest and builder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from reference_kernels.matmul import program
from reference_kernels.matmul import tuned as tuned_matmul
from reference_kernels.matmul.admission import admit
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.shape import GROUPED_INSTRUCTIONS, Shape
from reference_kernels.matmul.tiling import Tiling, default_tiling
from reference_kernels.model.audit import audit
from reference_kernels.model.kernel import Kernel, kernel_from
from reference_kernels.model.refusal import Refused, one_of, require_tuned
from reference_kernels.model.telemetry import Manifest, Telemetry

VARIANTS = {
    "DenseForward": "ABt",
    "RoutedForward": "ABt",
    "AttentionQKForward": "ABt",
    "AttentionValueReverseLeft": "ABt",
    "DenseReverseInput": "AB",
    "RoutedReverseInput": "AB",
    "AttentionProbabilityValueForward": "AB",
    "AttentionQKReverseLeft": "AB",
    "DenseReverseWeight": "AtB",
    "RoutedReverseWeight": "AtB",
    "AttentionQKReverseRight": "AtB",
    "AttentionValueReverseRight": "AtB",
}
"""Each variant's usual orientation. A variant is only a label, and never changes the code."""

ROUTED_GROUPS = 16
ENTRY_POINTS = {
    "DenseForward": "DenseForward",
    "DenseInputGradient": "DenseReverseInput",
    "DenseWeightGradient": "DenseReverseWeight",
    "RoutedForward": "RoutedForward",
    "RoutedInputGradient": "RoutedReverseInput",
    "RoutedWeightGradient": "RoutedReverseWeight",
}
"""The six training obligations, with their variants."""

CODES = {
    "instructions": "HMMAProductionInstructionCountMismatch",
    "encoding": "HMMAProductionEncodingFailed",
    "bytes": "HMMAProductionEncodedByteCountMismatch",
}


@dataclass(frozen=True, kw_only=True)
class MatmulManifest(Manifest):
    """The product's declared figures. `shape` holds the orientation, grouping and geometry."""

    variant: str
    shape: Shape

    @property
    def extents(self) -> tuple[int, int, int, int]:
        return self.shape.m, self.shape.n, self.shape.k, self.shape.group_count

    def declared(self) -> dict[str, int]:
        stages = self.shape.stage_count
        return super().declared() | {
            "stages": stages,
            "last_stage_byte_offset": program.ROW_BYTES * max(stages - 1, 0),
            "global_loads": (5 if self.shape.orientation == "AtB" else 2) * stages,
            "global_stores": 4,
            "shared_stores": 8 * stages,
            "shared_matrix_loads": 6 * stages,
            "hmmas": 4 * stages,
            "barriers": stages,
            "grouped_address_instructions": 0
            if self.shape.groups is None
            else GROUPED_INSTRUCTIONS,
        }


def manifest_for(shape: Shape, variant: str | None = None) -> MatmulManifest:
    """What the specification declares for a shape, admitted or not."""
    if variant is None:
        kind = "Dense" if shape.groups is None else "Routed"
        usual = (name for name, its in VARIANTS.items() if its == shape.orientation)
        variant = next(name for name in usual if name.startswith(kind))
    return MatmulManifest(
        variant=one_of("variant", variant, VARIANTS),
        shape=shape,
        instructions=shape.instructions,
        bytes=16 * shape.instructions,
        registers=40,
        shared_bytes=2 * program.BUFFER_BYTES,
        grid=shape.grid,
        block=128,
        abi=program.ABI,
    )


def build_matmul(
    m: int,
    n: int,
    k: int,
    *,
    orientation: str = "ABt",
    groups: int | None = None,
    strides: Sequence[int] | None = None,
    stages: int | None = None,
    variant: str | None = None,
    tuned: bool = False,
    dtype: str = "float16",
    tiling: Tiling | None = None,
) -> Kernel:
    """The product of FP16 matrices in FP32. Its arguments are (output, left, right).

    `orientation` says how the inputs are stored: AB, ABt (right is n by k) or AtB (left is k by
    m). `strides` counts elements between stored rows, as (left, right, output).

    The `tuned` kernel also takes the dtype bfloat16, whose arrays hold its bits as uint16, and a
    `tiling` in place of the one that it would choose.
    """
    shape = Shape(m, n, k, orientation, groups, strides, stages)
    return build(shape, variant, tuned=tuned, dtype=dtype, tiling=tiling)


def build(
    shape: Shape,
    variant: str | None = None,
    *,
    tuned: bool = False,
    dtype: str = "float16",
    tiling: Tiling | None = None,
) -> Kernel:
    one_of("dtype", dtype, ("float16", "bfloat16"))
    require_tuned(tuned, dtype=None if dtype == "float16" else dtype, tiling=tiling)
    if not (admission := admit(shape)):
        raise admission.refusal(Telemetry(manifest_for(shape, variant)))
    if not isinstance(tiling, Tiling | None):
        reason = f"tiling must be a reference_kernels.tuned.tiling.Tiling, and is {tiling!r}"
        raise Refused("InvalidTiling", "tiling", reason, value=tiling)
    if tuned:
        return tuned_matmul.build(shape, tiling or default_tiling(shape), dtype)
    return build_unchecked(shape, variant)


def build_unchecked(shape: Shape, variant: str | None = None) -> Kernel:
    """Skips admission, to show what goes wrong without it. The encoder may still refuse."""
    manifest, code = manifest_for(shape, variant), program.generate(shape)
    # Read off the program: a stage has one barrier, and grouping is what a dense prefix and
    # suffix lack.
    stages = sum(instruction.traits.barrier for instruction in code)
    frame = replace(shape, stages=0)
    counted = {
        "stages": stages,
        "last_stage_byte_offset": program.ROW_BYTES * max(stages - 1, 0),
        "grouped_address_instructions": len(program.generate(frame))
        - len(program.generate(replace(frame, groups=None))),
    }
    image, telemetry = audit(code, manifest, CODES, counted=counted)
    return kernel_from(shape.name, image, telemetry, MatmulContract(shape))


def launch_for(**sizes: Any) -> Kernel:
    """The specification's launch and contract for a shape, admitted or not, with no code."""
    shape = Shape(**sizes)
    return kernel_from(shape.name, b"", Telemetry(manifest_for(shape)), MatmulContract(shape))


def build_entry_point(name: str, m: int, n: int, k: int) -> Kernel:
    variant = ENTRY_POINTS[one_of("name", name, ENTRY_POINTS)]
    groups = ROUTED_GROUPS if name.startswith("Routed") else None
    return build(Shape(m, n, k, VARIANTS[variant], groups), variant)
