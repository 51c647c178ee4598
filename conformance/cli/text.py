"""`sassgate asm` and `sassgate disasm`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    Arch,
    Define,
    Include,
    Json,
    KernelName,
    Output,
    complain,
    exit_with,
    print_json,
    write_bytes,
)
from conformance.subjects.assembling import assemble_file, disassemble_file
from encoder.errors import BadInput


def asm(
    source: Annotated[Path, typer.Argument(help="SASS text, or - for standard input.")],
    output: Output = None,
    arch: Arch = None,
    as_json: Json = False,
) -> None:
    """Assemble SASS text. Without --output, print each word in hex."""
    if output and output.suffix in (".cubin", ".ptx"):
        raise BadInput(f"asm writes raw words, which {output} would pass off as something else")
    assembled = assemble_file(source, arch, complain)
    if output:
        write_bytes(output, assembled.image, source=source)
    if as_json:
        print_json(assembled.facts())
    elif not output:
        print(*assembled.hex_words, sep="\n")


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
    found = disassemble_file(image, arch, kernel, include, define)
    if output:
        write_bytes(output, found.text.encode(), source=image)
    if as_json:
        print_json(
            {"arch": found.arch, "lines": found.text.splitlines(), "unknown": [*found.unknown]}
        )
    elif not output:
        print(found.text, end="")
    if found.warning:
        complain(found.warning)
        exit_with("not run")
