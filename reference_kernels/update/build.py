"""A whole kernel around the two FP64 fragments: a momentum step, one thread to an element."""

from collections.abc import Iterator
from dataclasses import dataclass

from encoder import constructors as op
from encoder.instruction import Instruction
from encoder.operands import Constant, P, R
from reference_kernels.model.audit import audit
from reference_kernels.model.kernel import Kernel, kernel_from
from reference_kernels.model.refusal import within
from reference_kernels.model.telemetry import Manifest
from reference_kernels.update import fragments
from reference_kernels.update import tuned as tuned_update
from reference_kernels.update.contract import UpdateContract

THREADS = 256
ABI = {"parameters": 0x160, "momentum": 0x168, "gradient": 0x170, "decay": 0x178, "rate": 0x180}


def generate(elements: int) -> Iterator[Instruction]:
    index, block, element_bytes, beyond_end = R(0), R(1), R(1), P(0)
    momentum, decay, previous, gradient = R(2), R(4), R(6), R(8)
    scratch, rate, parameter = R(10), R(12), R(14)
    pointers = {"parameters": R(16), "momentum": R(18), "gradient": R(20)}
    ids, loaded = 0, 2  # scoreboards

    yield op.s2r(index, "SR_TID.X").sets(ids)
    yield op.s2r(block, "SR_CTAID.X").sets(ids)
    yield op.imad(index, block, THREADS, index).waits(ids)
    yield op.greater_than(beyond_end, index, elements - 1, unsigned=True)
    yield op.exit_thread().when(beyond_end)

    yield op.mov(element_bytes, 8)
    for (name, pointer), value in zip(
        pointers.items(), (parameter, previous, gradient), strict=True
    ):
        yield op.imad_wide(pointer, index, element_bytes, Constant(0, ABI[name]))
        yield op.ldg64(value, pointer).sets(loaded)
    yield op.mov_constant(decay, Constant(0, ABI["decay"]))
    yield op.mov_constant(decay + 1, Constant(0, ABI["decay"] + 4))
    yield op.mov_constant(rate, Constant(0, ABI["rate"]))
    yield op.mov_constant(rate + 1, Constant(0, ABI["rate"] + 4)).waits(loaded)

    yield from fragments.accumulate(momentum, decay, previous, gradient)
    yield from fragments.subtract(parameter, rate, parameter, momentum, scratch)
    yield op.stg64(pointers["parameters"], parameter).waits(*fragments.PENDING)
    yield op.stg64(pointers["momentum"], momentum)
    yield op.exit_thread()


@dataclass(frozen=True, kw_only=True)
class UpdateManifest(Manifest):
    elements: int

    def declared(self) -> dict[str, int]:
        return super().declared() | {"global_loads": 3, "global_stores": 2}


def build_gradient_update(elements: int, *, tuned: bool = False) -> Kernel:
    """momentum = decay * momentum + gradient, then parameters -= rate * momentum, all in FP64.

    Its arguments are (parameters, momentum, gradient, decay, rate).
    """
    elements = within("InvalidGeometry", "elements", elements, 1, 2**32, "the index has 32 bits")
    if tuned:
        return tuned_update.build(elements)
    manifest = UpdateManifest(
        elements=elements,
        instructions=23,
        bytes=16 * 23,
        registers=24,
        shared_bytes=0,
        grid=(-(-elements // THREADS), 1, 1),
        block=THREADS,
        abi=ABI,
    )
    image, telemetry = audit(list(generate(elements)), manifest, {"encoding": "EncodingFailed"})
    return kernel_from(f"update_{elements}", image, telemetry, UpdateContract(elements))
