"""Sharing a round's examples among the workers. Each draws its own from a seed of its own."""

from typing import NamedTuple

_LEAST_EXAMPLES = 5
"""Every shard starts with the same simplest example, so a smaller one would mostly repeat that."""


class Shard(NamedTuple):
    """A worker runs `examples` of each property whose number leaves `group` modulo `groups`."""

    group: int
    groups: int
    examples: int


def shard_of(worker: int, workers: int, examples: int) -> Shard:
    """All workers share each property, unless its examples are too few to go round."""
    groups = -(-workers // max(examples // _LEAST_EXAMPLES, 1))
    place, group = divmod(worker, groups)
    sharing = len(range(group, workers, groups))
    return Shard(group, groups, len(range(place, examples, sharing)))
