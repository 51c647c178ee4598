"""A binary together with its launch and its contract."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from encoder import Binary, Parameter
from encoder.arch import ARCHS, get_arch
from encoder.arch.limits import MAX_LOCAL_BYTES
from encoder.cubin import original_cubin, write_cubin
from encoder.cubin.clusters import declared_cluster
from encoder.errors import BadInput
from encoder.lowering import lower
from reference_kernels.model.arguments import bind, bind_unchecked, by_value, named
from reference_kernels.model.audit import recount
from reference_kernels.model.contract import Buffer, Contract, Scalar
from reference_kernels.model.refusal import whole_number
from reference_kernels.model.structs import LaunchArgument
from reference_kernels.model.telemetry import Manifest, Telemetry

MAX_BLOCK_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
_MOST_BYTES = {
    "shared_bytes": max(arch.limits.block_shared_bytes for arch in ARCHS.values()),
    "local_bytes": MAX_LOCAL_BYTES,
}


def _dimensions(name: str, sizes: int | Sequence[int], limits: Sequence[int]) -> tuple[int, ...]:
    given = [
        whole_number(name, size) for size in (sizes if isinstance(sizes, Sequence) else [sizes])
    ]
    if not 1 <= len(given) <= 3:
        raise BadInput(f"{name} has one to three dimensions, and got {len(given)}")
    for axis, size, limit in zip("xyz", given, limits, strict=False):
        if not 1 <= size <= limit:
            raise BadInput(f"{name} {axis} = {size} is outside 1..{limit}")
    return (*given, 1, 1)[:3]


@dataclass(frozen=True, kw_only=True, repr=False)
class Kernel(Binary):
    """Something that can be launched. Without a contract it can run, but cannot be judged.

    `dataclasses.replace(kernel, image=...)` holds other bytes to the same launch and contract,
    and counts them anew.

    The parameters take the contract's arguments in order, unless `args` says what each one gets:
    an argument by its name, or a fixed number such as a size. `cluster` is the blocks of each
    cluster, and by default what its cubin declares.
    """

    grid: tuple[int, ...]
    block: tuple[int, ...]
    dynamic_shared_bytes: int = 0
    contract: Contract | None = None
    args: tuple[str | float | np.generic, ...] | None = None
    telemetry: Telemetry | None = None
    cluster: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "grid", _dimensions("grid", self.grid, MAX_GRID))
        object.__setattr__(self, "block", _dimensions("block", self.block, MAX_BLOCK))
        if math.prod(self.block) > MAX_BLOCK_THREADS:
            raise BadInput(f"block {self.block} has more than {MAX_BLOCK_THREADS} threads")
        object.__setattr__(self, "cluster", self._checked_cluster())
        for name, limit in _MOST_BYTES.items():
            if getattr(self, name) > limit:
                raise BadInput(f"{name} = {getattr(self, name)}, and no GPU has over {limit}")
        room = get_arch(self.arch).limits.block_shared_bytes - self.shared_bytes
        if self.dynamic_shared_bytes and not 0 < self.dynamic_shared_bytes <= room:
            raise BadInput(
                f"dynamic shared memory of {self.dynamic_shared_bytes} bytes is outside 0..{room}, "
                f"which is what {self.arch} leaves beside {self.shared_bytes} static ones"
            )
        if self.args is not None:
            object.__setattr__(self, "args", self._typed(self.args))
        if self.contract:
            self._check_against(self.contract)
        if self.telemetry and self.telemetry.sha256 != self.sha256:
            object.__setattr__(self, "telemetry", recount(self.telemetry.manifest, self))

    def _checked_cluster(self) -> tuple[int, ...] | None:
        declared, is_required = declared_cluster(self)
        if self.cluster is None and not declared:
            if is_required:
                raise BadInput(f"{self.name} is compiled to run in clusters; give their size")
            return None
        if not (most := get_arch(self.arch).limits.cluster_blocks):
            raise BadInput(f"clusters need sm_90 or later, and {self.name} is for {self.arch}")
        given = declared if self.cluster is None else self.cluster
        cluster = _dimensions("cluster", given, (most,) * 3)
        if declared and cluster != (*declared, 1, 1)[:3]:
            raise BadInput(f"{self.name} is compiled for clusters of {declared}, and got {cluster}")
        if math.prod(cluster) > most:
            raise BadInput(f"cluster {cluster} has more than the {most} blocks of {self.arch}")
        if any(map(operator.mod, self.grid, cluster)):
            raise BadInput(f"grid {self.grid} is no whole number of clusters of {cluster}")
        return cluster

    def _typed(self, args: Sequence[object]) -> tuple[str | np.generic, ...]:
        if len(args) != len(self.parameters):
            raise BadInput(
                f"{self.name} has {len(self.parameters)} parameters and {len(args)} args"
            )
        return tuple(
            arg if isinstance(arg, str) else by_value(parameter.name, parameter.size, arg)
            for parameter, arg in zip(self.parameters, args, strict=True)
        )

    def _check_against(self, contract: Contract) -> None:
        fed = self._fed()
        if [isinstance(each, Buffer) for each in fed] != [p.pointer for p in self.parameters]:
            names = ", ".join(each.name for each in contract.arguments)
            raise BadInput(f"the parameters do not match the contract's arguments ({names})")
        for parameter, each in zip(self.parameters, fed, strict=True):
            if isinstance(each, Scalar) and each.size != parameter.size:
                raise BadInput(
                    f"{each.name} is {each.dtype}, and its parameter has {parameter.size} bytes"
                )
        for each in contract.arguments:
            if isinstance(each, Buffer) and fed.count(each) > 1:
                raise BadInput(f"args has {each.name} more than once")
            if each not in fed and (isinstance(each, Buffer) or each.default is None):
                raise BadInput(f"args lacks {each.name}, which the contract needs")

    def _fed(self) -> list[Buffer | Scalar | None]:
        """The contract's argument that each parameter gets, if any."""
        if not self.contract:
            return [None] * len(self.parameters)
        if self.args is None:
            return list(self.contract.arguments)
        return [named(self.contract, arg) if isinstance(arg, str) else None for arg in self.args]

    @property
    def has_shared(self) -> bool:
        return self.shared_bytes + self.dynamic_shared_bytes > 0

    @property
    def manifest(self) -> Manifest | None:
        return self.telemetry.manifest if self.telemetry else None

    @property
    def read_only(self) -> frozenset[str]:
        """The pointer parameters that the contract forbids it to write through."""
        return self._used_as("read")

    @property
    def overwritten(self) -> frozenset[str]:
        """The pointer parameters whose old contents may play no part in the result."""
        return self._used_as("overwritten")

    def _used_as(self, use: str) -> frozenset[str]:
        pairs = zip(self.parameters, self._fed(), strict=True)
        return frozenset(
            p.name for p, each in pairs if isinstance(each, Buffer) and each.use == use
        )

    def cubin(self, arch: str = "sm_86") -> bytes:
        """A file for the CUDA driver to load: the one it came from, or the kernel lowered."""
        return original_cubin(self, get_arch(arch).sm) or write_cubin(lower(self, arch))

    def bind(self, *arguments: object) -> Sequence[LaunchArgument]:
        """Check the arguments, and return what each parameter gets. Nothing is written."""
        if not self.contract:
            return bind_unchecked(self.parameters, arguments)
        bound = bind(self.contract, arguments)
        if self.args is None:
            return bound
        given = {
            each.name: value for each, value in zip(self.contract.arguments, bound, strict=True)
        }
        for each in self.contract.arguments:
            unused = isinstance(each, Scalar) and each not in self._fed()
            if unused and given[each.name] != getattr(each, "default", None):
                raise BadInput(f"{self.name} does not take {each.name}, so leave it out")
        return [given[arg] if isinstance(arg, str) else arg for arg in self._typed(self.args)]


def kernel_from(name: str, image: bytes, telemetry: Telemetry, contract: Contract) -> Kernel:
    """The kernel that an audited manifest describes."""
    manifest = telemetry.manifest
    base = manifest.abi[contract.arguments[0].name]
    parameters = tuple(
        Parameter(each.name, manifest.abi[each.name] - base)
        if isinstance(each, Buffer)
        else Parameter(each.name, manifest.abi[each.name] - base, each.size, pointer=False)
        for each in contract.arguments
    )
    return Kernel(
        name=name,
        image=image,
        parameters=parameters,
        parameter_base=base,
        registers=manifest.registers,
        shared_bytes=manifest.shared_bytes,
        grid=manifest.grid,
        block=(manifest.block,),
        contract=contract,
        telemetry=telemetry,
    )
