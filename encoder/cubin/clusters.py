"""What a kernel's cubin declares about clusters."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from encoder.binary import Binary
from encoder.cubin import elf
from encoder.cubin.attributes import Attribute, empty, listed, parse_records


class DeclaredCluster(NamedTuple):
    """`size` is empty if the launch chooses it. One that `is_required` cannot run without."""

    size: tuple[int, ...] = ()
    is_required: bool = False


def declared_cluster(binary: Binary) -> DeclaredCluster:
    if binary.origin is None or not binary.code_arch.clusters:
        return DeclaredCluster()
    return _declared_in(binary.origin, binary.name)


@lru_cache(maxsize=32)
def _declared_in(data: bytes, name: str) -> DeclaredCluster:
    if not (section := elf.parse(data).find(f".nv.info.{name}")):
        return DeclaredCluster()
    records = parse_records(section)
    size = (*records.numbers(Attribute.CLUSTER_SIZE),)
    return DeclaredCluster(size, records.has(Attribute.EXPLICIT_CLUSTER))


def cluster_records(binary: Binary) -> Iterator[bytes]:
    """The attributes that declare it again, in ptxas's order."""
    size, is_required = declared_cluster(binary)
    if is_required:
        yield empty(Attribute.EXPLICIT_CLUSTER)
    if size:
        yield listed(Attribute.CLUSTER_SIZE, *size)
