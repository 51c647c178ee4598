"""The manual's examples, run as they are written.

`python` blocks are doctests, `console` blocks are commands with their output, and a `sass` block is
the file that its first line names.
"""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [page for page in PAGES if re.search("```(python|console)", page.read_text())]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_give_what_is_shown(page, sassgate):
    for language, body in BLOCK.findall(page.read_text()):
        if language == "sass":
            Path(body.split()[1]).write_text(body)
        elif language == "python":
            example = doctest.DocTestParser().get_doctest(body, {}, page.name, str(page), 0)
            failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
            assert attempted > failed == 0
        elif language == "console":
            for session in re.split(r"^\$ sassgate ", body, flags=re.MULTILINE)[1:]:
                command, _, shown = session.partition("\n")
                done = sassgate(*shlex.split(command))
                printed = done.stdout or done.stderr
                assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), (
                    printed
                )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
