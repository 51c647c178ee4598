"""The specification's scatter, instruction for instruction, with its manifest and builder."""

from collections.abc import Iterator
from dataclasses import dataclass

from encoder import constructors as op
from encoder.instruction import Instruction
from encoder.operands import Constant, R
from reference_kernels.model.audit import audit
from reference_kernels.model.kernel import Kernel, kernel_from
from reference_kernels.model.refusal import one_of, require_tuned
from reference_kernels.model.telemetry import Manifest
from reference_kernels.scatter import tuned as tuned_scatter
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.scatter.geometry import NAMED, SPECIFIED_DESTINATION_ROWS, Geometry, code

ABI = {"destination": 0x160, "source": 0x168, "ids": 0x170}
# 008 and 009 are for a hasher that can fail; ours cannot.
CODES = {"instructions": code(5), "encoding": code(7), "bytes": code(6)}


def generate(width: int) -> Iterator[Instruction]:
    destination, source, ids = (Constant(0, offset) for offset in ABI.values())
    row, column, source_index, destination_index, word_bytes = R(0), R(1), R(2), R(3), R(5)
    pointer, value, class_id, source_pointer = R(6), R(10), R(11), R(14)

    yield op.s2r(row, "SR_CTAID.X").sets(0)
    yield op.s2r(column, "SR_TID.X").sets(0)
    yield op.mov(word_bytes, 4)
    yield op.imad_wide(pointer, row, word_bytes, ids).waits(0)
    yield op.ldg(class_id, pointer).sets(3)
    yield op.imad(source_index, row, width, column)
    yield op.imad_wide(source_pointer, source_index, word_bytes, source)
    yield op.ldg(value, source_pointer).sets(4)
    yield op.imad(destination_index, class_id, width, column).waits(3)
    yield op.imad_wide(pointer, destination_index, word_bytes, destination)
    yield op.red_add(pointer, value).waits(4)
    yield op.exit_thread()


@dataclass(frozen=True, kw_only=True)
class ScatterManifest(Manifest):
    """The scatter's declared figures.

    `name` and `obligation` are None unless the geometry is one that the specification names.
    """

    geometry: Geometry
    name: str | None
    obligation: str | None
    reduction: str = "IndexedRowScatterAtomicAddF32FTZRNStrongGPU"
    atomics: int = 1

    @property
    def extents(self) -> tuple[int, int, int, int, int]:
        """Source rows and width, ids, destination rows and width."""
        rows, width = self.geometry.rows, self.geometry.width
        return rows, width, rows, self.geometry.destination_rows, width

    def declared(self) -> dict[str, int]:
        return super().declared() | {"atomics": self.atomics}


def build_scatter(
    rows: int,
    width: int,
    destination_rows: int = SPECIFIED_DESTINATION_ROWS,
    *,
    tuned: bool = False,
    ordered: bool = False,
) -> Kernel:
    """Adds each FP32 source row to the row its id names. Arguments: (destination, source, ids).

    The `tuned` kernel can be `ordered`, and then adds in source order, reproducibly.
    """
    require_tuned(tuned, ordered=ordered or None)
    geometry = Geometry(rows, width, destination_rows)
    name = next((name for name, (named, _) in NAMED.items() if named == geometry), None)
    label = name or f"{rows}x{width}_into_{destination_rows}"
    if tuned:
        return tuned_scatter.build(geometry, label, ordered=ordered)
    manifest = ScatterManifest(
        geometry=geometry,
        name=name,
        obligation=NAMED[name][1] if name else None,
        instructions=12,
        bytes=192,
        registers=24,
        shared_bytes=0,
        grid=(geometry.rows, 1, 1),
        block=geometry.width,
        abi=ABI,
    )
    image, telemetry = audit(list(generate(geometry.width)), manifest, CODES)
    return kernel_from(f"scatter_{label}", image, telemetry, ScatterContract(geometry))


def build_named(name: str, **options: bool) -> Kernel:
    geometry, _ = NAMED[one_of("name", name, NAMED)]
    return build_scatter(geometry.rows, geometry.width, geometry.destination_rows, **options)
