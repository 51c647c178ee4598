"""Giving a cubin's `__constant__` variables other contents."""

from collections.abc import Mapping

from encoder.cubin import elf
from encoder.cubin.linking import USER_BANK
from encoder.cubin.names import choose
from encoder.errors import EncodingError


def with_constants(data: bytes, values: Mapping[str, bytes]) -> bytes:
    """The cubin, with these `__constant__` variables starting with other bytes."""
    file, changed = elf.parse(data), bytearray(data)
    home = file.index(USER_BANK) if file.find(USER_BANK) else None
    symbols = {s.name: s for s in file.symbols if s.section == home and s.type == elf.OBJECT}
    for name, value in values.items():
        symbol = symbols[choose(symbols, name, "__constant__ variable")]
        if len(value) > symbol.size:
            raise EncodingError(
                f"the constant {name} has {symbol.size} bytes, and got {len(value)}"
            )
        bank = file.section(USER_BANK)
        if symbol.value + symbol.size > len(bank.data):
            raise EncodingError(f"{symbol.name} runs past the end of {bank.name}")
        start = bank.offset + symbol.value
        changed[start : start + len(value)] = value
    return bytes(changed)
