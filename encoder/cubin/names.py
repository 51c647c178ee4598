"""Finding a symbol by the name that it has in C++ source."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches

from encoder.errors import EncodingError

_START = re.compile(r"_Z(N?)")
_LENGTH = re.compile(r"L?([1-9]\d{0,4})", re.ASCII)
_LOCAL_LENGTH, _DISCRIMINATOR = re.compile(r"E([1-9]\d{0,3})", re.ASCII), re.compile(r"[_\d]*")
_TYPES = {"b": "bool", "c": "char", "s": "short", "i": "int", "j": "unsigned", "l": "long"}
_TYPES |= {"f": "float", "d": "double", "6__half": "half"}
_ARGUMENT = rf"L([a-z])(n?\d+)E|({'|'.join(_TYPES)})"
_ARGUMENTS = re.compile(rf"I((?:{_ARGUMENT})+)E", re.ASCII)
_MOST_LISTED = 12


def source_name(symbol: str) -> str:
    """`ops::scale<4>` for `_ZN3ops5scaleILi4EEEvPf`.

    Of the Itanium ABI's mangling this reads scopes, and template arguments if all are numbers or
    plain types. Other arguments are left out.
    """
    if not (start := _START.match(symbol)):
        return symbol
    parts: list[str] = []
    at = start.end()
    while (length := _LENGTH.match(symbol, at)) and (start[1] or not parts):
        at = length.end() + int(length[1])
        parts.append(symbol[length.end() : at])
    name = "::".join(part for part in parts if not part.startswith(("_GLOBAL__N", "_INTERNAL_")))
    if arguments := _ARGUMENTS.match(symbol, at):
        name += f"<{','.join(_argument(*each) for each in re.findall(_ARGUMENT, arguments[1]))}>"
    return name or symbol


def local_name(symbol: str) -> str:
    """`tile` for `_ZZ6kernelPfE4tile`, a variable of a function. Others are as in `source_name`."""
    if symbol.startswith("_ZZ"):
        for length in reversed([*_LOCAL_LENGTH.finditer(symbol)]):
            name, rest = (
                symbol[length.end() :][: int(length[1])],
                symbol[length.end() + int(length[1]) :],
            )
            if len(name) == int(length[1]) and _DISCRIMINATOR.fullmatch(rest):
                return name
    return source_name(symbol)


def _argument(kind: str, number: str, plain_type: str) -> str:
    if kind == "b":
        return "false" if number == "0" else "true"
    return _TYPES.get(plain_type) or number.replace("n", "-")


def readable(symbols: Collection[str]) -> dict[str, str]:
    """A name for each symbol that `choose` takes: as in the source, unless two share that."""
    names = {symbol: source_name(symbol) for symbol in symbols}
    uses = Counter(names.values())
    return {symbol: name if uses[name] == 1 else symbol for symbol, name in names.items()}


def matching(symbols: Collection[str], wanted: str | None) -> list[str]:
    """The symbols that may be meant. Scopes and template arguments may be left out."""
    if wanted is None or wanted in symbols:
        return [*symbols] if wanted is None else [wanted]
    spelled = "".join(wanted.split())
    pattern = re.compile(rf"(.*::)?{re.escape(spelled)}(<.*>)?")
    exact = [each for each in symbols if source_name(each) == spelled]
    return exact or [each for each in symbols if pattern.fullmatch(source_name(each))]


def choose(
    symbols: Collection[str], wanted: str | None, what: str, holder: str = "the cubin"
) -> str:
    """The one symbol that is meant."""
    if len(matches := matching(symbols, wanted)) == 1:
        return matches[0]
    names = readable(symbols)
    if matches:
        called = "" if wanted is None else f" called {wanted}"
        listed = _listed([names[each] for each in matches])
        raise EncodingError(f"{holder} has {len(matches)} {what}s{called}; name one of {listed}")
    close = get_close_matches(str(wanted), names.values(), n=1)
    hint = f"did you mean {close[0]}?" if close else f"it has {_listed(names.values()) or 'none'}"
    raise EncodingError(f"{holder} has no {what} {wanted!r}; {hint}")


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(sorted(names)[:_MOST_LISTED]) + more
