"""`sassgate asm` and `sassgate disasm`."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    COULD_NOT_RUN,
    Arch,
    Define,
    Include,
    Json,
    KernelName,
    Output,
    as_listing,
    complain,
    name_of,
    print_json,
    read_bytes,
    read_machine_code,
    write_bytes,
)
from conformance.subjects.files import as_text, is_elf, reading
from encoder import assemble
from encoder.arch import code_arch, launched_as
from encoder.errors import BadInput
from encoder.hazards.code import read_any
from encoder.image import encoding_telemetry, words
from encoder.text.listing import PRINT_CONTROLS, Listing


def asm(
    source: Annotated[Path, typer.Argument(help="SASS text, or - for standard input.")],
    output: Output = None,
    arch: Arch = None,
    as_json: Json = False,
) -> None:
    """Assemble SASS text. Without --output, print each word in hex."""
    if output and output.suffix in (".cubin", ".ptx"):
        raise BadInput(f"asm writes raw words, which {output} would pass off as something else")
    arch = arch or "sm_86"
    text = as_text(read_bytes(source), name_of(source))
    image = assemble(text, arch, source=name_of(source))
    if "/*" in text and any(
        each.lacks_control for each in Listing(text, code_arch(arch), None).statements
    ):
        complain(f"{name_of(source)} has no controls, so none of its words waits; {PRINT_CONTROLS}")
    if not image:
        raise BadInput(f"{name_of(source)} holds no instruction")
    if output:
        write_bytes(output, image, source=source)
    in_hex = [f"{word >> 64:016x}_{word % 2**64:016x}" for word in words(image)]
    if as_json:
        known = [each for each in read_any(image, arch, None).program if each is not None]
        telemetry = asdict(encoding_telemetry(known))
        telemetry |= {"instructions": len(in_hex), "bytes": len(image)}
        print_json({"sha256": hashlib.sha256(image).hexdigest(), **telemetry, "words": in_hex})
    elif not output:
        print(*in_hex, sep="\n")


def disasm(
    image: Annotated[
        Path, typer.Argument(help="Raw words, a cubin, .cu or .ptx; - is standard input.")
    ],
    output: Output = None,
    arch: Arch = None,
    kernel: KernelName = None,
    include: Include = None,
    define: Define = None,
    as_json: Json = False,
) -> None:
    """Disassemble to text that assembles to the same bytes.

    A word that is not understood is printed as raw bits, and the exit status is then 3.
    """
    from encoder.text.unknown import disassemble_all

    target, name = code_arch(arch or "sm_86"), name_of(image)
    code = read_machine_code(image, arch, include, define)
    with reading(code, name):
        if is_elf(code):
            from encoder.cubin import read_code

            binary = read_code(code, kernel)
            if arch and launched_as(target).name != binary.arch:
                raise BadInput(f"{binary.name} is code for {binary.arch}, not {arch}")
            target, code = binary.code_arch, binary.image
        text, unknown = disassemble_all(code, target)
    text = as_listing(text, target.name)
    if output:
        write_bytes(output, text.encode(), source=image)
    if as_json:
        print_json(
            {"arch": launched_as(target).name, "lines": text.splitlines(), "unknown": [*unknown]}
        )
    elif not output:
        print(text, end="")
    if unknown:
        first = min(unknown)
        complain(
            f"{name}: {len(unknown)} of {len(code) // 16} words are unknown, and were printed as "
            f"raw bits; the first, instruction {first}: {unknown[first]}"
        )
        raise typer.Exit(COULD_NOT_RUN)
