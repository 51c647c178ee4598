"""The table from a mnemonic to its meaning."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.emulator.native import is_compiling
from conformance.emulator.step import Step
from encoder.arch import SM86
from encoder.instruction import Instruction
from encoder.table import entries
from encoder.table.uniform import twin_name

Meaning = Callable[[Step], None]
SEMANTICS: dict[str, Meaning] = {}
CONTROL_FLOW: dict[str, Meaning] = {}
"""These may return one of the outcomes in `threads.lanes`. A caller cannot replace them."""
_KNOWN = frozenset(form.mnemonic for form in entries(SM86))
"""Those of every architecture."""


@dataclass(frozen=True, eq=False)
class CompiledMeaning:
    """It runs as compiled code, even where a meaning that runs in Python calls it."""

    function: Callable[[Step], Any]
    name: str
    """What its code is cached under."""

    def __call__(self, step: Any) -> Any:
        return self.function(step) if is_compiling() else step.run_compiled(self)


def is_control_flow(instruction: Instruction) -> bool:
    return CONTROL_FLOW.get(instruction.mnemonic) is not None


def compiled(function: Meaning, name: str) -> Meaning:
    """For a meaning outside this package. With its file, `name` must settle all that it does."""
    source = Path(inspect.getfile(function)).read_bytes()
    return CompiledMeaning(function, f"{name} {hashlib.sha256(source).hexdigest()}")


def executes(*mnemonics: str, table: dict[str, Meaning] = SEMANTICS) -> Callable[[Any], Meaning]:
    """A meaning serves the uniform twins of its mnemonics too."""
    names = (*mnemonics, *filter(_KNOWN.__contains__, map(twin_name, mnemonics)))

    def register(function: Any) -> Meaning:
        assert table.keys().isdisjoint(names), f"{mnemonics} has two meanings"
        table.update(dict.fromkeys(names, meaning := CompiledMeaning(function, function.__name__)))
        return meaning

    return register
