"""`sassgate lint`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    Arch,
    Define,
    Include,
    Json,
    KernelName,
    exit_with,
    print_json,
    show,
)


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
    from conformance.judge.linting import lint_files

    result = lint_files(
        files, arch=arch, registers=registers, kernel=kernel, include=include, define=define
    )
    findings = result.findings
    if as_json:
        print_json({"clean": not findings, "findings": [asdict(finding) for finding in findings]})
    elif findings:
        show(*findings, f"found {result.hazards}, and left {result.unchecked} unchecked")
    else:
        print("clean")
    exit_with(result.outcome)
