"""Running the last block of a huge launch, on sparse buffers exactly as large as its contract says.

That block must end on its output's last byte and get the right answer, which rules out an index
that wrapped.
"""

from collections.abc import Sequence

from conformance.emulator import Execution, sparse_zeros
from conformance.judge.running import run
from reference_kernels import Kernel
from reference_kernels.families import data_for
from reference_kernels.model.contract import Buffer


def assert_last_block_is_right(kernel: Kernel, other_blocks: Sequence[Sequence[int]] = ()) -> None:
    assert kernel.contract
    buffers = [each for each in kernel.contract.arguments if isinstance(each, Buffer)]
    # Unsigned ids reach destination rows beyond 2^31.
    storage = [sparse_zeros(each.extent, each.dtypes[-1]) for each in buffers]
    output, *inputs = (each.matrix(flat) for each, flat in zip(buffers, storage, strict=True))
    blocks = [*other_blocks, tuple(size - 1 for size in kernel.grid)]

    last = data_for(kernel.contract).last_block(output, *inputs)
    execution = run(kernel, *storage, *last.scalars, blocks=blocks)
    assert isinstance(execution, Execution)
    right = (last.result == last.wanted).all()
    assert right, f"the last block of {kernel.name} gives a wrong answer"
    for buffer, flat in zip(buffers, storage, strict=True):
        end = execution.reach[buffer.name].end
        assert end == flat.nbytes, (
            f"{buffer.name} has {flat.nbytes} bytes, and was used up to {end}"
        )
