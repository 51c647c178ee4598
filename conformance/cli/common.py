"""Options and plumbing that the subcommands share."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

FAILED, BAD_INPUT, COULD_NOT_RUN = 1, 2, 3
OUT = Path("sassgate-out")
BASELINES = Path("sassgate-baselines.json")

Json = Annotated[bool, typer.Option("--json", help="Print JSON, for machines.")]
Arch = Annotated[str | None, typer.Option(help="sm_86 (the default), sm_90 or sm_121.")]
Device = Annotated[str, typer.Option(help="emulator, gpu or gpu-ptx.")]
KernelName = Annotated[str | None, typer.Option("--kernel", help="Which, if a cubin has several.")]
Out = Annotated[Path, typer.Option(help="The folder for results and saved failures.")]
BaselinesFile = Annotated[Path, typer.Option(help="The pinned ratios and counts.")]
HistoryFile = Annotated[Path | None, typer.Option(help="history.jsonl in --out if not given.")]
Pin = Annotated[bool, typer.Option("--pin", help="Make these timings the baseline.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")]


def read_bytes(path: Path) -> bytes:
    return sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()


def name_of(path: Path) -> str:
    return "<stdin>" if str(path) == "-" else str(path)


def is_elf(contents: bytes) -> bool:
    return contents[:4] == b"\x7fELF"


def as_text(contents: bytes, path: Path) -> str:
    if b"\0" in contents:
        raise ValueError(f"{name_of(path)} is binary or UTF-16, and not SASS text in UTF-8")
    # Only a comment can hold anything but ASCII, so a stray byte does no harm.
    return contents.decode(errors="replace")


def as_listing(text: str, arch: str) -> str:
    """Text for a later architecture says so, or it could be read as SM86's without complaint."""
    return text if arch == "sm_86" else f".target {arch}\n{text}"


def write_bytes(path: Path, contents: bytes, *, source: Path | None = None) -> None:
    if source and path.exists() and source.exists() and path.samefile(source):
        raise ValueError(f"{path} is the input; choose another file for the output")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))
