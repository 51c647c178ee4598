"""`sassgate asm` and `sassgate disasm`."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    Arch,
    Json,
    KernelName,
    Output,
    as_listing,
    name_of,
    print_json,
    read_bytes,
    write_bytes,
)
from conformance.files import as_text, is_elf, reading
from encoder import assemble, disassemble
from encoder.arch import get_arch
from encoder.image import decode_program, encoding_telemetry, words


def asm(
    source: Annotated[Path, typer.Argument(help="SASS text, or - for standard input.")],
    output: Output = None,
    arch: Arch = None,
    as_json: Json = False,
) -> None:
    """Assemble SASS text. Without --output, print each word in hex."""
    if output and output.suffix in (".cubin", ".ptx"):
        raise ValueError(f"asm writes raw words, which {output} would pass off as something else")
    arch = arch or "sm_86"
    image = assemble(as_text(read_bytes(source), name_of(source)), arch, source=name_of(source))
    if not image:
        raise ValueError(f"{name_of(source)} holds no instruction")
    if output:
        write_bytes(output, image, source=source)
    in_hex = [f"{word >> 64:016x}_{word % 2**64:016x}" for word in words(image)]
    if as_json:
        telemetry = asdict(encoding_telemetry(decode_program(image, get_arch(arch))))
        print_json({"sha256": hashlib.sha256(image).hexdigest(), **telemetry, "words": in_hex})
    elif not output:
        print(*in_hex, sep="\n")


def disasm(
    image: Annotated[Path, typer.Argument(help="Raw words or a cubin, or - for standard input.")],
    output: Output = None,
    arch: Arch = None,
    kernel: KernelName = None,
    as_json: Json = False,
) -> None:
    """Disassemble to text that assembles to the same bytes."""
    target, code = get_arch(arch or "sm_86"), read_bytes(image)
    with reading(code, name_of(image)):
        if is_elf(code):
            from encoder.cubin import read_code

            binary = read_code(code, kernel)
            if arch and target.name != binary.arch:
                raise ValueError(f"{binary.name} is code for {binary.arch}, not {arch}")
            target, code = get_arch(binary.arch), binary.image
        text = as_listing(disassemble(code, target.name), target.name)
    if output:
        write_bytes(output, text.encode(), source=image)
    if as_json:
        print_json({"arch": target.name, "lines": text.splitlines()})
    elif not output:
        print(text, end="")
