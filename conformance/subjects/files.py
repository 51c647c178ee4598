"""Reading a user's file of code, and telling a cubin, SASS text and raw words apart."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from encoder import EncodingError
from encoder.binary import MAX_FILE_BYTES
from encoder.errors import BadInput


def read_input(path: Path) -> bytes:
    """The contents of a file, or of standard input if the path is `-`."""
    return read_stream(sys.stdin.buffer, name_of(path)) if str(path) == "-" else read_file(path)


def name_of(path: Path) -> str:
    return "<stdin>" if str(path) == "-" else str(path)


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        size = path.stat().st_size
    except ValueError:  # It has a NUL, or a character that the file system cannot encode.
        raise BadInput(f"no file can have the name {str(path)!r}") from None
    _require_within(size, str(path), limit)
    with path.open("rb") as file:
        return read_stream(file, str(path), limit)


def read_stream(stream: BinaryIO, name: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """Reads no further than the limit, since a pipe has no size to ask for."""
    contents = stream.read(limit + 1)
    _require_within(len(contents), name, limit)
    return contents


def _require_within(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise BadInput(f"{name} is larger than the limit of {limit // 2**20} MiB")


def is_elf(contents: bytes) -> bool:
    return contents[:4] == b"\x7fELF"


def is_text(contents: bytes) -> bool:
    """Whether it is text: it has no zero byte, as raw words nearly always do, or it is UTF-16."""
    return not is_elf(contents) and (
        b"\0" not in contents or contents[:2] in (b"\xff\xfe", b"\xfe\xff")
    )


def as_text(contents: bytes, name: str) -> str:
    if b"\0" in contents:
        raise BadInput(f"{name} is binary or UTF-16, and not SASS text in UTF-8")
    # Only a comment can hold anything but ASCII, so a stray byte does no harm.
    return contents.decode(errors="replace")


@contextmanager
def reading(contents: bytes, name: str) -> Iterator[None]:
    """Puts the file's name on an error, or says what the file is if it is no machine code."""
    from encoder.cubin.elf import foreign

    other = foreign(contents) if contents and not is_elf(contents) else None
    # Text gets its chance first, since a comment may quote CUDA or PTX.
    if other and not is_text(contents):
        raise BadInput(f"{name} is {other}")
    try:
        yield
    except EncodingError as error:
        if other:
            raise BadInput(f"{name} is {other}") from None
        if error.line is None:
            raise EncodingError(f"{name}: {error}") from None
        raise
