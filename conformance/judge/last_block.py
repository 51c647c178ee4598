"""Running the last block of a huge launch, on sparse buffers exactly as large as its contract says.

That block must end on its output's last byte and get the right answer, which rules out an index
that wrapped.
"""

from collections.abc import Sequence

import numpy as np

from conformance.emulator import Execution, sparse_zeros
from conformance.judge.running import run
from encoder.errors import BadInput
from reference_kernels import Kernel
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.model.contract import Array, Buffer
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract
from reference_kernels.update.contract import UpdateContract


def assert_last_block_is_right(kernel: Kernel, other_blocks: Sequence[Sequence[int]] = ()) -> None:
    assert kernel.contract
    buffers = [each for each in kernel.contract.arguments if isinstance(each, Buffer)]
    # Unsigned ids reach destination rows beyond 2^31.
    storage = [sparse_zeros(each.extent, each.dtypes[-1]) for each in buffers]
    output, *inputs = (each.matrix(flat) for each, flat in zip(buffers, storage, strict=True))
    blocks = [*other_blocks, tuple(size - 1 for size in kernel.grid)]

    def launch(*scalars: float) -> Execution:
        execution = run(kernel, *storage, *scalars, blocks=blocks)
        assert isinstance(execution, Execution)
        return execution

    wanted: Array | float
    match kernel.contract:
        case MatmulContract(shape):
            a, b = np.random.default_rng(0).integers(-3, 4, (2, 32, 32))
            inputs[0][-32:, -32:] = a.T if shape.orientation == "AtB" else a
            inputs[1][-32:, -32:] = b.T if shape.orientation == "ABt" else b
            execution, got, wanted = launch(), output[-32:, -32:], a @ b
        case SoftmaxContract(width=width):
            inputs[0][-1, 1::2] = -np.inf
            execution, got, wanted = launch(), output[-1], np.resize([2 / width, 0], width)
        case SoftmaxBackwardContract(width=width):
            inputs[0][-1] = inputs[1][-1] = 1
            execution, got, wanted = launch(), output[-1], 1 - width
        case ScatterContract(geometry):
            inputs[0][-1] = wanted = np.arange(geometry.width) + 1
            inputs[1][0, -1] = geometry.destination_rows - 1
            execution, got = launch(), output[-1]
        case UpdateContract():
            output[0, -1], inputs[0][0, -1], inputs[1][0, -1] = 10, 4, 1
            execution, got, wanted = launch(0.5, 2), output[0, -1:], 10 - 2 * (0.5 * 4 + 1)
        case other:
            raise BadInput(f"no check of the last block is known for {other}")

    assert (got == wanted).all(), f"the last block of {kernel.name} gives a wrong answer"
    for buffer, flat in zip(buffers, storage, strict=True):
        end = execution.reach[buffer.name].end
        assert end == flat.nbytes, (
            f"{buffer.name} has {flat.nbytes} bytes, and was used up to {end}"
        )
