"""The order in which the blocks of clusters start: each cluster's together, by rank."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.emulator.values import Array, coordinates


def _serials(point: Sequence[Any], sizes: Sequence[int]) -> Any:
    return (point[2] * sizes[1] + point[1]) * sizes[0] + point[0]


class BlockOrder:
    """The places in the grid of the blocks that run. A chosen block brings all of its cluster."""

    def __init__(
        self, grid: Sequence[int], cluster: Sequence[int], chosen: Sequence[int] | None
    ) -> None:
        self._grid, self._cluster = grid, cluster
        self._counts = [size // each for size, each in zip(grid, cluster, strict=True)]
        self.cluster_size = math.prod(cluster)
        self._clusters: Sequence[int] = range(math.prod(self._counts))
        if chosen is not None:
            self._clusters = sorted({*map(self._cluster_of, chosen)})
        self.count = len(self._clusters) * self.cluster_size

    def _cluster_of(self, serial: int) -> int:
        point = zip(coordinates(serial, self._grid), self._cluster, strict=True)
        return int(_serials([at // size for at, size in point], self._counts))

    def __contains__(self, serial: int) -> bool:
        return self._cluster_of(serial) in self._clusters

    def clusters(self, first: int, count: int) -> Array:
        """A row of blocks for each."""
        numbers = np.array(self._clusters[first : first + count], np.int64)[:, np.newaxis]
        if self.cluster_size == 1:
            return numbers
        ranks = coordinates(np.arange(self.cluster_size), self._cluster)
        axes = zip(coordinates(numbers, self._counts), self._cluster, ranks, strict=True)
        return _serials([at * size + rank for at, size, rank in axes], self._grid)
