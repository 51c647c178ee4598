"""What import-linter cannot check of the source's layout."""

import ast
from collections import defaultdict

from conformance.shadowing import PACKAGES
from tests.conftest import ROOT

SOURCES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text())
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.py")
}


def nodes_of(kind):
    assert len(SOURCES) > 100
    for path, tree in SOURCES.items():
        yield from ((path, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_no_two_classes_share_a_name():
    paths = defaultdict(list)
    for path, node in nodes_of(ast.ClassDef):
        paths[node.name.lstrip("_")].append(path)
    assert {name: found for name, found in paths.items() if len(found) > 1} == {}


def test_no_function_rebinds_a_name_of_its_module():
    assert [path for path, _ in nodes_of(ast.Global)] == []
