"""Anyone's code as a Kernel: from source, a cubin, text or words, and the arguments it gets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from conformance.subjects.compiling import (
    Flags,
    Folders,
    Macros,
    compiled,
    is_source,
    with_ptx_lines,
)
from conformance.subjects.fatbins import Fatbin
from conformance.subjects.files import as_text, is_elf, is_text, read_file, reading
from conformance.subjects.linking import linked
from conformance.subjects.packing import as_member, packed
from conformance.subjects.tensors import as_array
from encoder import Binary, EncodingError, Parameter, assemble
from encoder.arch import SM86, Arch, get_arch
from encoder.arch.limits import (
    BLOCK_REGISTERS,
    MAX_PARAMETER_BYTES,
    MAX_REGISTERS,
    MAX_STATIC_SHARED_BYTES,
    REGISTER_GRANULE,
    WARP,
)
from encoder.binary import SourceLine
from encoder.cubin import read_cubin, with_constants
from encoder.cubin.elf import aligned
from encoder.cubin.names import source_name
from encoder.errors import BadInput
from encoder.image import decode_program, instructions_with, registers_needed
from encoder.text.listing import Listing
from encoder.traits import Traits
from reference_kernels import Kernel
from reference_kernels.model.arguments import by_value, named
from reference_kernels.model.contract import Buffer, Contract
from reference_kernels.model.options import integer, integers
from reference_kernels.model.structs import Struct

CodeSource = bytes | str | PathLike[str]
"""A file's contents, its path, or SASS text. A string is text if it has a line break."""
Sizes = int | Sequence[int]

_NO_FLAGS = Flags()


def load_kernel(
    code: CodeSource,
    name: str | None = None,
    *,
    grid: Sizes,
    block: Sizes,
    args: Sequence[object],
    contract: Contract,
    shared_bytes: int = 0,
    constants: Mapping[str, object] | None = None,
    arch: str | None = None,
    include: Folders = (),
    define: Macros = (),
    offsets: Sequence[int] | None = None,
    cluster: Sizes | None = None,
) -> Kernel:
    """A kernel of any code that `launch` takes, ready for `verify`.

    `args` are in the kernel's own order. Each is the name of one of the contract's arguments, or
    a number such as a size. Text and raw words are taken to be for `arch`, and to read `args` at
    `offsets` in constant bank 0, or else where the driver puts them. The rest is as for `launch`.
    """
    if not isinstance(contract, Contract):
        raise BadInput(f"contract must be one such as problem.contract, and is {contract!r}")
    samples: list[tuple[str, object]] = []
    for at, arg in enumerate(args):
        if not isinstance(arg, str):
            samples.append((f"args[{at}]", _fixed(f"args[{at}]", arg)))
        elif isinstance(each := named(contract, arg), Buffer):
            samples.append((arg, np.empty(0)))
        else:
            samples.append((arg, np.dtype(each.dtype).type(0)))
    flags = Flags.of(arch, include, define)
    kernel, values = load(
        code, name, grid, block, samples, shared_bytes, constants, flags, offsets, cluster
    )
    fixed = (
        arg if isinstance(arg, str) else value for arg, value in zip(args, values, strict=True)
    )
    return replace(kernel, contract=contract, args=tuple(fixed))  # type: ignore[arg-type]


def _fixed(name: str, arg: object) -> object:
    """An argument that is the same at every launch, so points to none of the contract's buffers."""
    value = packed(name, arg)
    if isinstance(value, np.ndarray) or (isinstance(value, Struct) and value.pointers):
        what = "is an array" if isinstance(value, np.ndarray) else "holds a pointer"
        raise BadInput(
            f"{name} {what}; name one of the contract's buffers instead, or see verify_op"
        )
    return value.contents if isinstance(value, Struct) else value


