"""The manual's examples, run as they are written.

`python` blocks are doctests, `console` blocks are commands with their output, and a block of
`sass`, `cuda` or `toml` is the file that the comment on its first line names. So is a `python`
block that starts with a comment.
"""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from encoder.vendor import find_tool
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [page for page in PAGES if re.search("```(python|console)", page.read_text())]


def other(program, arguments):
    python = [sys.executable]
    start = {"nvcc": [find_tool("nvcc")], "python": python, "pytest": [*python, "-m", "pytest"]}[
        program
    ]
    return subprocess.run([*start, *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_give_what_is_shown(page, sassgate):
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
                done = sassgate(*arguments) if program == "sassgate" else other(program, arguments)
                printed = done.stdout or done.stderr
                assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), (
                    printed
                )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
