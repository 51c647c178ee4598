"""What every attempt at one launch shares."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from conformance.emulator.core.clusters import BlockOrder
from conformance.emulator.core.program import Program
from conformance.emulator.memory.layout import LaunchMemory
from conformance.emulator.semantics.registry import Meaning
from conformance.emulator.trace import Trace
from encoder.arch import TensorCore
from encoder.arch.limits import WARP
from reference_kernels import Kernel


@dataclass(frozen=True, kw_only=True)
class Launch:
    """`traced` is a block and a thread."""

    kernel: Kernel
    program: Program
    semantics: Mapping[str, Meaning]
    blocks: BlockOrder
    memory: LaunchMemory
    tensor_core: TensorCore
    checks: bool
    allow: frozenset[str]
    strict: bool
    finds_all: bool
    step_budget: int | None
    schedule: int | None
    trace: Trace | None
    traced: tuple[int, int]
    progress: Callable[[int, int], None] | None

    @property
    def block_count(self) -> int:
        return self.blocks.count

    @property
    def shared_bytes(self) -> int:
        return self.memory.shared_bytes

    @property
    def stack_bytes(self) -> int:
        return self.kernel.local_bytes + 15 & -16

    @property
    def threads(self) -> int:
        return math.prod(self.kernel.block)

    @property
    def warps(self) -> int:
        return -(-self.threads // WARP)