def load(
    code: CodeSource,
    name: str | None,
    grid: Sizes,
    block: Sizes,
    arguments: Sequence[tuple[str, object]],
    shared_bytes: int,
    constants: Mapping[str, object] | None,
    flags: Flags = _NO_FLAGS,
    offsets: Sequence[int] | None = None,
    cluster: Sizes | None = None,
) -> tuple[Kernel, list[object]]:
    """The kernel, with its parameters named and typed by the arguments, and their exact values."""
    contents, source = _contents(code, name, flags)
    shared_bytes = integer("shared_bytes", shared_bytes)
    with reading(contents, source):
        if is_elf(contents):
            if offsets is not None:
                raise BadInput(f"{source} declares its parameters, so it takes no offsets")
            contents = linked(contents, name)
            if constants:
                values = {key: _constant(key, value) for key, value in constants.items()}
                contents = with_constants(contents, values)
            binary = _of_cubin(contents, name, source)
        elif constants:
            raise BadInput(f"{source} is no cubin, so it has no __constant__ variables to set")
        else:
            binary = _bare(contents, source, name or "kernel", get_arch(flags.target))
    if not is_elf(contents):
        binary = replace(binary, parameters=_laid_out(arguments))
        binary = _with_registers_at_launch(binary, math.prod(_as_tuple(block)))
        if offsets is not None:
            binary = _with_offsets(binary, offsets)
        # To the code it is all one, and only static shared memory has a translation to PTX.
        if 0 < shared_bytes <= MAX_STATIC_SHARED_BYTES:
            binary, shared_bytes = replace(binary, shared_bytes=shared_bytes), 0
    if len(arguments) != len(binary.parameters):
        sizes = ", ".join(str(each.size) for each in binary.parameters)
        raise BadInput(
            f"{source_name(binary.name)} takes {len(binary.parameters)} arguments"
            f"{f' (of {sizes} bytes)' if sizes else ''}, and got {len(arguments)}"
        )
    typed = [_typed(each, *pair) for each, pair in zip(binary.parameters, arguments, strict=True)]
    declared = {each.name: getattr(binary, each.name) for each in fields(Binary)}
    declared["parameters"] = tuple(parameter for parameter, _ in typed)
    kernel = Kernel(
        **declared,
        grid=_as_tuple(grid),
        block=_as_tuple(block),
        dynamic_shared_bytes=shared_bytes,
        cluster=None if cluster is None else integers("cluster", cluster),
    )
    _require_room(kernel)
    return kernel, [value for _, value in typed]


def is_written_for(code: CodeSource, arch: str) -> bool:
    """Whether it is text for a later generation, which reads further as that than as SM86's."""
    if (target := get_arch(arch)).generation == SM86.generation or _is_pipe(code):
        return False
    contents, source = _machine_code(code)
    if is_elf(contents) or not is_text(contents):
        return False

    def lines_read(reader: Arch) -> float:
        try:
            assemble(as_text(contents, source), reader.name, source=source)
        except EncodingError as error:
            return error.line or 0
        return math.inf

    return (as_sm86 := lines_read(SM86)) < math.inf and lines_read(target) > as_sm86


def _is_pipe(code: CodeSource) -> bool:
    """That can be read only once."""
    is_path = isinstance(code, PathLike) or (isinstance(code, str) and "\n" not in code)
    return is_path and not Path(fspath(code)).is_file()  # type: ignore[arg-type]


def _as_tuple(sizes: Sizes) -> tuple[int, ...]:
    return sizes if type(sizes) is tuple else tuple(np.atleast_1d(sizes).tolist())


def _contents(code: CodeSource, kernel: str | None, flags: Flags) -> tuple[bytes, str]:
    """A cubin, text or raw words, and what to call them."""
    if isinstance(code, str | PathLike) and is_source(code):
        return compiled(Path(code), flags), fspath(code)
    if not (fatbin := Fatbin.of(code)):
        contents, source = _machine_code(code)
        fatbin = Fatbin.of(contents, source)  # It came through a pipe.
    if fatbin:
        replace(flags, arch=None).require_unused(fatbin.name)
        return fatbin.cubin(kernel, flags.arch and flags.target), fatbin.name
    # Only a cubin says what it is for.
    (flags if is_elf(contents) else replace(flags, arch=None)).require_unused("this code")
    return contents, source


def _machine_code(code: CodeSource) -> tuple[bytes, str]:
    if isinstance(code, str) and "\n" in code:
        return code.encode(errors="replace"), "<text>"
    if isinstance(code, str | PathLike):
        return read_file(Path(code)), str(code)
    if not isinstance(code, bytes | bytearray | memoryview):
        raise BadInput(f"code must be bytes, a path or SASS text, and is {type(code).__name__}")
    return bytes(code), "<bytes>"


@lru_cache(maxsize=32)  # A property test loads one file for every example, and Triton many.
def _of_cubin(contents: bytes, name: str | None, source: str) -> Binary:
    return with_ptx_lines(read_cubin(contents, name), contents, source)


@lru_cache(maxsize=8)
def _bare(contents: bytes, source: str, name: str, arch: Arch) -> Binary:
    """A Binary for text or raw words. They declare nothing, so registers are counted."""
    image, statements = contents, []
    if is_text(contents):
        text = as_text(contents, source)
        image = assemble(text, arch.name, source=source)
        statements = Listing(text, arch, source).statements
    if not image:
        raise EncodingError("there is no instruction in it")
    registers = min(registers_needed(decode_program(image, arch)), MAX_REGISTERS)
    return Binary(
        image=image,
        arch=arch.name,
        name=name,
        parameter_base=arch.parameter_base,
        registers=registers,
        source_lines=tuple(SourceLine(at, source, each.line) for at, each in enumerate(statements)),
        lacks_controls=any(each.lacks_control for each in statements),
    )


