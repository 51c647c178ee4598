"""The table from a mnemonic to its meaning."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from conformance.emulator.native import is_compiling
from conformance.emulator.step import Step

Meaning = Callable[[Step], None]
SEMANTICS: dict[str, Meaning] = {}
CONTROL_FLOW: dict[str, Callable[[Step], int | None]] = {}
"""These may return one of the outcomes in `threads.lanes`. A caller cannot replace them."""


def executes(*mnemonics: str, table: dict[str, Any] = SEMANTICS) -> Callable[[Any], Meaning]:
    """Called from a meaning that runs in Python, one of these runs as compiled code."""

    def register(function: Any) -> Meaning:
        @wraps(function)
        def meaning(step: Any) -> Any:
            return function(step) if is_compiling() else step.run_compiled(meaning)

        assert table.keys().isdisjoint(mnemonics), f"{mnemonics} has two meanings"
        table.update(dict.fromkeys(mnemonics, meaning))
        return meaning

    return register
