"""The manual's examples and links."""

import re
import sys

import pytest

from tests.conftest import ROOT
from tests.manual import run_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if re.search("```(python|console)", page.read_text())]
PROGRAMS = {
    "sassgate": [sys.executable, "-P", "-m", "conformance.cli"],
    "python": [sys.executable],
    "pytest": [sys.executable, "-m", "pytest"],
}


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_give_what_is_shown(page, sassgate):
    run_examples(page, PROGRAMS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
