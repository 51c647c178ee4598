"""The table from a mnemonic to its meaning."""

from collections.abc import Callable

from conformance.emulator.step import Step

Meaning = Callable[[Step], None]
SEMANTICS: dict[str, Meaning] = {}


def executes(*mnemonics: str) -> Callable[[Meaning], Meaning]:
    def register(meaning: Meaning) -> Meaning:
        assert SEMANTICS.keys().isdisjoint(mnemonics), f"{mnemonics} has two meanings"
        SEMANTICS.update(dict.fromkeys(mnemonics, meaning))
        return meaning

    return register
