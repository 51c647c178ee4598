"""The translations, by mnemonic."""

from collections.abc import Callable

from encoder.ptx.emitter import Emitter

Translation = Callable[[Emitter], None]
TRANSLATIONS: dict[str, Translation] = {}


def translates(*mnemonics: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        assert TRANSLATIONS.keys().isdisjoint(mnemonics), f"{mnemonics} is translated twice"
        TRANSLATIONS.update(dict.fromkeys(mnemonics, translation))
        return translation

    return register
