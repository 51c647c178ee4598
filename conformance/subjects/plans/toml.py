"""A plan out of a TOML file. Paths in it are relative to the file."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from conformance.emulator.engine import allowances
from conformance.subjects.compiling import Flags
from conformance.subjects.files import read_file
from conformance.subjects.integers import MAX_DIGITS
from conformance.subjects.loading import load_kernel
from conformance.subjects.plans import expressions
from conformance.subjects.plans.functions import load_function
from conformance.subjects.plans.plan import Builder, KernelSource, Plan
from conformance.subjects.plans.sizes import span
from encoder.errors import BadInput
from reference_kernels import Kernel, Problem
from reference_kernels.model.arguments import typed_number
from reference_kernels.model.options import suggestion
from reference_kernels.problems import space_of
from strategies import problems
from strategies.data import KINDS

FORMAT = 1
MAX_BYTES = 2**20
MAX_KEY_PARTS = 8
MAX_TABLES = 1000
_LEAST_TOO_LONG = 10**MAX_DIGITS
_LAUNCH = ("code", "kernel", "arch", "include", "define", "grid", "block", "shared_bytes", "args")
_KEYS = ("format", "contract", "problem", "data", "allow", "strict", "function", *_LAUNCH)
_TYPES = {
    int: "an integer",
    str: "a string",
    list: "a list",
    dict: "a table",
    bool: "true or false",
}

_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MAX_KEY_PARTS}}}")
_OPENS_A_TABLE = re.compile(rf"(?m)^[ \t]*+\[|\{{|\.[ \t]*+{_KEY_PART}[ \t]*+=")

T = TypeVar("T")
Table = Mapping[str, Any]


def read_plan(
    path: Path, *, code: Path | None = None, kernel: str | None = None, flags: Flags | None = None
) -> Plan:
    """Reads a plan. `code` and `kernel` replace the file's own, and `flags` add to its own."""
    flags = flags or Flags()
    contents = read_file(path, MAX_BYTES)
    with _at(str(path)):
        table = _parsed(contents)
        version = _get(table, "format", int, FORMAT)
        if version != FORMAT:
            raise BadInput(f"it has format {version}, and this release reads {FORMAT}")
        _require_known(table, _KEYS)
        if "format" not in table:
            raise BadInput(f"format is missing; start the file with format = {FORMAT}")
        contract = _get(table, "contract", str)
        sizes = _sizes(_get(table, "problem", dict, {}), contract)
        kinds = _kinds(_get(table, "data", list, [*KINDS]))
        allow = sorted(allowances(_get(table, "allow", list, [])))
        strict = _get(table, "strict", bool, False)
        if "function" not in table:
            code = code or path.parent / _get(table, "code", str)
            kernel, flags = kernel or _get(table, "kernel", str, ""), _flags(table, path, flags)
            build = _launcher(table, contract, code, kernel, flags)
            launched = KernelSource(code, kernel, flags)
        elif code or kernel or flags != Flags() or any(key in table for key in _LAUNCH):
            raise BadInput(f"a function makes its own launch, so leave out {', '.join(_LAUNCH)}")
        else:
            build, launched = load_function(_get(table, "function", str), path.parent), None
    return Plan(build, contract, sizes, kinds, allow, launched, strict)


def _flags(table: Table, path: Path, given: Flags) -> Flags:
    folders = [path.parent / str(each) for each in _get(table, "include", list, [])]
    own = Flags.of(_get(table, "arch", str, "") or None, folders, _get(table, "define", list, []))
    return Flags(given.arch or own.arch, given.include + own.include, own.define + given.define)


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Says where in the file a BadInput arose."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from error


def _parsed(contents: bytes) -> Table:
    try:
        text = contents.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput("it is not text in UTF-8, as TOML must be") from None
    # tomllib takes memory by the square of a key's parts, and a kilobyte for each table.
    code = re.sub(r"(?m)^[ \t]*+#.*", "", text)
    if _LONG_KEY.search(code):
        raise BadInput(f"it has a key of more than {MAX_KEY_PARTS} dotted parts")
    if len(_OPENS_A_TABLE.findall(code)) > MAX_TABLES:
        raise BadInput(f"it has more than {MAX_TABLES} tables and dotted keys")
    try:
        table = tomllib.loads(text)
        too_long = _has_long_integer(table)
    except RecursionError:
        raise BadInput("it is nested too deeply") from None
    except ValueError as error:  # Bad syntax, or an integer of thousands of digits.
        raise BadInput(str(error)) from None
    if too_long:
        raise BadInput(f"it has an integer of more than {MAX_DIGITS} digits")
    return table


