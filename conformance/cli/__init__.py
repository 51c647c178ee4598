"""The `sassgate` command. Each subcommand imports what it needs when it runs."""

import re
import sys
import warnings

from conformance.shadowing import shadowed


def main() -> None:
    """Says first if a user's module shadows one of ours, since any later import may fail on it."""
    problems = shadowed()
    for problem in problems:
        print(f"sassgate: {problem}", file=sys.stderr)
        warnings.filterwarnings("ignore", re.escape(problem))  # Once is enough.
    try:
        from conformance.cli.app import run_app

        run_app()
    except (ImportError, AttributeError):
        if not problems:
            raise
        sys.exit(2)
