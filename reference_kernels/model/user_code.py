"""Telling what a user's own Python raised from what sassgate raised while that code called it."""

import sysconfig
import traceback
from pathlib import Path

_HOME = Path(__file__).resolve().parents[2]
_OURS = [
    _HOME / name
    for name in ("encoder", "reference_kernels", "strategies", "conformance", "reports")
]
_LIBRARIES = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
_MISUSE = (TypeError, AttributeError, KeyError, OSError)
"""What our code raises when it is handed the wrong thing."""


def is_users_file(path: Path) -> bool:
    """Whether it is neither ours nor part of an installed library."""
    return not any(path.is_relative_to(each) for each in (*_OURS, *_LIBRARIES))


def arose_in_sassgate(error: BaseException) -> bool:
    """Whether an error that came out of the user's code began in ours, and was no misuse of it.

    The error must have been caught by the function that called the user's code.
    """
    if isinstance(error, _MISUSE):
        return False
    _, *frames = traceback.extract_tb(error.__traceback__)
    for frame in reversed(frames):
        folders = Path(frame.filename).resolve().parents
        if any(each in folders for each in _OURS):
            return True
        if not frame.filename.startswith("<") and not any(each in folders for each in _LIBRARIES):
            return False
    return False


def described(error: BaseException, source: Path | None) -> str:
    """The error on one line, with the last line of `source` that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if source and Path(each.filename).resolve() == source.resolve()]
    place = f" at line {own[-1].lineno}" if own else ""
    try:
        message = " ".join(str(error).split())
    except Exception:  # Its __str__ is the user's code too.
        message = "its message cannot be printed"
    return f"{type(error).__name__}{place}: {message}"
