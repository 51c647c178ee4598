"""The constant banks of a cubin, and the `__device__` variables whose addresses they hold."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from encoder.arch import Arch
from encoder.arch.limits import MAX_BANK_BYTES
from encoder.binary import MAX_FILE_BYTES, ConstantBank, Variable
from encoder.bits import WORD_BYTES
from encoder.cubin import elf
from encoder.cubin.names import choose
from encoder.errors import EncodingError
from encoder.image import words
from encoder.instruction import decode
from encoder.operands import RZ, Constant

_BANKS = range(1, 18)
_USER_BANK = ".nv.constant3"
_VARIABLE_SECTIONS = (".nv.global", ".nv.global.init")
_ADDRESS_TYPES = (2, 4)
"""Measured: R_CUDA_64 and R_CUDA_G64, the global and the generic address, which are equal."""
_ADDRESS_BYTES = 8
_HALF_ADDRESS_TYPES = {56: 0, 57: 1}
"""Measured: R_CUDA_ABS32_LO_32 and R_CUDA_ABS32_HI_32, which fill an instruction's immediate."""


def read_data(
    file: elf.Elf, kernel: str, code: bytes, arch: Arch
) -> tuple[tuple[ConstantBank, ...], tuple[Variable, ...]]:
    """The banks and variables that this kernel's code reads, of those that its file shares."""
    sections = {
        number: section
        for number in _BANKS
        for name in (f".nv.constant{number}", f".nv.constant{number}.{kernel}")
        if (section := file.find(name))
    }
    reads = _constants_read(code, arch) if sections else set()
    banks, pointers = [], defaultdict(list)
    for number, section in sections.items():
        if not any(bank == number for bank, _ in reads):
            continue
        if section.unstored or section.size > MAX_BANK_BYTES:
            raise EncodingError(f"{section.name} does not hold up to {MAX_BANK_BYTES} bytes")
        banks.append(ConstantBank(number, section.data))
        for each in sorted(file.relocations(section.name)):
            places = {(number, at) for at in (each.offset, each.offset + 4, None)}
            if not reads & places:
                continue
            _require_plain_variable(file, kernel, each.symbol)
            stored = section.data[each.offset : each.offset + _ADDRESS_BYTES]
            if each.type not in _ADDRESS_TYPES or each.addend or stored != bytes(_ADDRESS_BYTES):
                raise _unusable(
                    kernel, f"a constant that points into the middle of {each.symbol.name}"
                )
            pointers[each.symbol].append((number, each.offset))
    immediates = _immediates(file, kernel, code)
    symbols = {*pointers, *immediates}
    if (total := sum(symbol.size for symbol in symbols)) > MAX_FILE_BYTES:
        raise EncodingError(
            f"the variables of {kernel} take {total} bytes; the limit is {MAX_FILE_BYTES}"
        )
    variables = (
        Variable(each.name, _contents(file, each), tuple(pointers[each]), tuple(immediates[each]))
        for each in sorted(symbols)
    )
    return tuple(banks), tuple(variables)


def _constants_read(code: bytes, arch: Arch) -> set[tuple[int, int | None]]:
    """The bank and offset of each constant operand. The offset is None if a register is added.

    An unknown word is passed over: the emulator refuses it, and a GPU gets the whole file.
    """
    reads = set()
    for word in set(words(code)):
        with suppress(EncodingError):
            reads |= {
                (operand.bank, operand.offset if operand.base == RZ else None)
                for operand in decode(word, arch).operands
                if isinstance(operand, Constant)
            }
    return reads


def _immediates(
    file: elf.Elf, kernel: str, code: bytes
) -> dict[elf.Symbol, list[tuple[int, int, int]]]:
    immediates = defaultdict(list)
    for each in sorted(file.relocations(f".text.{kernel}")):
        index, inside = divmod(each.offset, WORD_BYTES)
        _require_plain_variable(file, kernel, each.symbol)
        stored = code[each.offset + 4 : each.offset + 8]
        if each.type not in _HALF_ADDRESS_TYPES or inside or stored != bytes(4):
            raise _unusable(kernel, f"the address of {each.symbol.name} in a way that is not known")
        immediates[each.symbol].append((index, _HALF_ADDRESS_TYPES[each.type], each.addend))
    return immediates


def _unusable(kernel: str, obstacle: str) -> EncodingError:
    return EncodingError(f"{kernel} uses {obstacle}; pass it as an argument")


def _require_plain_variable(file: elf.Elf, kernel: str, symbol: elf.Symbol) -> None:
    home = file.sections[symbol.section] if symbol.section < len(file.sections) else None
    if not home or home.name not in _VARIABLE_SECTIONS:
        raise _unusable(kernel, f"the address of {symbol.name}, which is no __device__ variable")
    if any(0 <= each.offset - symbol.value < symbol.size for each in file.relocations(home.name)):
        raise _unusable(
            kernel, f"{symbol.name}, a __device__ variable that is initialised with an address"
        )


def _contents(file: elf.Elf, symbol: elf.Symbol) -> bytes:
    home, end = file.sections[symbol.section], symbol.value + symbol.size
    if end > home.size:
        raise EncodingError(f"{symbol.name} runs past the end of {home.name}")
    return bytes(symbol.size) if home.unstored else home.data[symbol.value : end]


def with_constants(data: bytes, values: Mapping[str, bytes]) -> bytes:
    """The cubin, with these `__constant__` variables starting with other bytes."""
    file, changed = elf.parse(data), bytearray(data)
    home = file.index(_USER_BANK) if file.find(_USER_BANK) else None
    symbols = {s.name: s for s in file.symbols if s.section == home and s.type == elf.OBJECT}
    for name, value in values.items():
        symbol = symbols[choose(symbols, name, "__constant__ variable")]
        if len(value) > symbol.size:
            raise EncodingError(
                f"the constant {name} has {symbol.size} bytes, and got {len(value)}"
            )
        bank = file.section(_USER_BANK)
        if symbol.value + symbol.size > len(bank.data):
            raise EncodingError(f"{symbol.name} runs past the end of {bank.name}")
        start = bank.offset + symbol.value
        changed[start : start + len(value)] = value
    return bytes(changed)
