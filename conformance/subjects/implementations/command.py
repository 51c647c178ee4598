"""An implementation in any language: a process that reads and writes lines of JSON.

docs/your-implementation.md states the protocol.
"""

import json
import shlex
import textwrap
from pathlib import Path
from typing import Any, NoReturn

from conformance.subjects.implementations.calls import (
    MAX_CODE_BYTES,
    Call,
    call_seconds,
    known_functions,
    too_slow,
)
from conformance.subjects.implementations.errors import (
    BadImplementation,
    CallTimedOut,
    Declined,
    ImplementationFailed,
)
from conformance.subjects.implementations.process import LineProcess, NoReply
from reference_kernels import Kernel
from reference_kernels.model.options import suggestion
from reports.errors import BadRecord
from reports.stored import parse_json
from reports.text import shortened

PROTOCOL = 1
MAX_REPLY_BYTES = 2 * MAX_CODE_BYTES + 2**20
_OFFERS = Call("offers", {})
_LONGEST_SHOWN = 400


class CommandGenerator:
    """Runs a command in `folder`, with no shell, and starts it again after any failure."""

    def __init__(self, command: str, folder: Path) -> None:
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise BadImplementation(f"cannot read the command {command}: {error}") from None
        if not self._words:
            raise BadImplementation("the implementation's command is empty")
        self._command, self._folder, self._seconds = command, folder, call_seconds()
        self._process: LineProcess | None = None
        try:
            self.offered = self._offers()
        except ImplementationFailed as error:
            raise BadImplementation(str(error)) from None

    def _offers(self) -> frozenset[str]:
        reply = self._reply_to(_OFFERS)
        version, names, known = reply.get("protocol"), reply.get("offers"), known_functions()
        if type(version) is not int or not isinstance(names, list):
            self._fail(_OFFERS, f'must reply with "protocol" and "offers", not {_shown(reply)}')
        if version != PROTOCOL:
            self._fail(_OFFERS, f"speaks protocol {version}, and this release speaks {PROTOCOL}")
        for name in names:
            if name not in known:
                self._fail(_OFFERS, f"offers {_shown(name)}; {suggestion(str(name), known)}")
        return frozenset(names)

    def answer(self, call: Call) -> object:
        __tracebackhide__ = True
        match reply := self._reply_to(call):
            case {"refused": str(reason), **rest} if not {"words", "admitted"} & {*rest}:
                raise Declined(shortened(reason, _LONGEST_SHOWN))
            case {"error": reason}:
                self._fail(call, f"reported an error: {shortened(str(reason), _LONGEST_SHOWN)}")
            case {"admitted": bool(verdict)} if "refused" not in reply:
                return verdict
            case {"words": str(digits)} if "refused" not in reply:
                try:
                    return bytes.fromhex(digits)
                except ValueError as error:
                    self._fail(call, f'replied with "words" that are not bytes in hex: {error}')
        expected = '"words", "admitted" or "refused"'
        return self._fail(call, f"must reply with one of {expected}, not {_shown(reply)}")

    def _reply_to(self, call: Call) -> dict[str, Any]:
        __tracebackhide__ = True
        try:
            self._process = self._process or LineProcess(self._words, self._folder)
        except OSError as error:
            raise ImplementationFailed(f"cannot start {self._words[0]}: {error.strerror}") from None
        try:
            line = self._process.exchange(_request(call).encode(), self._seconds, MAX_REPLY_BYTES)
        except TimeoutError:
            self._fail(call, too_slow(self._seconds), CallTimedOut)
        except NoReply as error:
            self._fail(call, str(error))
        except BaseException:  # Its reply would be taken for that to the next request.
            self.close()
            raise
        try:
            return parse_json(line, MAX_REPLY_BYTES)
        except BadRecord as error:
            self._fail(call, f"replied {line[:80]!r}, which is no JSON object ({error})")

    def _fail(
        self, call: Call, what: str, kind: type[ImplementationFailed] = ImplementationFailed
    ) -> NoReturn:
        """Ends the process, so that the next call starts it again, and says what it did."""
        __tracebackhide__ = True
        process, self._process = self._process, None
        assert process
        process.stop()
        stderr = textwrap.indent(process.end_of_stderr, "    ")
        raise kind(
            f"{self._command} {what}\n"
            f"The request was: {shortened(_request(call), _LONGEST_SHOWN)}\n"
            + (f"The end of its stderr:\n{stderr}" if stderr else "Its stderr was empty.")
        ) from None

    def repeat(self, call: Call, kernel_from: Call | None = None) -> str:
        if kernel_from:  # The request holds all the code, and is too long to paste.
            return f"{self._command}  # lower to {call.positional['arch']} of {kernel_from}"
        return f"echo {shlex.quote(_request(call))} | {self._command}"

    def files(self) -> dict[str, Path]:
        """Those that the command names by a path inside the folder."""
        paths = [Path(word) for word in self._words if len(word) < 256]
        inside = (each for each in paths if not each.is_absolute() and ".." not in each.parts)
        return {
            each.as_posix(): self._folder / each
            for each in inside
            if (self._folder / each).is_file()
        }

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop(gently=True)


def _request(call: Call) -> str:
    request = {"protocol": PROTOCOL, "call": call.function}
    return json.dumps(request | {"arguments": {**call.positional, **call.keywords}}, default=_plain)


def _plain(kernel: Kernel) -> dict[str, Any]:
    return {
        "words": kernel.image.hex(),
        "parameters": [
            {"name": each.name, "offset": kernel.parameter_base + each.offset, "size": each.size}
            for each in kernel.parameters
        ],
        **{name: getattr(kernel, name) for name in ("grid", "block", "registers", "shared_bytes")},
    }


def _shown(value: object) -> str:
    return shortened(json.dumps(value), _LONGEST_SHOWN)
