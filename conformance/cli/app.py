"""The subcommands, and the exit status of what they raise."""

import sys

import typer

from conformance.cli import (
    bench,
    build,
    check,
    doctor,
    freeze,
    fuzz,
    hardware,
    lint,
    replay,
    report,
    run,
    text,
    verify,
)
from conformance.cli.common import BAD_INPUT, COULD_NOT_RUN, complain
from conformance.gpu.errors import GpuUnavailable
from encoder.vendor import ToolMissing
from reports.files import cause_of

app = typer.Typer(
    help="Test NVIDIA machine code, with or without a GPU.",
    epilog="Exit status: 0 passed, 1 a gate failed, 2 bad input or usage, 3 a gate could not run.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    check.check,
    fuzz.fuzz,
    text.asm,
    text.disasm,
    lint.lint,
    verify.verify,
    replay.replay,
    bench.bench,
    report.report,
    hardware.hardware,
    freeze.freeze,
    doctor.doctor,
):
    app.command()(command)
# So that a negative argument is not taken for an option.
app.command(context_settings={"ignore_unknown_options": True})(run.run)
app.add_typer(build.app, name="build")


def run_app() -> None:
    try:
        app()
    except (ValueError, OSError) as error:
        complain(cause_of(error))
        sys.exit(BAD_INPUT)
    except (GpuUnavailable, ToolMissing) as error:
        complain(error)
        sys.exit(COULD_NOT_RUN)
