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
    name_of,
    print_json,
    read_bytes,
)
from conformance.files import as_text, is_elf, is_text, reading
from encoder import Finding, find_hazards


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
    """Find missing waits, short stalls and illegal controls, without running anything.

    Every kernel of a cubin is checked, unless --kernel names one.
    """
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
    with reading(contents, name):
        if is_text(contents):
            return find_hazards(as_text(contents, name), arch, source=name, registers=registers)
        if not is_elf(contents):
            return _placed(find_hazards(contents, arch, registers=registers), name)

        from encoder.cubin import kernel_names, read_code
        from encoder.cubin.names import readable

        chosen = {kernel: kernel} if kernel else readable(kernel_names(contents))
        return [
            finding
            for symbol, label in chosen.items()
            for finding in _placed(
                find_hazards(read_code(contents, symbol), arch, registers=registers),
                f"{name}({label})" if len(chosen) > 1 else name,
            )
        ]


def _placed(findings: list[Finding], source: str) -> list[Finding]:
    """A finding that has a source line keeps it."""
    return [
        each if each.at.source else replace(each, at=replace(each.at, source=source))
        for each in findings
    ]
