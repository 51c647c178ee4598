"""Writing a file whole or not at all, and one writer at a time."""

import errno
import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Opens a temporary file, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    target = _resolved(path)  # A link stays a link.
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, contents: bytes) -> None:
    with replacing(path) as file:
        file.write(contents)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other writers out. It locks the file's folder, since the file itself is replaced."""
    folder = _resolved(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _resolved(path: Path) -> Path:
    try:
        return path.resolve()
    except RuntimeError:  # Before Python 3.13, that is how a loop of links is reported.
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path)) from None


def cause_of(error: Exception) -> str:
    """The file and what is wrong with it, without Python's `[Errno 2]`."""
    if isinstance(error, OSError) and error.filename:
        is_no_folder = isinstance(error, FileExistsError)
        return f"{error.filename}: {'Not a directory' if is_no_folder else error.strerror}"
    return str(error)
