"""`sassgate lint`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

import encoder.arch
from conformance.cli.common import (
    COULD_NOT_RUN,
    FAILED,
    Arch,
    Define,
    Include,
    Json,
    KernelName,
    name_of,
    print_json,
    read_machine_code,
    show,
)
from conformance.subjects.files import as_text, is_elf, is_text, reading
from encoder import Finding
from encoder.hazards.check import check_code
from encoder.hazards.code import Code, read_any


def lint(
    files: Annotated[
        list[Path],
        typer.Argument(help="Cubins, .cu or .ptx files, text or raw words; - is standard input."),
    ],
    arch: Arch = None,
    registers: Annotated[
        int | None, typer.Option(help="The count that the launch declares.")
    ] = None,
    kernel: KernelName = None,
    include: Include = None,
    define: Define = None,
    as_json: Json = False,
) -> None:
    """Find missing waits, short stalls and illegal controls, without running anything.

    Every kernel of a cubin is checked, unless --kernel names one.
    """
    findings = []
    for path in files:
        contents = read_machine_code(path, arch, include, define)
        findings += _check(contents, name_of(path), arch, registers, kernel)
    unchecked = sum(finding.kind == "unchecked" for finding in findings)
    if as_json:
        print_json({"clean": not findings, "findings": [asdict(finding) for finding in findings]})
    elif findings:
        show(*findings, f"found {len(findings) - unchecked}, and left {unchecked} unchecked")
    else:
        print("clean")
    raise typer.Exit(FAILED if len(findings) > unchecked else COULD_NOT_RUN if unchecked else 0)


def _check(
    contents: bytes, name: str, arch: str | None, registers: int | None, kernel: str | None
) -> list[Finding]:
    with reading(contents, name):
        codes = _read(contents, name, arch, kernel)
    findings = [
        finding
        for label, code in codes.items()
        for finding in _placed(check_code(code, registers), label)
    ]
    return _named(findings, next(iter(codes.values())).arch)


def _read(contents: bytes, name: str, arch: str | None, kernel: str | None) -> dict[str, Code]:
    """Each kernel in the file, by what findings call it."""
    if not is_elf(contents):
        return {
            name: read_any(as_text(contents, name), arch, name)
            if is_text(contents)
            else read_any(contents, arch, None)
        }

    from conformance.subjects.compiling import with_ptx_lines
    from encoder.cubin import kernel_names, read_code
    from encoder.cubin.names import readable

    chosen = {kernel: kernel} if kernel else readable(kernel_names(contents))
    return {
        f"{name}({label})" if len(chosen) > 1 else name: read_any(
            with_ptx_lines(read_code(contents, symbol), contents, name), arch, None
        )
        for symbol, label in chosen.items()
    }


def _named(findings: list[Finding], arch: encoder.arch.Arch) -> list[Finding]:
    """nvdisasm takes half a second to start, so it is asked once for a whole file."""
    from encoder.text.unknown import explained, opcodes_of

    opcodes = opcodes_of((int(each.at.word, 16) for each in findings if each.at.word), arch)
    return [
        replace(each, reason=explained(each.reason, opcodes.get(int(each.at.word, 16))))
        if each.at.word
        else each
        for each in findings
    ]


def _placed(findings: list[Finding], source: str) -> list[Finding]:
    """A finding that has a source line keeps it."""
    return [
        each if each.at.source else replace(each, at=replace(each.at, source=source))
        for each in findings
    ]
