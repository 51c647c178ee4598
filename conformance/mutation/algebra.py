"""Deciding whether two programs compute the same expression of their inputs.

The emulator runs both with the integer instructions as they are, so every index is exact, but
with floating-point ones replaced by arithmetic on random tokens. Addition, multiplication and the
maximum keep their algebraic laws, and any other function becomes a hash. Two different
expressions then agree only by a chance of about 2^-31 for each output, whatever the real data.
"""

import zlib
from collections.abc import Callable

import numpy as np

from conformance.emulator import execute
from conformance.emulator.semantics import SEMANTICS
from conformance.emulator.semantics.registry import compiled
from conformance.emulator.step import Step
from conformance.emulator.values import Array, Value, either
from encoder.operands import RZ
from reference_kernels import Kernel
from reference_kernels.model.contract import Argument, Buffer

_PRIME = 2**31 - 1
_NEGATIVE_INFINITY = 0xFF800000


def _hash(bits: Array, salt: str) -> Array:
    mixed = (bits.astype(np.uint64) + zlib.crc32(salt.encode())) * 0x9E3779B97F4A7C15
    return ((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 33) % _PRIME


def _number(step: Step, name: str) -> Array:
    bits = step.read(name).astype(np.uint64) % _PRIME
    return (_PRIME - bits) % _PRIME if step.sign(name) else bits


def _ring(operation: Callable[[Array, Array], Array], second: str) -> Callable[[Step], None]:
    def meaning(step: Step) -> None:
        result = operation(_number(step, "a"), _number(step, second)) % _PRIME
        step.write("d", _hash(result, "FTZ") if step.modifiers else result)

    return meaning


def _maximum(step: Step) -> None:
    def rank(name: str) -> Array:
        lowest = (step.read(name) == _NEGATIVE_INFINITY) & (not step.sign(name))
        return np.where(lowest, -1, _number(step, name).astype(np.int64))

    a, b = rank("a"), rank("b")
    chosen: Array = np.where(step.read("p"), np.minimum(a, b), np.maximum(a, b))
    result = np.where(chosen < 0, _NEGATIVE_INFINITY, chosen)
    step.write("d", _hash(result, "".join(step.modifiers)) if step.modifiers else result)


def _function(step: Step) -> None:
    step.write("d", _hash(_number(step, "b"), step.modifier("function")))


def _double(second: str) -> Callable[[Step], None]:
    """An FP64 operation that commutes but does not associate, since every bit must be right."""

    def meaning(step: Step) -> None:
        def token(name: str) -> Array:
            return _hash(step.read(name), step.sign(name)) + _hash(step.read(name, 1), "high")

        total = _hash(token("a"), "term") + _hash(token(second), "term")
        for word in range(2):
            step.write("d", _hash(total, f"{step.instruction.mnemonic}{word}"), word)

    return meaning


def _tensor(step: Step) -> None:
    """HMMA with its accumulator added as an integer, so no small change is rounded away."""
    carried = [step.peek("c", word) for word in range(4)]
    step.operands["c"] = RZ
    SEMANTICS["HMMA"](step)
    for word, (bits, undefined) in enumerate(carried):
        product = step.peek("d", word)
        total = Value(product.bits + bits, either(product.undefined_mask, undefined))
        step.write_value("d", total, word)


# Products, conversions and RED keep their real meanings: on random data, they are hashes already.
_ON_TOKENS = {
    "FADD": _ring(np.add, "c"),
    "FMUL": _ring(np.multiply, "b"),
    "FMNMX": _maximum,
    "MUFU": _function,
    "DADD": _double("c"),
    "DMUL": _double("b"),
}
_ALGEBRA = {
    **SEMANTICS,
    **{name: compiled(meaning, f"{name} on tokens") for name, meaning in _ON_TOKENS.items()},
    "HMMA": _tensor,  # It changes an operand, which only a meaning that runs in Python can.
}


def fingerprint(kernel: Kernel) -> bytes:
    """Bytes that two kernels of one contract share if they write the same expressions."""
    assert kernel.contract
    rng = np.random.default_rng(0)
    arguments: list[Argument] = []
    for each in kernel.contract.arguments:
        if not isinstance(each, Buffer):
            arguments.append(np.dtype(each.dtype).type(rng.standard_normal()))
        elif np.dtype(each.dtypes[0]).kind == "i":  # Row numbers, of which none may repeat.
            arguments.append(rng.permutation(each.extent).astype(each.dtypes[0]))
        else:
            arguments.append(rng.standard_normal(each.extent).astype(each.dtypes[0]))
    execute(kernel, arguments, checks=False, semantics=_ALGEBRA)
    return b"".join(argument.tobytes() for argument in arguments)
