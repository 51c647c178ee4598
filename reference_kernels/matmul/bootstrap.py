"""The specification's older producer, kept as a negative example.

It repeats one stage eight times with no address setup, no global store and no EXIT, so it is not
a kernel, although the specification reports that it builds.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from encoder import constructors as op
from encoder.instruction import Instruction
from reference_kernels.matmul import program as p
from reference_kernels.matmul.build import CODES, VARIANTS
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.shape import Shape
from reference_kernels.model.audit import audit
from reference_kernels.model.kernel import Kernel, kernel_from
from reference_kernels.model.refusal import one_of
from reference_kernels.model.telemetry import Erratum, Manifest

_DECLARED = 237
_PRODUCED = {"AB": 136, "ABt": 136, "AtB": 184}


@dataclass(frozen=True, kw_only=True)
class BootstrapManifest(Manifest):
    variant: str
    shape: Shape


def _stage(orientation: str) -> Iterator[Instruction]:
    if orientation == "AtB":
        yield from p.transpose_halves(p.left_data, p.left_data + 1)
    yield op.ldg128(p.left_data, p.left_pointer).sets(0)
    yield op.ldg128(p.right_data, p.right_pointer).sets(1)
    yield from p.store_chunk(p.left_slot, p.left_data, 0, 0)
    yield from p.store_chunk(p.right_slot, p.right_data, p.RIGHT_TILE, 1)
    yield op.barrier()
    total = p.accumulators[0]
    for offset in (0, 32):
        yield op.ldsm(p.left_data, p.left_rows, offset, 4).sets(0)
        yield op.ldsm(p.right_data, p.right_rows, offset, 2).sets(1)
        yield op.hmma(total, p.left_data, p.right_data, total).waits(0, 1).stalls(7)


def build_bootstrap(variant: str) -> Kernel:
    shape = Shape(256, 256, 256, VARIANTS[one_of("variant", variant, VARIANTS)])
    manifest = BootstrapManifest(
        variant=variant,
        shape=shape,
        instructions=_DECLARED,
        bytes=16 * _DECLARED,
        registers=40,
        shared_bytes=8192,
        grid=shape.grid,
        block=128,
        abi={"output": 0x160, "left": 0x168, "right": 0x170},
    )
    produced = _PRODUCED[shape.orientation]
    errata = (
        Erratum("instructions", _DECLARED, produced),
        Erratum("bytes", 16 * _DECLARED, 16 * produced),
    )
    code = list(_stage(shape.orientation)) * shape.stage_count
    image, telemetry = audit(code, manifest, CODES, errata=errata)
    return kernel_from(f"bootstrap_{shape.orientation}", image, telemetry, MatmulContract(shape))
