"""Options and plumbing that the subcommands share."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from encoder.arch import ARCHS
from encoder.errors import BadInput
from reports.results import EXIT_STATUS, Outcome
from reports.text import printable

FAILED = EXIT_STATUS["failed"]
OUT = Path("sassgate-out")
BASELINES = Path("sassgate-baselines.json")

Json = Annotated[bool, typer.Option("--json", help="Print JSON, for machines.")]
Arch = Annotated[str | None, typer.Option(help=f"One of {', '.join(ARCHS)}. By default sm_86.")]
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
Strict = Annotated[bool, typer.Option("--strict", help="Make faults of warnings.")]
Out = Annotated[Path, typer.Option(help="The folder for results and saved failures.")]
BaselinesFile = Annotated[Path, typer.Option(help="The pinned ratios and counts.")]
HistoryFile = Annotated[Path | None, typer.Option(help="history.jsonl in --out if not given.")]
Pin = Annotated[bool, typer.Option("--pin", help="Make these timings the baseline.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="One for each core if not given.")
]
Module = Annotated[
    str | None,
    typer.Option(
        "--implementation", metavar="MODULE", help="A Python file or module to judge, and not ours."
    ),
]
Command = Annotated[
    str | None,
    typer.Option(
        "--implementation-command",
        metavar="COMMAND",
        help="A program to judge, which reads and writes lines of JSON.",
    ),
]
Lcov = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Writes how often each line ran, for LCOV.")
]
Xfails = Annotated[Path | None, typer.Option(help="The file that lists known failures.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")]


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    """The values by name, of an option that is repeated as NAME=VALUE."""
    pairs = [text.partition("=") for text in texts or []]
    for name, equals, _ in pairs:
        if not equals:
            raise BadInput(f"{option} takes NAME=VALUE, and got {name!r}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def write_bytes(path: Path, contents: bytes, *, source: Path | None = None) -> None:
    if source and path.exists() and source.exists() and path.samefile(source):
        raise BadInput(f"{path} is the input; choose another file for the output")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(contents)
    except OSError as error:  # A failed write, unlike a failed open, does not name its file.
        raise OSError(error.errno, error.strerror, str(path)) from error


def require_countable(lcov: Path | None, device: str) -> None:
    if lcov and device != "emulator":
        raise BadInput(f"only the emulator counts lines, so --lcov does not go with {device}")


def write_lcov(path: Path | None, text: str, *, source: Path, expected: bool) -> None:
    if path:
        write_bytes(path, text.encode(errors="surrogateescape"), source=source)
        if expected and not text:
            complain(f"{path} is empty, since the code has no lines; compile it with -lineinfo")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def show(*lines: object) -> None:
    """Prints lines with any escape codes spelled out, since they may come from a file."""
    print(*map(printable, lines), sep="\n")


def complain(message: object) -> None:
    print(f"sassgate: {printable(message)}", file=sys.stderr)


def stderr_log() -> Callable[[str], None]:
    """A function that prints a line to standard error, even while pytest has swapped it."""
    stream = sys.stderr
    return lambda line: print(printable(line), file=stream, flush=True)


def exit_with(outcome: Outcome) -> NoReturn:
    raise typer.Exit(EXIT_STATUS[outcome])
