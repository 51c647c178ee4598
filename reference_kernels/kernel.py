"""A binary together with its launch and its contract."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from encoder import Binary, Parameter
from encoder.cubin import write_cubin
from encoder.lowering import lower
from reference_kernels.arguments import bind, bind_unchecked
from reference_kernels.contract import Argument, Buffer, Contract
from reference_kernels.manifest import Manifest, Telemetry
from reference_kernels.refusal import whole_number

MAX_BLOCK_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)


def _dimensions(name: str, sizes: int | Sequence[int], limits: Sequence[int]) -> tuple[int, ...]:
    given = [
        whole_number(name, size) for size in (sizes if isinstance(sizes, Sequence) else [sizes])
    ]
    if not 1 <= len(given) <= 3:
        raise ValueError(f"{name} has one to three dimensions, and got {len(given)}")
    for axis, size, limit in zip("xyz", given, limits, strict=False):
        if not 1 <= size <= limit:
            raise ValueError(f"{name} {axis} = {size} is outside 1..{limit}")
    return (*given, 1, 1)[:3]


@dataclass(frozen=True, kw_only=True, repr=False)
class Kernel(Binary):
    """Something that can be launched. Without a contract it can run, but cannot be judged.

    `dataclasses.replace(kernel, image=...)` holds other bytes to the same launch and contract.
    """

    grid: tuple[int, ...]
    block: tuple[int, ...]
    dynamic_shared_bytes: int = 0
    contract: Contract | None = None
    telemetry: Telemetry | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "grid", _dimensions("grid", self.grid, MAX_GRID))
        object.__setattr__(self, "block", _dimensions("block", self.block, MAX_BLOCK))
        if math.prod(self.block) > MAX_BLOCK_THREADS:
            raise ValueError(f"block {self.block} has more than {MAX_BLOCK_THREADS} threads")
        if self.contract:
            kinds = [isinstance(each, Buffer) for each in self.contract.arguments]
            if kinds != [parameter.pointer for parameter in self.parameters]:
                names = ", ".join(each.name for each in self.contract.arguments)
                raise ValueError(f"the parameters do not match the contract's arguments ({names})")

    @property
    def manifest(self) -> Manifest | None:
        return self.telemetry.manifest if self.telemetry else None

    @property
    def read_only(self) -> frozenset[str]:
        """The pointer parameters that the contract forbids it to write through."""
        pairs = zip(self.parameters, self.contract.arguments if self.contract else (), strict=False)
        return frozenset(
            p.name for p, each in pairs if isinstance(each, Buffer) and not each.written
        )

    def cubin(self, arch: str = "sm_86") -> bytes:
        """The kernel lowered for `arch`, as a file for the CUDA driver to load."""
        return write_cubin(lower(self, arch))

    def bind(self, *arguments: object) -> list[Argument]:
        """Check the arguments, and return them as the kernel sees them. Nothing is written."""
        if self.contract:
            return bind(self.contract, arguments)
        return bind_unchecked(self.parameters, arguments)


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
