"""Runs the examples of the manual's pages, as they are written, in the current folder.

`python` blocks are doctests, `console` blocks are commands with their output, and a block of
`sass`, `cuda` or `toml` is the file that the comment on its first line names. So is a `python`
block that starts with a comment.

As a script it takes each command from PATH, and imports nothing from the checkout.
"""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_examples(page, programs):
    """`programs` gives the start of the command line for any that is not to come from PATH."""
    for language, body in BLOCK.findall(page.read_text()):
        if language in ("sass", "cuda", "toml") or (language == "python" and body[0] == "#"):
            Path(body.split()[1]).write_text(body)
        elif language == "python":
            example = doctest.DocTestParser().get_doctest(body, {}, page.name, str(page), 0)
            failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
            assert attempted > failed == 0
        elif language == "console":
            for session in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, _, shown = session.partition("\n")
                program, *arguments = shlex.split(command)
                line = [*programs.get(program, [program]), *arguments]
                done = subprocess.run(line, capture_output=True, text=True, check=False)
                assert "Traceback" not in done.stderr, done.stderr
                printed = done.stdout or done.stderr
                matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
                assert matches, f"$ {command}\n{printed}"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        run_examples(Path(name), {})
        print(f"the examples of {Path(name).name} give what is shown")
