"""The answer to pipeline.cu."""

import numpy as np

from conformance.subjects.mapping import tensor_map
from conformance.suite.corpus.checking import blank, expect, only_on

_SHARED_BYTES = 4 * (128 + 256) * 128 + 8 * 2 * 16 * 128 + 64


def multiply(launch, c, a, b, blocks, cluster=1):
    """C = A B', by so many blocks, in clusters of 1 or 2."""
    boxes = (c, (16, 32)), (a, (128, 64)), (b, (128, 64))
    maps = (tensor_map(array, box, swizzle=128) for array, box in boxes)
    return launch(
        *maps,
        *c.shape,
        a.shape[1],
        grid=blocks,
        block=384,
        shared_bytes=_SHARED_BYTES,
        cluster=cluster,
    )


@only_on(90)
def specialised_product(launch, rng):
    """Two tiles for each block, with ragged edges, and more turns than stages."""
    a, b = (rng.integers(-2, 3, (rows, 328)).astype(np.float16) for rows in (136, 260))
    for cluster in (1, 2):
        c = blank((len(a), len(b)), np.float32)
        multiply(launch, c, a, b, blocks=2, cluster=cluster)
        expect(c, a.astype(float) @ b.T.astype(float) + 0.0, f"C from clusters of {cluster}")
