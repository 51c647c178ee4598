"""Where compiled code is kept between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "sassgate"


def private_cache_folder(name: str) -> Path | None:
    """A folder for code that this process will run, or None if others could write to it."""
    try:
        folder = cache_folder() / name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except (OSError, RuntimeError):  # The latter is how a missing home folder is reported.
        return None
    return folder if status.st_uid == os.getuid() and not status.st_mode & 0o077 else None
