"""A Binary as a cubin, unless a driver could not launch it."""

import re

from encoder.arch import Arch, get_arch
from encoder.arch.limits import MAX_PARAMETER_BYTES, MAX_STATIC_SHARED_BYTES
from encoder.binary import Binary
from encoder.cubin.code import code_facts, padded, unpadded
from encoder.cubin.elf import aligned
from encoder.cubin.layout import lay_out
from encoder.cubin.validation import validate_cubin
from encoder.errors import EncodingError
from encoder.image import branch_target, decode_program
from encoder.instruction import Instruction
from encoder.operands import PT
from encoder.traits import Transfer

_SYMBOL = re.compile(r"[A-Za-z_$][A-Za-z0-9_$]*")


def write_cubin(binary: Binary) -> bytes:
    """A validated cubin for a Binary, which must already be lowered for its architecture.

    Its `shared_bytes` leave out what the architecture reserves. The code gets ptxas's padding,
    unless it has it already.
    """
    arch = get_arch(binary.arch)
    if not _SYMBOL.fullmatch(binary.name):
        raise EncodingError(
            f"the name {binary.name!r} is not a valid symbol; "
            "use ASCII letters, digits, _ and $, and start with no digit"
        )
    if binary.shared_bytes > MAX_STATIC_SHARED_BYTES:
        raise EncodingError(
            f"{binary.name} has {binary.shared_bytes} bytes of static shared memory; "
            f"the limit is {MAX_STATIC_SHARED_BYTES}"
        )
    _check_resources(binary)
    _check_parameters(binary, arch)
    image = unpadded(binary.image, arch)
    program = decode_program(image, arch)
    _check_ending(binary.name, program)
    cubin = lay_out(binary, padded(image, arch), code_facts(program))
    validate_cubin(cubin)
    return cubin


def _check_resources(binary: Binary) -> None:
    unwritable = {
        "local memory": binary.local_bytes,
        "constant banks": binary.constant_banks,
        "__device__ variables": binary.variables,
        "jump tables": binary.jump_tables,
        "a launch bound": binary.max_threads or binary.required_block,
    }
    if needed := [name for name, present in unwritable.items() if present]:
        raise EncodingError(
            f"{binary.name} has {' and '.join(needed)}, which only a compiler's cubin can declare"
        )


def _check_parameters(binary: Binary, arch: Arch) -> None:
    if binary.parameter_base != arch.parameter_base:
        raise EncodingError(
            f"{binary.name} has its parameter base at {binary.parameter_base:#x}, "
            f"but on {arch} the driver puts it at {arch.parameter_base:#x}"
        )
    end = 0
    for parameter in binary.parameters:
        name, size = parameter.name, parameter.size
        if size < 1 or (parameter.pointer and size != 8):
            allowed = "a pointer has 8" if parameter.pointer else "the least is 1"
            raise EncodingError(f"parameter {name} has {size} bytes; {allowed}")
        natural = aligned(end, min(size & -size, 16))
        if parameter.offset != natural:
            raise EncodingError(
                f"parameter {name} is at offset {parameter.offset}; "
                f"packed at natural alignment it would be at {natural}"
            )
        end = natural + size
    if end > MAX_PARAMETER_BYTES:
        raise EncodingError(f"the parameters take {end} bytes; the limit is {MAX_PARAMETER_BYTES}")


def _check_ending(name: str, program: list[Instruction]) -> None:
    """Refuses code that can run past its end, where a thread would spin in the padding for ever."""
    if not any(each.traits.transfer is Transfer.EXIT for each in program):
        raise EncodingError(f"{name} has no EXIT")
    reached, pending = set(), [0]
    while pending:
        if (index := pending.pop()) in reached:
            continue
        reached.add(index)
        each = program[index]
        if (target := branch_target(each, index)) is not None:
            if not 0 <= target < len(program):
                raise EncodingError(f"this branch leaves the code of {name}", index=index)
            pending.append(target)
        if each.traits.transfer not in (Transfer.EXIT, Transfer.BRANCH) or each.guard != PT:
            if index + 1 == len(program):
                reason = f"{name} can run past its last instruction; end it with an unguarded EXIT"
                raise EncodingError(reason, index=index)
            pending.append(index + 1)
