"""`sassgate lint`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    COULD_NOT_RUN,
    FAILED,
    Arch,
    Json,
    KernelName,
    as_text,
    is_elf,
    name_of,
    print_json,
    read_bytes,
)
from encoder import EncodingError, Finding, find_hazards


def lint(
    files: Annotated[
        list[Path], typer.Argument(help="Text, raw words or a cubin; - is standard input.")
    ],
    arch: Arch = None,
    registers: Annotated[
        int | None, typer.Option(help="The count that the launch declares.")
    ] = None,
    kernel: KernelName = None,
    as_json: Json = False,
) -> None:
    """Find missing waits, short stalls and illegal controls, without running anything."""
    findings = [finding for path in files for finding in _check(path, arch, registers, kernel)]
    unchecked = sum(finding.kind == "unchecked" for finding in findings)
    if as_json:
        print_json({"clean": not findings, "findings": [asdict(finding) for finding in findings]})
    elif findings:
        print(
            *findings,
            f"found {len(findings) - unchecked}, and left {unchecked} unchecked",
            sep="\n",
        )
    else:
        print("clean")
    raise typer.Exit(FAILED if len(findings) > unchecked else COULD_NOT_RUN if unchecked else 0)


def _check(
    path: Path, arch: str | None, registers: int | None, kernel: str | None
) -> list[Finding]:
    contents, name = read_bytes(path), name_of(path)
    # Raw words all but always hold a zero byte. So does UTF-16, which as_text refuses by name.
    if b"\0" not in contents or contents[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return find_hazards(as_text(contents, path), arch, source=name, registers=registers)
    try:
        if is_elf(contents):
            from encoder.cubin import read_cubin

            findings = find_hazards(read_cubin(contents, kernel), arch, registers=registers)
        else:
            findings = find_hazards(contents, arch, registers=registers)
    except EncodingError as error:
        raise ValueError(f"{name}: {error}") from error
    return [replace(finding, at=replace(finding.at, source=name)) for finding in findings]
