"""A long-lived process that answers each line with a line."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_KEPT_STDERR_BYTES = 2000
_CHUNK_BYTES = 2**16
_SECONDS_TO_END = 1


class NoReply(Exception):
    """The process gave no whole line, or more than one. The message says what it did."""


class LineProcess:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        pipe = subprocess.PIPE
        # In a session of its own, so that its children can be ended with it.
        self._process = process = subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._pipes = [each for each in (process.stdin, process.stdout, process.stderr) if each]
        self._in, self._out, self._error = (each.fileno() for each in self._pipes)
        for each in self._pipes:
            os.set_blocking(each.fileno(), False)
        self._stderr = b""

    @property
    def end_of_stderr(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    def exchange(self, line: bytes, seconds: float, most_bytes: int) -> bytes:
        """Sends a line, and returns the reply. Raises TimeoutError or NoReply."""
        if stray := (self._read(self._out) or b"").strip():
            raise NoReply(f"had written {stray[:80]!r} after its last reply")
        deadline, unsent, reply = time.monotonic() + seconds, line + b"\n", bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(self._in, selectors.EVENT_WRITE)
            selector.register(self._out, selectors.EVENT_READ)
            selector.register(self._error, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0:
                ready = {key.fd for key, _ in selector.select(left)}
                if self._in in ready and not (unsent := self._write(unsent)):
                    selector.unregister(self._in)
                if self._error in ready and self._read_stderr() == b"":
                    selector.unregister(self._error)
                if self._out not in ready or (chunk := self._read(self._out)) is None:
                    continue
                if not chunk:
                    raise NoReply(self._how_it_ended())
                reply += chunk
                if len(reply) > most_bytes:
                    raise NoReply(f"gave a reply of over {most_bytes // 2**20} MiB")
                if b"\n" in chunk:
                    return _only_line(bytes(reply))
        raise TimeoutError

    def stop(self, *, gently: bool = False) -> None:
        """Ends it and its children. `gently` first gives it a moment to see its input end."""
        self._pipes[0].close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END if gently else 0)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._read_stderr()
        for each in self._pipes:
            each.close()

    def _write(self, unsent: bytes) -> bytes:
        try:
            return unsent[os.write(self._in, unsent[:_CHUNK_BYTES]) :]
        except BrokenPipeError:  # Its output tells how it ended.
            return b""

    def _read(self, descriptor: int) -> bytes | None:
        """What is there: None if nothing is yet, and no bytes at the end."""
        try:
            return os.read(descriptor, _CHUNK_BYTES)
        except BlockingIOError:
            return None

    def _read_stderr(self) -> bytes | None:
        chunk = self._read(self._error)
        self._stderr = (self._stderr + (chunk or b""))[-_KEPT_STDERR_BYTES:]
        return chunk

    def _how_it_ended(self) -> str:
        try:
            status = self._process.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            return "closed its output"
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"


def _only_line(reply: bytes) -> bytes:
    line, _, rest = reply.partition(b"\n")
    if rest.strip():
        raise NoReply(f"wrote more than one line, of which the first is {line[:80]!r}")
    return line
