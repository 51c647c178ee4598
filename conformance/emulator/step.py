"""One instruction, about to run on some of a batch's threads: its operands, by slot name."""

from typing import Any

import numpy as np

from conformance.emulator.arithmetic import SIGN, result_bits, saturate
from conformance.emulator.batch import Batch
from conformance.emulator.rounding import FloatFormat, half_values
from conformance.emulator.values import (
    Array,
    Mask,
    UndefinedMask,
    Value,
    ballot,
    either,
    joined,
    only_where,
    select,
    to_lanes,
)
from conformance.fault import KernelFault
from encoder.arch.limits import WARP
from encoder.instruction import Instruction
from encoder.operands import PT, UP, UR, ZERO, Constant, FloatBits, P, R, Register
from reference_kernels.model.subnormals import flush

_ZERO = Value(np.zeros(1, np.uint32))
_TRUE = Value(np.ones(1, np.bool_))


class Step:
    """Most instructions use `read` and `write`, and then a result is undefined wherever a source
    was. One that can discard a source uses `peek` and `write_value`, and says so itself.

    A value that is the same in every thread may be an array of one element.
    """

    __slots__ = (
        "at",
        "batch",
        "instruction",
        "mask",
        "modifiers",
        "operands",
        "undefined_guard",
        "undefined_mask",
    )

    def __init__(
        self, batch: Batch, at: int, instruction: Instruction, active: Mask | None
    ) -> None:
        self.batch = batch
        self.at = at
        self.instruction = instruction
        self.modifiers = instruction.modifiers
        self.operands: dict[str, Any] = {
            slot.name: operand for slot, operand in instruction.filled()
        }
        self.mask = active
        """The threads that run it, or None for all."""
        self.undefined_mask: UndefinedMask = None
        self.undefined_guard: UndefinedMask = None
        if instruction.guard != PT:
            passes, undefined = self._predicate(instruction.guard)
            self.undefined_guard = undefined if active is None else only_where(active, undefined)
            # A thread whose guard is undefined may or may not write, so its result is undefined.
            passes = self.spread(passes) if undefined is None else passes | (undefined != 0)
            self.mask = passes if active is None else passes & active

    @property
    def lanes(self) -> Array:
        return self.batch.lanes if self.mask is None else np.flatnonzero(self.mask)

    @property
    def running(self) -> Mask:
        return self.batch.exists if self.mask is None else self.mask

    def has(self, suffix: str) -> bool:
        return suffix in self.modifiers

    def modifier(self, name: str, default: str | None = None) -> str:
        """What the instruction chooses for the modifier of that name."""
        return self.instruction.modifier(name, default)

    def spread(self, array: Array) -> Array:
        return array if len(array) == self.batch.size else np.full(self.batch.size, array[0])

    def pick(self, array: Array) -> Array:
        """The elements of the threads that run."""
        return self.spread(array) if self.mask is None else self.spread(array)[self.mask]

    def placed(self, lanes: Array, values: Array) -> Array:
        """The values of some lanes, back in their places among all."""
        if len(lanes) == self.batch.size:
            return values
        placed = np.zeros(self.batch.size, values.dtype)
        placed[lanes] = values
        return placed

    def fault(self, kind: str, reason: str, lane: int, **details: Any) -> KernelFault:
        return self.batch.fault(kind, reason, self.at, lane, **details)

    def require_defined(
        self, undefined: UndefinedMask, what: str, buffer: str | None = None
    ) -> None:
        undefined = undefined if self.mask is None else only_where(self.mask, undefined)
        if undefined is not None:
            lane = int(np.argmax(undefined != 0))
            origins = self.batch.launch.origins
            reason = f"{what} depends on {origins.describe(undefined[lane])}"
            if origins.describe(undefined[lane]) in origins.unsupported:
                raise self.fault("unsupported", reason, lane)
            if self.batch.launch.kernel.origin:
                reason += "; if that is harmless, as padding is, allow 'undefined'"
            raise self.fault("undefined", reason, lane, buffer=buffer)

    def require_known_lanes(self) -> None:
        self.require_defined(self.undefined_guard, "whether this lane takes part")

    def require_whole_warps(self) -> None:
        self.require_known_lanes()
        if self.mask is not None:
            warps = self.mask.reshape(-1, WARP)
            partial = warps & ~warps.all(axis=1, keepdims=True)
            if partial.any():
                reason = f"{self.instruction.mnemonic} needs all 32 lanes of a warp to run it"
                raise self.fault("partial-warp", reason, int(np.argmax(partial)))

    # Sources

    def register(self, register: Register, word: int = 0) -> Value:
        if register.index == ZERO:
            return _ZERO
        return self.batch.register(f"{register.FILE}{register.index + word}")

    def peek(self, name: str, word: int = 0) -> Value:
        """One 32-bit word of a source, before any sign that the operand carries."""
        operand = self.operands[name]
        if isinstance(operand, Register):
            return self.register(operand, word)
        if isinstance(operand, P):
            return self._predicate(operand)
        if isinstance(operand, Constant):
            return self._constant(operand.bank, operand.offset + 4 * word)
        bits = operand.value if isinstance(operand, FloatBits) else operand
        return Value(np.array([bits >> 32 * word & 0xFFFFFFFF], np.uint32))

    def _predicate(self, predicate: P) -> Value:
        bits, undefined = (
            _TRUE if predicate.index == PT.index else self.batch.register(predicate.name)
        )
        return Value(~bits if predicate.negated else bits, undefined)

    def _constant(self, bank: int, offset: int) -> Value:
        words, is_set = self.batch.launch.memory.bank(bank)
        if is_set[offset // 4]:
            return Value(words[offset // 4 : offset // 4 + 1])
        return self.batch.unset_constant(Constant(bank, offset))

    def read(self, name: str, word: int = 0) -> Array:
        bits, undefined = self.peek(name, word)
        self.undefined_mask = either(self.undefined_mask, undefined)
        return bits

    def read_pair(self, name: str) -> Array:
        return joined(self.read(name), self.read(name, 1))

    def read_part(self, name: str, width: int) -> Array:
        """The byte or half that the operand's selector picks, which by default is the lowest."""
        selector = getattr(self.operands[name], "selector", "")
        position = int(selector[1]) if selector else 0
        return self.read(name) >> width * position & (1 << width) - 1

    def sign(self, name: str) -> str:
        return getattr(self.operands[name], "sign", "")

    def signed(self, name: str, top: Array) -> Array:
        """The word that holds a float's sign bit, under the operand's `|x|` and `-x`."""
        if getattr(self.operands[name], "absolute", False):
            top = top & ~SIGN
        return top ^ SIGN if self.sign(name) else top

    def read_float(self, name: str) -> Array:
        values = self.signed(name, self.read(name)).view(np.float32)
        return flush(values) if self.has("FTZ") else values

    def read_double(self, name: str) -> Array:
        top = self.signed(name, self.read(name, 1))
        return joined(self.read(name), top).view(np.float64)

    def read_half(self, name: str, of: FloatFormat) -> Array:
        """The half that the selector picks, as a binary32."""
        values = half_values(self.read_part(name, 16), of)
        return self.signed(name, values.view(np.uint32)).view(np.float32)

    # Results

    def unmodelled(self, name: str) -> Value:
        """For a result that compilers discard, and whose meaning is not known."""
        bits, undefined = self.batch.undefined(
            f"a result of {self.instruction.mnemonic} that is not modelled"
        )
        return Value(bits != 0 if isinstance(self.operands[name], P) else bits, undefined)

    def write_value(self, name: str, value: Value, word: int = 0) -> None:
        self.assign(self.operands[name], value, word)

    def assign(self, target: R | UR | P, value: Value, word: int = 0) -> None:
        if isinstance(target, P):
            if target.index == PT.index:
                return
            key = target.name
        elif target.index == ZERO:
            return
        else:
            key = f"{target.FILE}{target.index + word}"
        value = Value(self.spread(value.bits), either(value.undefined_mask, self.undefined_guard))
        if (mask := self.mask) is not None:
            if isinstance(target, UR | UP):
                mask = to_lanes(ballot(mask) != 0)
            value = select(mask, value, self.batch.register(key))
        self.batch.registers[key] = value

    def write(self, name: str, bits: Array, word: int = 0) -> None:
        """An integer result is cut to its low 32 bits."""
        bits = bits if bits.dtype == np.bool_ else bits.astype(np.uint32, copy=False)
        self.write_value(name, Value(bits, self.undefined_mask), word)

    def write_pair(self, name: str, bits: Array) -> None:
        self.write(name, bits)
        self.write(name, bits >> 32, 1)

    def write_words(self, name: str, bits: Array) -> None:
        """One register or two, as wide as `bits` is."""
        (self.write_pair if bits.itemsize == 8 else self.write)(name, bits)

    def write_double(self, name: str, values: Array) -> None:
        self.write_pair(name, values.view(np.uint64))

    def write_float(self, name: str, values: Array) -> None:
        values = saturate(values) if self.has("SAT") else values
        self.write(name, result_bits(flush(values) if self.has("FTZ") else values))
