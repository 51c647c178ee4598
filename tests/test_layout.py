"""What import-linter cannot check of the source's layout."""

import ast
from collections import Counter, defaultdict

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


def test_no_two_gates_share_a_file_name_and_a_test_name():
    """A result's id leaves out the gate's folder, so one would clear the other's failure."""
    gates = Counter(
        (path.rpartition("/")[2], node.name)
        for path, node in nodes_of(ast.FunctionDef)
        if node.name.startswith("test_")
    )
    assert [gate for gate, count in gates.items() if count > 1] == []