def _with_registers_at_launch(binary: Binary, threads: int) -> Binary:
    """Code that takes more as it runs starts with an even share, as ptxas gives it."""
    if threads < 1 or not any(instructions_with(binary.image, binary.code_arch, _takes_registers)):
        return binary
    share = BLOCK_REGISTERS // aligned(threads, WARP) // REGISTER_GRANULE * REGISTER_GRANULE
    return replace(binary, registers=max(min(binary.registers, share), 1))


def _takes_registers(traits: Traits) -> bool:
    return traits.takes_registers


def _laid_out(arguments: Sequence[tuple[str, object]]) -> tuple[Parameter, ...]:
    """Parameters placed as a compiler would."""
    parameters, end = [], 0
    for name, value in arguments:
        member = as_member(name, value)
        offset = aligned(end, member.alignment)
        parameters.append(Parameter(name, offset, member.nbytes, isinstance(value, np.ndarray)))
        end = offset + member.nbytes
    if end > MAX_PARAMETER_BYTES:
        raise BadInput(f"the arguments take {end} bytes; the limit is {MAX_PARAMETER_BYTES}")
    return tuple(parameters)


def _with_offsets(binary: Binary, offsets: Sequence[int]) -> Binary:
    places = integers("offsets", offsets)
    if len(places) != len(binary.parameters):
        raise BadInput(f"there are {len(binary.parameters)} args and {len(places)} offsets")
    for parameter, place in zip(binary.parameters, places, strict=True):
        if place < 0 or place % min(parameter.size & -parameter.size, 8):
            raise BadInput(
                f"{parameter.name} has {parameter.size} bytes, so cannot be at {place:#x}"
            )
    base = min(places, default=binary.parameter_base) // 8 * 8
    pairs = zip(binary.parameters, places, strict=True)
    moved = tuple(replace(each, offset=place - base) for each, place in pairs)
    return replace(binary, parameters=moved, parameter_base=base)


def _typed(parameter: Parameter, name: str, value: object) -> tuple[Parameter, object]:
    """A parameter and its exact value. The argument decides whether it is a pointer."""
    if isinstance(value, Struct):
        if value.has_tensor_maps and parameter.pointer:
            raise BadInput(f"{name} is a tensor map, and its parameter a pointer; put it in a list")
        if value.nbytes != parameter.size:
            raise BadInput(
                f"{name} takes {value.nbytes} bytes as C lays it out, and its parameter has "
                f"{parameter.size}; in a tuple a Python number has 4, and a NumPy one its own size"
            )
        return replace(parameter, name=name, pointer=False), value
    if not isinstance(value, np.ndarray):
        return replace(parameter, name=name, pointer=False), by_value(name, parameter.size, value)
    if not parameter.pointer:
        raise BadInput(
            f"{name} is an array, and its parameter has {parameter.size} bytes, so it is no pointer"
        )
    return replace(parameter, name=name), value


def _constant(name: str, value: object) -> bytes:
    if isinstance(value, Struct):
        raise BadInput(f"the constant {name} cannot be set to a tensor map; pass it as an argument")
    value = as_array(name, value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return np.asarray(value, value.dtype.newbyteorder("<")).tobytes()
    if not isinstance(value, bytes):
        raise BadInput(
            f"the constant {name} needs a type: give it as a NumPy array or scalar, not {value!r}"
        )
    return value


def _require_room(kernel: Kernel) -> None:
    """Refuses a block that is too large for the driver to launch."""
    threads = math.prod(kernel.block)
    if kernel.max_threads and threads > kernel.max_threads:
        raise BadInput(
            f"{source_name(kernel.name)} is compiled for at most {kernel.max_threads} threads "
            f"a block (__launch_bounds__), and got {threads}"
        )
    if kernel.required_block and kernel.block != (*kernel.required_block, 1, 1)[:3]:
        raise BadInput(
            f"{source_name(kernel.name)} is compiled for a block of {kernel.required_block} "
            f"(.reqntid), and got {kernel.block}"
        )
    needed = aligned(threads, WARP) * aligned(kernel.registers, REGISTER_GRANULE)
    if needed > BLOCK_REGISTERS:
        raise BadInput(
            f"{threads} threads of {kernel.registers} registers take {needed} registers, "
            f"and a block has {BLOCK_REGISTERS}"
        )
