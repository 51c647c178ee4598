"""The values that one size or option of a problem may take, and their text as in `--set`."""

import re
from collections.abc import Sequence

from conformance.subjects.integers import parse_decimal
from encoder.errors import BadInput

SizeChoices = Sequence[int | str | bool]

_RANGE = re.compile(r"(\d+)\.\.(\d+)(?::(\d+))?")
_TRUTHS = {"true": True, "false": False}


def span(name: str, least: int, most: int, multiple: int) -> range:
    """The multiples of `multiple` from `least` to `most`, of which there must be one."""
    if multiple < 1:
        raise BadInput(f"the multiple of {name} must be at least 1, and is {multiple}")
    values = range(least + -least % multiple, most + 1, multiple)
    if not values:
        raise BadInput(f"{name} has no multiple of {multiple} from {least} to {most}")
    return values


def parse_choices(name: str, text: str) -> SizeChoices:
    """Reads `64`, `32,64`, `1..96`, `8..96:8`, or words such as `AB,ABt`."""
    if limits := _RANGE.fullmatch(text):
        return span(name, *map(parse_decimal, limits.groups("1")))
    words = [word.strip() for word in text.split(",")]
    return [
        parse_decimal(word) if word.isdecimal() else _TRUTHS.get(word.lower(), word)
        for word in words
    ]


def format_choices(values: object) -> str:
    """The text that `parse_choices` reads as these values."""
    if isinstance(values, range) and len(values) > 1:
        step = f":{values.step}" if values.step > 1 else ""
        return f"{values[0]}..{values[-1]}{step}"
    return ",".join(map(str, values)) if isinstance(values, range | list | tuple) else str(values)
