"""Known failures: a file with one gate and its reason on each line."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from conformance.subjects.files import read_file
from encoder.errors import BadInput

_MOST_BYTES = 2**20
_MOST_NAMED = 3


class KnownFailure(NamedTuple):
    """`place` is the file and line. In `pattern`, `*` stands for any text."""

    place: str
    pattern: str
    reason: str

    def matches(self, test: str) -> bool:
        """A pattern may leave out the test's file, and its parameters."""
        spellings = {test, test.partition("[")[0]}
        spellings |= {each.partition("::")[2] for each in spellings}
        return any(_fits(self.pattern, each) for each in spellings)


def _fits(pattern: str, text: str) -> bool:
    # Brackets hold a test's parameters here, and not a set of characters.
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def read_xfails(path: Path | None) -> list[KnownFailure]:
    known = []
    try:
        text = read_file(path, _MOST_BYTES).decode("utf-8-sig") if path else ""
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not text in UTF-8: {error}") from None
    for number, line in enumerate(text.splitlines(), start=1):
        pattern, _, reason = (each.strip() for each in line.partition("#"))
        if pattern and not reason:
            raise BadInput(f"{path}:{number} gives no reason; write it as: GATE  # the reason")
        if pattern:
            known.append(KnownFailure(f"{path}:{number}", pattern, reason))
    return known


def unmatched(known: Iterable[KnownFailure], tests: list[str]) -> Iterator[str]:
    """A warning for each entry that lists none of the gates that exist."""
    for entry in known:
        if not any(map(entry.matches, tests)):
            yield f"{entry.place}: {entry.pattern} matches no gate"


def passing(known: Iterable[KnownFailure], passed: list[str]) -> Iterator[str]:
    """A warning for each entry that lists a gate which passed."""
    for entry in known:
        if tests := sorted(filter(entry.matches, passed)):
            more = f" and {len(tests) - _MOST_NAMED} more" if len(tests) > _MOST_NAMED else ""
            named = ", ".join(tests[:_MOST_NAMED]) + more
            yield f"{entry.place}: {named} passed, though listed as a known failure"
