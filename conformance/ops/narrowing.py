"""Seeing that a launch feeds its tensor cores with values that have been rounded for them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from conformance.emulator import Execution
from conformance.judge.scope import Launched
from conformance.ops.formats import ARITHMETICS, FP8_SUMS, TF32, Format, format_of
from conformance.ops.reference import Narrowing, as_float64
from encoder import Binary
from encoder.arch import get_arch
from encoder.binary import JumpTable
from encoder.form import Unit
from encoder.hazards.flow import successors_of
from encoder.instruction import Instruction
from encoder.operands import PT
from encoder.registers import PhysicalRegister, physical
from encoder.traits import Space
from reference_kernels.model.contract import Array

_FACTORS = {"TF32": TF32, "F16": ARITHMETICS["float16"], "BF16": ARITHMETICS["bfloat16"]}
_Rounded = frozenset[PhysicalRegister | Space]
"""The registers, and the kinds of memory, that may hold a value which was rounded to 16 bits."""


class _ProductKind(NamedTuple):
    """`is_rounded` says that the kernel itself may have rounded one of the factors.

    `factors` is None for FP8 and below. To round that far is part of an op, and is not allowed for.
    """

    factors: Format | None
    is_rounded: bool
    sums_in_half: bool


def narrowings_in(launches: Iterable[Launched], inputs: Sequence[Array]) -> list[Narrowing]:
    """`inputs` are the op's arrays of floats. Sums in 16 bits forfeit it, or it would hide them."""
    found: set[Narrowing] = set()
    for launch in launches:
        execution = launch.execution
        if not (isinstance(execution, Execution) and execution.code and execution.counts):
            continue
        code, reached = execution.code, execution.counts.reached
        kinds = {
            each for at, each in _products(code.image, code.arch, code.jump_tables) if reached[at]
        }
        if any(each.sums_in_half for each in kinds):
            return []
        for factors, is_rounded, _ in kinds:
            if factors is None:
                adder = get_arch(code.arch).tensor_core.fp8
                if 2.0**-adder.sum_bits >= FP8_SUMS.unit:
                    found.add(Narrowing(FP8_SUMS))
            elif factors == TF32 or is_rounded:
                found.add(Narrowing(factors))
            elif Narrowing(factors) not in found:
                found |= {*_of_arguments(launch, execution, factors, inputs)}
    return sorted(n for n in found if not n.only_inputs or Narrowing(n.format) not in found)


def _of_arguments(
    launch: Launched, execution: Execution, factors: Format, inputs: Sequence[Array]
) -> Iterator[Narrowing]:
    """Where something before the launch did the rounding."""
    if any(format_of(each.dtype).unit < factors.unit for each in inputs):
        yield Narrowing(factors, only_inputs=True)
    for parameter, array in zip(launch.kernel.parameters, launch.arguments, strict=True):
        reach = execution.reach.get(parameter.name)
        if not isinstance(array, np.ndarray) or array.dtype.name != factors.name:
            continue
        if reach and reach.end and not reach.words_written and not _is_copied(array, inputs):
            yield Narrowing(factors)


def _is_copied(array: Array, inputs: Sequence[Array]) -> bool:
    """Whether it holds nothing but zeros and the inputs' own values, in whatever order."""
    if any(np.may_share_memory(array, each) for each in inputs):
        return True
    with np.errstate(all="ignore"):
        known = [as_float64(each.astype(array.dtype)).ravel() for each in inputs]
    values = as_float64(array)
    return bool(np.isin(values[np.isfinite(values)], np.concatenate([[0], *known])).all())


@lru_cache(maxsize=64)
def _products(
    image: bytes, arch: str, tables: tuple[JumpTable, ...]
) -> list[tuple[int, _ProductKind]]:
    """Each product of floats on a tensor core, with its index."""
    program = Binary(image=image, arch=arch, registers=1).instructions
    on_tensor_cores = ((at, each) for at, each in enumerate(program) if each.traits.tensor)
    products = {
        at: each
        for at, each in on_tensor_cores
        if each.modifier("accumulator", "") in ("F16", "F32") and each.registers_written
    }
    rounded = _rounded_before(program, tables) if products else {}

    def kind_of(at: int, product: Instruction) -> _ProductKind:
        is_rounded = not rounded.get(at, _Rounded()).isdisjoint(_factors(product))
        in_half = product.modifier("accumulator") == "F16"
        return _ProductKind(_FACTORS.get(product.modifier("type", "")), is_rounded, in_half)

    return [(at, kind_of(at, each)) for at, each in products.items()]


def _factors(product: Instruction) -> Iterator[PhysicalRegister | Space]:
    if product.traits.multiplies_async:
        yield Space.SHARED
    for slot in (each for each in product.form.slots if each.name in ("a", "b")):
        first = product.operand(slot.name)
        yield from (physical(first.file, first.index + at) for at in range(slot.span(())))


def _rounded_before(
    program: Sequence[Instruction], tables: Sequence[JumpTable]
) -> dict[int, _Rounded]:
    successors, before, waiting = successors_of(program, tables), {0: _Rounded()}, [0]
    while waiting:
        after = _after(program[at := waiting.pop()], before[at])
        for following in (each for each in successors[at] if 0 <= each < len(program)):
            if following not in before or not after <= before[following]:
                before[following] = after | before.get(following, after)
                waiting.append(following)
    return before


def _after(instruction: Instruction, rounded: _Rounded) -> _Rounded:
    traits = instruction.traits
    reads_rounded = not rounded.isdisjoint(instruction.registers_read)
    if traits.stores:
        is_own_memory = traits.space in (Space.SHARED, Space.LOCAL, Space.GENERIC)
        return rounded | {Space.SHARED} if reads_rounded and is_own_memory else rounded
    if traits.space:
        gives_rounded = Space.SHARED in rounded and traits.space not in (
            Space.GLOBAL,
            Space.CONSTANT,
        )
    else:
        gives_rounded = _rounds(instruction) or (reads_rounded and not traits.tensor)
    written = {each for each in instruction.registers_written if each.is_general}
    if gives_rounded:
        return rounded | written
    return rounded if instruction.guard != PT else rounded - written


def _rounds(instruction: Instruction) -> bool:
    """With no register to read, arithmetic on halves only loads a constant."""
    if instruction.modifier("packing", "") == "UNPACK_B":  # It widens.
        return False
    computes_halves = instruction.form.unit in (Unit.HALF_FMA, Unit.HALF_MMA)
    reads = any(each.is_general for each in instruction.registers_read)
    return instruction.modifier("result", "") in ("F16", "BF16") or (computes_halves and reads)
