"""From a program to one that a CUDA driver can launch, on its own architecture or another."""

from dataclasses import fields, replace
from functools import lru_cache
from typing import TypeVar

from encoder.arch import PORTABLE, SM86, Arch, get_arch, target_name
from encoder.arch.limits import MAX_REGISTERS, REGISTER_GRANULE
from encoder.arch.targets import build_of, loads_on
from encoder.binary import Binary
from encoder.errors import EncodingError
from encoder.hazards.scheduler import schedule
from encoder.image import decode_program, encode_program, registers_needed, with_labels
from encoder.instruction import Instruction
from encoder.lowering.constants import ConstantMap, packed
from encoder.lowering.rules import Choices, Rewriter
from encoder.text.program import format_at

__all__ = ["Choices", "lower"]

AnyBinary = TypeVar("AnyBinary", bound=Binary)


def lower(binary: AnyBinary, arch: str, choices: Choices | None = None) -> AnyBinary:
    """The same kernel, ready to launch on `arch`, which may name a build such as `sm_90a`.

    Its parameters are moved, a descriptor is loaded, its registers are counted and its controls
    are derived anew. Code of a later generation than SM86's is returned as it is, if `arch`
    loads it.
    """
    target, own = get_arch(arch), binary.compiled_for or binary.arch
    if not is_lowerable(binary):
        if loads_on(own, target.sm):
            return binary
        raise EncodingError(
            f"only sm_8x code can be lowered, and {binary.name} is {own}, "
            f"which {target} does not load"
        )
    return under_driver(binary, arch, *_lowered(_bare(binary), target, choices or Choices()))


def is_lowerable(binary: Binary) -> bool:
    """Whether its code is of SM86's generation, which has the words of the portable forms."""
    return get_arch(binary.arch).generation == SM86.generation


def loadable(binary: AnyBinary) -> AnyBinary:
    """The same kernel with its own controls, changed only as a driver needs to launch it.

    Its parameters are moved, and it declares the registers that it uses. Portable code also gets
    a descriptor, since no plain global access has been seen to run under the CUDA driver.
    """
    return under_driver(
        binary, binary.arch + build_of(binary.compiled_for), *_loadable(_bare(binary))
    )


def under_driver(binary: AnyBinary, target: str, image: bytes, registers: int) -> AnyBinary:
    """The same launch for other code, which reads its parameters where the driver puts them."""
    arch, target = get_arch(target), target_name(target)
    return replace(
        binary,
        image=image,
        arch=arch.name,
        parameters=packed(binary.parameters),
        parameter_base=arch.parameter_base,
        registers=registers,
        source_lines=(),
        source_facts=None,
        compiled_for=target if build_of(target) else None,
        lacks_controls=False,
    )


def _bare(binary: Binary) -> Binary:
    """Only what decides the new code, as the key of a cache."""
    bare = Binary(**{field.name: getattr(binary, field.name) for field in fields(Binary)})
    return replace(bare, name="")


@lru_cache(maxsize=256)
def _loadable(binary: Binary) -> tuple[bytes, int]:
    arch, program = get_arch(binary.arch), [*binary.instructions]
    layout = binary.parameter_base, binary.parameters
    if layout != (arch.parameter_base, packed(binary.parameters)):
        program = [*map(ConstantMap(binary, arch).relocate_in, program)]
    # Other code may hold addresses of its own instructions, which a prologue would move.
    if is_lowerable(binary) and _is_portable(binary):
        program = Rewriter(binary, arch, Choices()).add_descriptor(program)
    return encode_program(program), max(binary.registers, registers_needed(program))


def _is_portable(binary: Binary) -> bool:
    try:
        decode_program(binary.image, PORTABLE)
    except EncodingError:
        return False
    return True


def _portable(binary: Binary, arch: Arch) -> list[Instruction]:
    try:
        return decode_program(binary.image, PORTABLE)
    except EncodingError as error:
        text = format_at(binary.instructions[error.index or 0], error.index or 0)
        reason = f"cannot lower to {arch}: {text} is not among the portable forms"
        raise EncodingError(reason, index=error.index) from None


@lru_cache(maxsize=256)
def _lowered(binary: Binary, arch: Arch, choices: Choices) -> tuple[bytes, int]:
    rewritten = Rewriter(binary, arch, choices).rewrite(with_labels(_portable(binary, arch)))
    program = schedule(rewritten, arch)
    needed = registers_needed(program)
    if needed > MAX_REGISTERS:
        raise EncodingError("R253 and R254 are reserved, so no launch can declare enough registers")
    return encode_program(program), min(needed + -needed % REGISTER_GRANULE, MAX_REGISTERS)
