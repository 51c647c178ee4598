"""An implementation in Python, which is imported into this process."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from inspect import Parameter, signature
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

from conformance.shadowing import shadowed
from conformance.subjects.files import read_file
from conformance.subjects.implementations.calls import Call, call_seconds, known_functions, too_slow
from conformance.subjects.implementations.errors import (
    BadImplementation,
    CallTimedOut,
    Declined,
    ImplementationFailed,
)
from reference_kernels.model.user_code import described, is_users_file
from reports.text import shortened

_LONGEST_CAUSE = 2000
_IMPORT_SECONDS = 120  # Importing PyTorch can take most of a minute.


class _Alarm(BaseException):
    """No Exception, so that the user's own `except` does not swallow it."""


@contextmanager
def _running_users_code(seconds: float) -> Iterator[None]:
    """Keeps what it prints out of our results, and raises _Alarm if it takes too long."""

    def ring(*_: object) -> None:
        raise _Alarm

    with redirect_stdout(sys.stderr):
        if threading.current_thread() is not threading.main_thread():  # Only that gets signals.
            yield
            return
        handler = signal.signal(signal.SIGALRM, ring)
        timer = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)


class PythonGenerator:
    """A file in `folder`, or a module that is there or on the path."""

    def __init__(self, name: str, target: str, folder: Path) -> None:
        self._seconds = call_seconds()
        self._path = folder / target if target.endswith(".py") else None
        # Last, so that none of its neighbours takes the place of one of our packages.
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        source = read_file(self._path) if self._path else None
        try:
            # Bytecode would go stale if the file changed within a second, and kept its size.
            with (
                _running_users_code(_IMPORT_SECONDS),
                patch.object(sys, "dont_write_bytecode", True),
            ):
                self._module = import_module(target) if source is None else self._executed(source)
        except _Alarm:
            raise BadImplementation(f"{name} took over {_IMPORT_SECONDS} s to import") from None
        except (Exception, SystemExit) as error:
            causes = "; ".join([described(error, self._path), *shadowed([str(folder)])])
            raise BadImplementation(f"{name} cannot be imported: {causes}") from None
        self._spelled = self._path.stem if self._path else target
        self._file = Path(file) if (file := getattr(self._module, "__file__", None)) else None
        self.offered = frozenset(each for each in known_functions() if hasattr(self._module, each))
        for function in sorted(self.offered):
            if not callable(value := getattr(self._module, function)):
                kind = type(value).__name__
                raise BadImplementation(f"{function} in {name} must be a function, and is {kind}")

    def _executed(self, source: bytes) -> ModuleType:
        assert self._path
        taken = self._path.stem in sys.modules
        module = ModuleType("sassgate_implementation" if taken else self._path.stem)
        module.__file__ = str(self._path)
        sys.modules[module.__name__] = module  # A dataclass looks itself up there.
        exec(compile(source, self._path, "exec", dont_inherit=True), vars(module))
        return module

    def answer(self, call: Call) -> object:
        __tracebackhide__ = True
        function = getattr(self._module, call.function)
        keywords = {**call.keywords, **_required(function, call)}
        try:
            with _running_users_code(self._seconds):
                return function(*call.positional.values(), **keywords)
        except _Alarm:
            raise CallTimedOut(f"{call} {too_slow(self._seconds)}") from None
        except ValueError as refusal:
            raise Declined(described(refusal, self._file)) from refusal
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # Even sys.exit(0) and pytest.skip() are no answer.
            cause = shortened(described(error, self._file), _LONGEST_CAUSE)
            raise ImplementationFailed(
                f"{call} raised {cause}\nOnly a ValueError counts as a refusal."
            ) from error

    def repeat(self, call: Call, kernel_from: Call | None = None) -> str:
        if not kernel_from:
            return f"{self._spelled}.{call}"
        kernel = f"reference_kernels.{kernel_from}"
        if kernel_from.function in self.offered:
            kernel = f"the kernel of {self.repeat(kernel_from)}"
        return f"{self._spelled}.lower(kernel, {call.positional['arch']!r})  # on {kernel}"

    def files(self) -> dict[str, Path]:
        """Its own file, and the modules beside it that have been imported so far."""
        if not self._file:
            return {}
        depth = 0 if self._path else self._spelled.count(".") + hasattr(self._module, "__path__")
        root = self._file.resolve().parents[depth]
        named = (
            vars(each).get("__file__")
            for each in [*sys.modules.values()]
            if hasattr(each, "__dict__")
        )
        paths = {Path(each).resolve() for each in named if isinstance(each, str)}
        files = {
            path.relative_to(root).as_posix(): path
            for path in paths
            if path.is_relative_to(root) and is_users_file(path) and path.is_file()
        }
        return files | ({self._path.name: self._path} if self._path else {})

    def close(self) -> None:
        pass


def _required(function: Any, call: Call) -> dict[str, Any]:
    """The defaults of ours that the function does not have."""
    with suppress(ValueError, TypeError):  # A compiled function may have no signature.
        declared = signature(function).parameters.values()
        return {
            each.name: call.defaults[each.name]
            for each in declared
            if each.name in call.defaults and each.default is Parameter.empty
        }
    return {}
