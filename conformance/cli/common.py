"""Options and plumbing that the subcommands share."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from conformance.subjects.files import read_file, read_stream
from encoder.errors import BadInput
from reports.results import EXIT_STATUS
from reports.text import printable

FAILED, BAD_INPUT, COULD_NOT_RUN = 1, 2, 3
OUTCOMES = {status: outcome for outcome, status in EXIT_STATUS.items()}
OUT = Path("sassgate-out")
BASELINES = Path("sassgate-baselines.json")

Json = Annotated[bool, typer.Option("--json", help="Print JSON, for machines.")]
Arch = Annotated[str | None, typer.Option(help="sm_86 (the default), sm_90 or sm_121.")]
Include = Annotated[
    list[Path] | None, typer.Option("--include", "-I", help="A folder of headers, for a .cu file.")
]
Define = Annotated[
    list[str] | None, typer.Option("--define", "-D", help="A macro for a .cu file: N or N=4.")
]
Device = Annotated[str, typer.Option(help="emulator, gpu or gpu-ptx.")]
KernelName = Annotated[str | None, typer.Option("--kernel", help="Which, if a cubin has several.")]
StepBudget = Annotated[
    int | None, typer.Option(help="The most instructions that one thread may run on the emulator.")
]
Allow = Annotated[
    list[str] | None,
    typer.Option(help="Lets `undefined` values, or `same-value` stores that race, pass."),
]
Out = Annotated[Path, typer.Option(help="The folder for results and saved failures.")]
BaselinesFile = Annotated[Path, typer.Option(help="The pinned ratios and counts.")]
HistoryFile = Annotated[Path | None, typer.Option(help="history.jsonl in --out if not given.")]
Pin = Annotated[bool, typer.Option("--pin", help="Make these timings the baseline.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")]


def read_bytes(path: Path) -> bytes:
    return read_stream(sys.stdin.buffer, name_of(path)) if str(path) == "-" else read_file(path)


def read_machine_code(
    path: Path, arch: str | None, include: list[Path] | None, define: list[str] | None
) -> bytes:
    """A .cu or .ptx file is compiled."""
    from conformance.subjects.compiling import Flags, compiled, is_source

    return compiled(path, Flags.of(arch, include, define)) if is_source(path) else read_bytes(path)


def name_of(path: Path) -> str:
    return "<stdin>" if str(path) == "-" else str(path)


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    """What a repeated option gives as NAME=VALUE."""
    pairs = [text.partition("=") for text in texts or []]
    for name, equals, _ in pairs:
        if not equals:
            raise BadInput(f"{option} takes NAME=VALUE, and got {name!r}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def exit_status(failure: Exception) -> int:
    """What the emulator lacks says nothing against the kernel."""
    lacking = getattr(failure, "kind", None) in ("unknown-instruction", "unsupported")
    return COULD_NOT_RUN if lacking else FAILED


def as_listing(text: str, arch: str) -> str:
    """Text for a later architecture says so, or it could be read as SM86's without complaint."""
    return text if arch == "sm_86" else f".target {arch}\n{text}"


def write_bytes(path: Path, contents: bytes, *, source: Path | None = None) -> None:
    if source and path.exists() and source.exists() and path.samefile(source):
        raise BadInput(f"{path} is the input; choose another file for the output")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def show(*lines: object) -> None:
    """Text from a file may hold escape codes, which are spelled out."""
    print(*map(printable, lines), sep="\n")


def complain(message: object) -> None:
    print(f"sassgate: {printable(message)}", file=sys.stderr)
