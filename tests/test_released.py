"""Every released name, argument and flag still works, as released.txt lists them."""

import dataclasses
import re
import subprocess
import sys
from importlib import import_module
from inspect import Parameter, signature
from pkgutil import resolve_name

import pytest
import typer

from conformance.cli.app import app
from tests.conftest import ROOT

_TEXT = re.sub(r"\n +", " ", (ROOT / "tests/released.txt").read_text())
_LINES = [line for line in _TEXT.splitlines() if line and not line.startswith("#")]
(PLUGIN,) = [line for line in _LINES if line.startswith("pytest ")]
COMMANDS = {
    line.partition(" -")[0]: {*re.findall(r" (-\S+)", line)}
    for line in _LINES
    if line.startswith("sassgate ")
}
NAMES = {
    match["name"]: match
    for line in _LINES
    if (match := re.fullmatch(r"(?P<name>\w+\.[\w.]+)(\((?P<arguments>.*)\))?(?P<rest>.*)", line))
}
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def listed(label, line):
    return re.search(rf"{label}: (.*?)( \w+:|$)", line)[1].split()


def broken_calls(released, function):
    """The ways in which a call that fits the `released` arguments would now go wrong."""
    old, new = signature(eval(f"lambda {released}: 0")).parameters, signature(function).parameters
    for at, (name, was) in enumerate(old.items()):
        now = new.get(name)
        if was.kind in _VARIADIC:
            if was.kind not in [each.kind for each in new.values()]:
                yield f"{was} is gone"
        elif now is None:
            yield f"{name} is gone"
        elif now.kind not in (was.kind, Parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name} is now {now.kind.description}"
        elif was.kind in _POSITIONAL and [*new].index(name) != at:
            yield f"{name} has moved"
    for name, now in new.items():
        was_required = name in old and old[name].default is Parameter.empty
        if now.default is Parameter.empty and now.kind not in _VARIADIC and not was_required:
            yield f"{name} is now required"


@pytest.mark.parametrize(
    ("function", "broken"),
    [
        (lambda a, b=0, c=0, d=0, **more: 0, []),
        (lambda a, b=0, *, c=0: 0, ["**options is gone"]),
        (lambda a, b=0, **more: 0, ["c is gone"]),
        (lambda a, *, b=0, c=0, **more: 0, ["b is now keyword-only"]),
        (lambda a, c=0, b=0, **more: 0, ["b has moved"]),
        (lambda a, b, *, c=0, d, **more: 0, ["b is now required", "d is now required"]),
    ],
)
def test_a_change_that_breaks_a_call_is_noticed(function, broken):
    assert [*broken_calls("a, b=..., *, c=..., **options", function)] == broken


@pytest.mark.parametrize("name", NAMES)
def test_a_name_imports_with_its_arguments_and_members(name):
    value, line = resolve_name(name), NAMES[name]
    if line["arguments"] is not None:
        assert [*broken_calls(line["arguments"], value)] == []
    if line["rest"]:
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        members = {*dir(value), *(each.name for each in fields)}
        assert {*listed("members", line["rest"])} <= members


@pytest.mark.parametrize(
    "package",
    ["encoder", "encoder.cubin", "reference_kernels", "strategies", "conformance"],
)
def test_what_a_package_exports_is_listed(package):
    assert {f"{package}.{name}" for name in import_module(package).__all__} <= {*NAMES}


def test_the_builders_load_when_asked_for_and_bring_their_subpackages():
    program = """
import sys, reference_kernels as rk
assert rk.Kernel and "reference_kernels.matmul" not in sys.modules
assert rk.matmul.admission.admit_matmul is rk.admit_matmul and not hasattr(rk, "nothing")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def flags_by_command(command, path):
    if hasattr(command, "list_commands"):
        context = command.context_class(command)
        for name in command.list_commands(context):
            yield from flags_by_command(command.get_command(context, name), f"{path} {name}")
    else:
        options = [each for each in command.params if each.param_type_name == "option"]
        yield path, {flag for each in options for flag in (*each.opts, *each.secondary_opts)}


def test_the_commands_have_exactly_the_listed_flags():
    assert dict(flags_by_command(typer.main.get_command(app), "sassgate")) == COMMANDS


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("--help", re.findall(r"--\S+", PLUGIN)),
        ("--markers", listed("markers", PLUGIN)),
        ("--fixtures", listed("fixtures", PLUGIN)),
    ],
)
def test_the_plugin_has_its_options_markers_and_fixtures(sassgate, query, expected):
    command = [sys.executable, "-m", "pytest", "-p", "conformance.plugin", query]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert {*expected} <= {*re.findall(r"(?m)^(?:  (?=-)|@pytest\.mark\.)?([\w-]+)", printed)}


def test_a_launch_waits_for_no_library_that_it_does_not_use():
    program = """
import sys, conformance, conformance.plugin, conformance.suite.harness.op_reports, strategies
conformance.launch("EXIT\\n", grid=1, block=1, args=[conformance.empty(4)])
assert not {"ml_dtypes", "torch", "triton"} & {*sys.modules}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
