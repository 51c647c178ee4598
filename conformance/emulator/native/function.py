"""The LLVM function that is being written, as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

FAILED = -(2**63)
"""What every function returns while a Python exception is on its way out through it."""

_WRITING: ContextVar["Function | None"] = ContextVar("writing", default=None)


class Function:
    """It takes and returns 64-bit integers, whatever they stand for."""

    def __init__(self, symbol: str, arity: int) -> None:
        self.symbol = symbol
        self.parameters = [f"%p{at}" for at in range(arity)]
        self.callees: set[str] = set()
        """Our own functions, which must be loaded before this one."""
        self.is_reachable = True
        """Whether anything leads to the place where the next instruction would go."""
        self._numbers = count()
        self._preamble: dict[str, None] = {}
        self._stack: list[str] = []
        self._body: list[str] = []
        self._targets: set[str] = set()

    def do(self, instruction: str) -> None:
        self._body.append(instruction)

    def value(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.do(f"{name} = {instruction}")
        return name

    def on_stack(self, type_: str) -> str:
        name = f"%s{next(self._numbers)}"
        self._stack.append(f"{name} = alloca {type_}, align 32")
        return name

    def string(self, text: str) -> str:
        name, raw = f"@text{next(self._numbers)}", text.encode() + b"\0"
        escaped = "".join(f"\\{byte:02x}" for byte in raw)
        self.declare(f'{name} = private constant [{len(raw)} x i8] c"{escaped}"')
        return name

    def declare(self, line: str) -> None:
        self._preamble[line] = None

    def call(self, result: str, symbol: str, *arguments: tuple[str, str]) -> str:
        """Each argument is a type and a value."""
        self.declare(f'declare {result} @"{symbol}"({", ".join(each for each, _ in arguments)})')
        text = f'call {result} @"{symbol}"({", ".join(map(" ".join, arguments))})'
        if result != "void":
            return self.value(text)
        self.do(text)
        return ""

    # Control flow

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def jump(self, label: str) -> None:
        self._end(f"br label %{label}", label)

    def branch(self, condition: str, yes: str, no: str) -> None:
        self._end(f"br i1 {condition}, label %{yes}, label %{no}", yes, no)

    def leave(self, result: str) -> None:
        self._end(f"ret i64 {result}")

    def fail_if(self, condition: str) -> None:
        self.branch(condition, "failed", otherwise := self.label())
        self.enter(otherwise)

    def enter(self, label: str) -> None:
        """Goes on at a label, into which the code so far falls."""
        self.jump(label)
        if label in self._targets:
            self.do(f"{label}:")
            self.is_reachable = True

    def _end(self, terminator: str, *targets: str) -> None:
        if self.is_reachable:
            self.do(terminator)
            self._targets.update(targets)
            self.is_reachable = False

    def finished(self) -> str:
        """A module of this one function."""
        self.leave("0")
        parameters = ", ".join(f"i64 {each}" for each in self.parameters)
        heading = f'define i64 @"{self.symbol}"({parameters}) nounwind {{'
        ending = f"failed:\nret i64 {FAILED}\n}}"
        return "\n".join([*self._preamble, heading, *self._stack, *self._body, ending])


@contextmanager
def writing(function: Function) -> Iterator[None]:
    token = _WRITING.set(function)
    try:
        yield
    finally:
        _WRITING.reset(token)


def is_compiling() -> bool:
    return _WRITING.get() is not None


def current() -> Function:
    function = _WRITING.get()
    assert function, "no code is being compiled"
    return function
