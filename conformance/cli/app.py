"""The subcommands, and the exit status of what they raise."""

import sys
from typing import Any

import typer
from typer.core import TyperGroup

from conformance.cli import (
    BAD_INPUT,
    COULD_NOT_RUN,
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
from conformance.cli.common import FAILED, complain
from conformance.judge.errors import COULD_NOT_RUN_ERRORS, INPUT_ERRORS
from conformance.subjects.implementations.errors import ImplementationFailed
from reports.files import cause_of


class _Subcommands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EOFError as error:  # click would take it for a prompt's end, and exit with 1.
            raise RuntimeError("something ended before it was read") from error


app = typer.Typer(
    cls=_Subcommands,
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
    except INPUT_ERRORS as error:
        complain(cause_of(error))
        sys.exit(BAD_INPUT)
    except COULD_NOT_RUN_ERRORS as error:
        complain(error)
        sys.exit(COULD_NOT_RUN)
    except ImplementationFailed as error:
        complain(error)
        sys.exit(FAILED)
