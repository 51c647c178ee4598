"""Two programs compared, instruction by instruction."""

import difflib
from collections.abc import Iterator
from itertools import islice

from encoder.arch import Arch
from encoder.errors import EncodingError
from encoder.image import words
from encoder.instruction import decode

_MOST_LINES = 80


def instruction_diff(
    old: tuple[str, bytes], new: tuple[str, bytes], arch: Arch, *, controls: bool = True
) -> str:
    """A unified diff of two images, each given with its title. A long one is cut."""
    (old_title, before), (new_title, after) = old, new
    listings = [*_lines(before, arch, controls)], [*_lines(after, arch, controls)]
    lines = difflib.unified_diff(*listings, old_title, new_title, n=2, lineterm="")
    shown = [*islice(lines, _MOST_LINES)]
    if left_out := sum(1 for _ in lines):
        shown.append(f"... and {left_out} more lines")
    return "\n".join(shown)


def _lines(image: bytes, arch: Arch, controls: bool) -> Iterator[str]:
    for word in words(image):
        try:
            each = decode(word, arch)
        except EncodingError:
            yield f".inst {word:#034x}"
        else:
            yield f"{each.control} {each} ;" if controls else f"{each} ;"
