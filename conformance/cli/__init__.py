"""The `sassgate` command: arguments in, one call, a view out.

Each subcommand imports what it needs when it runs, so that `sassgate asm` starts quickly.
"""

import atexit
import gc
import io
import re
import sys
import warnings

from conformance.shadowing import shadowed

BAD_INPUT, COULD_NOT_RUN = 2, 3


def main() -> None:
    """Runs the command. An exception that nothing expected is reported as a bug in sassgate."""
    gc.set_threshold(20_000)  # Or collections take a fifth of the time to start.
    atexit.register(gc.freeze)  # Or a last collection takes a fifth of a second.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A name need not fit the encoding.
    # First, since any later import may fail on a user's module that has the name of one of ours.
    problems = shadowed()
    for problem in problems:
        print(f"sassgate: {problem}", file=sys.stderr)
        warnings.filterwarnings("ignore", re.escape(problem))  # Once is enough.
    try:
        from conformance.cli.app import run_app

        run_app()
    except Exception as error:
        if problems:
            sys.exit(BAD_INPUT)
        _report_bug(error)
        sys.exit(COULD_NOT_RUN)


def _report_bug(error: Exception) -> None:
    import traceback

    from reports.text import printable

    print(printable("".join(traceback.format_exception(error))), end="", file=sys.stderr)
    print(
        "sassgate: this is a bug in sassgate, and not in your input. The command did not finish; "
        "please report it with the traceback above",
        file=sys.stderr,
    )
