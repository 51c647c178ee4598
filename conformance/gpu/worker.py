"""A process of its own for the driver.

After an illegal access, every later CUDA call fails until the process ends, and a kernel that hangs
can be stopped in no other way. So one job that goes wrong costs a restart and nothing more.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Concatenate, ParamSpec, TypeVar

from conformance.gpu.driver import Driver
from conformance.gpu.errors import GpuUnavailable

Arguments = ParamSpec("Arguments")
T = TypeVar("T")
_STARTUP_SECONDS = 120


class WorkerLost(RuntimeError):
    """The worker died, or was killed at its deadline."""

    def __init__(self, reason: str, *, timed_out: bool) -> None:
        super().__init__(reason)
        self.timed_out = timed_out


class Worker:
    """Starts that process when a job needs it, and ends it when one goes wrong."""

    def __init__(self, ordinal: int) -> None:
        self._ordinal = ordinal
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def call(
        self,
        deadline: float,
        job: Callable[Concatenate[Driver, Arguments], T],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> T:
        """Run a module-level function there. It gets the driver as its first argument."""
        try:
            connection = self._running[1] if self._running else self._start()
            connection.send((job, arguments, options))
            result: T = self._receive(connection, deadline)
        except BaseException:
            self.stop()
            raise
        return result

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        # Not multiprocessing's own start, which would import the user's main module again.
        code = "import gc; gc.set_threshold(20_000); "  # Or it starts a fifth slower.
        code += f"from {__name__} import serve; serve({theirs.fileno()}, {self._ordinal})"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", code], pass_fds=[theirs.fileno()], env=environment
        )
        theirs.close()
        self._running = process, ours
        try:
            self._receive(ours, _STARTUP_SECONDS)
        except WorkerLost as error:
            raise GpuUnavailable(f"the CUDA driver did not start: {error}") from None
        return ours

    def _receive(self, connection: Connection, deadline: float) -> Any:
        if not connection.poll(deadline):
            raise WorkerLost(f"no answer came within {deadline:g} s", timed_out=True)
        try:
            error, result = connection.recv()
        except (EOFError, ConnectionError):
            raise WorkerLost("the worker process died", timed_out=False) from None
        if error:
            raise error
        return result

    def stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            connection.close()
            process.kill()
            process.wait()


def serve(descriptor: int, ordinal: int) -> None:
    connection = Connection(descriptor)
    try:
        driver = Driver(ordinal)
        connection.send((None, None))
        while True:
            job, arguments, options = connection.recv()
            connection.send((None, job(driver, *arguments, **options)))
    except (EOFError, KeyboardInterrupt):
        return
    except Exception as error:
        connection.send((error, None))