def _has_long_integer(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_long_integer, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and abs(value) >= _LEAST_TOO_LONG


def _require_known(table: Table, known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            raise BadInput(f"there is no key {key!r}; {suggestion(key, known)}")


def _get(table: Table, key: str, kind: type[T], default: T | None = None) -> T:
    value = _required(table, key) if default is None else table.get(key, default)
    if type(value) is not kind:
        raise BadInput(f"{key} must be {_TYPES[kind]}, and is {value!r}")
    return value


def _required(table: Table, key: str) -> Any:
    if key not in table:
        raise BadInput(f"{key} is missing")
    return table[key]


def _sizes(table: Table, contract: str) -> dict[str, Any]:
    known = space_of(contract).defaults
    with _at("[problem]"):
        if misplaced := [key for key in table if key in _KEYS]:
            raise BadInput(f"{misplaced[0]} belongs above this table")
        _require_known(table, known)
        sizes = {name: _choices(name, given) for name, given in table.items()}
        problems(contract, **sizes)
    return sizes


def _choices(name: str, given: Any) -> Any:
    if isinstance(given, list):
        raise BadInput(
            f"a list could mean a range or choices; write {name} = {{ min = 1, max = 9 }} "
            "or { one_of = [1, 9] }"
        )
    if not isinstance(given, dict):
        return given
    with _at(name):
        _require_known(given, ("min", "max", "multiple", "one_of"))
        if "one_of" in given:
            if len(given) > 1:
                raise BadInput("one_of stands alone")
            return _get(given, "one_of", list)
        limits = (
            _get(given, "min", int, 1),
            _get(given, "max", int),
            _get(given, "multiple", int, 1),
        )
    return span(name, *limits)


def _kinds(kinds: list[Any]) -> list[str]:
    if not kinds:
        raise BadInput("data is empty, so nothing would be tested")
    for kind in kinds:
        if kind not in KINDS:
            raise BadInput(f"there is no data {kind!r}; {suggestion(str(kind), KINDS)}")
    return kinds


def _launcher(table: Table, contract: str, code: Path, kernel: str, flags: Flags) -> Builder:
    least = Problem(contract)
    sizes = [name for name, value in least.values.items() if type(value) is int]
    arguments = [each.name for each in least.contract.arguments]

    def formulas(key: str, given: Any) -> list[expressions.Formula]:
        with _at(key):
            return [_formula(each, sizes) for each in (given if type(given) is list else [given])]

    grid, block = (formulas(key, _required(table, key)) for key in ("grid", "block"))
    (shared_bytes,) = formulas("shared_bytes", [table.get("shared_bytes", 0)])
    listed = _get(table, "args", list)
    with _at("args"):
        args = [_argument(each, sizes, arguments) for each in listed]

    def build(problem: Problem) -> Kernel:
        return load_kernel(
            code,
            kernel or None,
            grid=[each(problem.values) for each in grid],
            block=[each(problem.values) for each in block],
            args=[each(problem.values) for each in args],
            shared_bytes=shared_bytes(problem.values),
            contract=problem.contract,
            arch=flags.arch,
            include=flags.include,
            define=flags.define,
        )

    return build


def _formula(given: Any, sizes: Collection[str]) -> expressions.Formula:
    if type(given) not in (int, str):
        raise BadInput(f"{given!r} is neither an integer nor an expression in quotes")
    return expressions.parse(str(given), sizes)


def _argument(
    given: Any, sizes: Collection[str], arguments: Collection[str]
) -> Callable[[Mapping[str, int]], object]:
    """A number, a contract's argument, or an expression with an optional type, as in `i64:n`."""
    if isinstance(given, int | float) or (isinstance(given, str) and given in arguments):
        return lambda _: given
    if not isinstance(given, str):
        raise BadInput(f"{given!r} is neither a number nor a string")
    type_name, _, text = given.rpartition(":")
    formula = expressions.parse(text, sizes, arguments)
    if not type_name:
        return formula
    typed_number(repr(given), type_name.strip(), 0)
    return lambda values: typed_number(repr(given), type_name.strip(), formula(values))
