"""The state of the blocks that run together."""

import operator

import numpy as np

from conformance.emulator.blocks import Blocks
from conformance.emulator.launch import Launch, coordinates
from conformance.emulator.monitor import Monitor
from conformance.emulator.values import GARBAGE, Array, Value, ballot
from encoder.arch.limits import WARP
from encoder.operands import Constant


class Batch(Blocks):
    """Some blocks, with their registers and the checks that watch them."""

    def __init__(self, launch: Launch, first: int, count: int) -> None:
        super().__init__(launch, first, count)
        self.registers: dict[str, Value] = {}
        self.monitor = Monitor(self) if launch.checks else None

    def undefined(self, origin: str, *, of_register: bool = False) -> Value:
        number = self.launch.origins.number(origin, of_register=of_register)
        undefined = np.full(self.size, number, np.int32) if number else None
        return Value(np.full(self.size, GARBAGE, np.uint32), undefined)

    def unset_constant(self, constant: Constant) -> Value:
        kernel, origins = self.launch.kernel, self.launch.origins
        if kernel.origin and constant.bank == 0 and constant.offset < kernel.parameter_base:
            origin = (
                f"{constant}, which only the CUDA driver sets, as for a grid's barrier or for "
                "tiles of more than 32 threads"
            )
            origins.unsupported.add(origin)
            return self.undefined(origin)
        return self.undefined(f"{constant}, which this launch does not set")

    def register(self, name: str) -> Value:
        if name not in self.registers:
            bits, undefined = self.undefined(
                f"{name}, which this thread never wrote", of_register=True
            )
            is_predicate = name.startswith(("P", "UP"))
            self.registers[name] = Value(bits != 0 if is_predicate else bits, undefined)
        return self.registers[name]

    def special(self, name: str) -> Array:
        if name == "SR_LANEID":
            return self.thread_of % WARP
        if name == "SR_LMEMHIOFF":  # The lowest address of the stack.
            return np.array([self.local.first])
        if name.endswith("MASK"):
            compare = getattr(operator, name[3:5].lower())
            return ballot(compare(np.arange(WARP), self.thread_of[:, None] % WARP).reshape(-1))
        register, _, axis = name.partition(".")
        if register == "SR_TID":
            per_thread = coordinates(np.arange(self.launch.block_lanes), self.launch.kernel.block)
            return np.tile(per_thread["XYZ".index(axis)], self.blocks)
        blocks = np.array(self.launch.blocks[self.first : self.first + self.blocks])
        per_block = coordinates(blocks, self.launch.kernel.grid)
        return np.repeat(per_block["XYZ".index(axis)], self.launch.block_lanes)
