"""What the CUDA driver does as it loads a kernel: gathering its functions, constants and variables.

Functions get their addresses here. A variable's is known only at a launch, so each lists the
places that hold it.
"""

from collections import defaultdict
from typing import NamedTuple

from encoder.arch import Arch
from encoder.arch.limits import MAX_BANK_BYTES
from encoder.binary import CODE_BASE, DRIVER_FUNCTIONS, MAX_FILE_BYTES, ConstantBank, Variable
from encoder.bits import WORD_BYTES, Field
from encoder.cubin import elf
from encoder.cubin.attributes import Attribute, parse_records
from encoder.errors import EncodingError
from encoder.image import constants_read
from encoder.table.control_flow import call_address

USER_BANK = ".nv.constant3"
_BANKS = range(1, 18)
_VARIABLE_SECTIONS = (".nv.global", ".nv.global.init")
_ADDRESS_BYTES = 8
_DRIVER_ADDRESSES = {name: address for address, name in DRIVER_FUNCTIONS.items()}

# The types of relocation, all measured.
_ADDRESS_TYPES = (2, 4)
"""R_CUDA_64 and R_CUDA_G64, the global and the generic address, which are equal."""
_HALF_ADDRESS_TYPES = {56: 0, 57: 1}
"""R_CUDA_ABS32_LO_32 and R_CUDA_ABS32_HI_32, which fill an instruction's immediate."""
_CALL_TYPES = (58, 75)
"""Before SM90, and from then on."""
_IMMEDIATE = Field("address", 32, 63)


class LinkedFunction(NamedTuple):
    """A section of code, and the index in the image of its first instruction."""

    name: str
    first: int

    @property
    def text(self) -> str:
        return f".text.{self.name}"


class Linked(NamedTuple):
    """The kernel is the first of `functions`. `pointed_to` are those whose address is taken."""

    image: bytes
    functions: list[LinkedFunction]
    pointed_to: list[int]
    banks: tuple[ConstantBank, ...]
    variables: tuple[Variable, ...]
    constants_read: set[tuple[int, int | None]]


class _Places(NamedTuple):
    """As in `Variable`, but that a holder is a symbol."""

    pointers: list[tuple[int, int]]
    immediates: list[tuple[int, int, int]]
    holders: list[tuple[elf.Symbol, int]]


def link(file: elf.Elf, kernel: str, arch: Arch) -> Linked:
    """Takes only what this kernel can reach, of all that its file holds."""
    return _Linker(file, kernel, arch).linked()


class _Linker:
    def __init__(self, file: elf.Elf, kernel: str, arch: Arch) -> None:
        self._file, self._kernel, self._arch = file, kernel, arch
        self._image = bytearray()
        self._functions: dict[int, LinkedFunction] = {}
        """By section."""
        self._pointed_to: set[int] = set()
        self._reads: set[tuple[int, int | None]] = set()
        self._banks: dict[int, bytearray] = {}
        self._places = defaultdict[elf.Symbol, _Places](lambda: _Places([], [], []))
        self._contents: dict[elf.Symbol, bytearray] = {}
        self._filled: set[tuple[int, int]] = set()

    def linked(self) -> Linked:
        self._require_known_externs()
        self._add_function(self._file.index(f".text.{self._kernel}"))
        # Code reads constants, which point to variables, which may point to more of all three.
        done = 0
        while pending := [*self._functions.values()][done:]:
            done += len(pending)
            for function in pending:
                self._relocate_code(function)
            self._relocate_banks()
            self._relocate_variables()
        banks = (ConstantBank(number, bytes(each)) for number, each in sorted(self._banks.items()))
        functions, pointed_to = [*self._functions.values()], sorted(self._pointed_to)
        data = (*banks,), self._variables(), self._reads
        return Linked(bytes(self._image), functions, pointed_to, *data)

    def _unusable(self, obstacle: str) -> EncodingError:
        return EncodingError(f"{self._kernel} uses {obstacle}; pass it as an argument")

    def _require_known_externs(self) -> None:
        attributes = parse_records(self._file.section(f".nv.info.{self._kernel}"))
        for symbol in map(self._file.symbol, attributes.numbers(Attribute.EXTERNS)):
            self._address_of(symbol)

    # Functions

    def _add_function(self, index: int) -> LinkedFunction:
        if index not in self._functions:
            section = self._file.sections[index]
            name = section.name.removeprefix(".text.")
            if name == section.name or section.unstored or section.size % WORD_BYTES:
                raise EncodingError(f"{self._kernel} calls into {section.name}, which is no code")
            if self._functions and any(self._file.find(f".nv.constant{n}.{name}") for n in _BANKS):
                raise EncodingError(f"{name} has a constant bank of its own; compile without -G")
            self._functions[index] = LinkedFunction(name, len(self._image) // WORD_BYTES)
            self._image += section.data
        return self._functions[index]

    def _address_of(self, function: elf.Symbol) -> int:
        if 0 < function.section < len(self._file.sections):
            first = self._add_function(function.section).first
            return CODE_BASE + WORD_BYTES * first + function.value
        if function.name not in _DRIVER_ADDRESSES:
            raise EncodingError(
                f"{self._kernel} calls {function.name}, which only the CUDA driver can supply"
            )
        return _DRIVER_ADDRESSES[function.name]

    def _pointer_to(self, function: elf.Symbol) -> int:
        if (address := self._address_of(function)) >= CODE_BASE:
            self._pointed_to.add((address - CODE_BASE) // WORD_BYTES)
        return address

    def _relocate_code(self, function: LinkedFunction) -> None:
        code = self._file.section(function.text).data
        self._reads |= constants_read(code, self._arch)
        for each in sorted(self._file.relocations(function.text)):
            index, inside = divmod(each.offset, WORD_BYTES)
            symbol, half = each.symbol, _HALF_ADDRESS_TYPES.get(each.type)
            is_call = each.type in _CALL_TYPES and symbol.type == elf.FUNCTION
            field = call_address(self._arch) if is_call else _IMMEDIATE
            stored = code[each.offset :][:WORD_BYTES]
            word = int.from_bytes(stored, "little")
            if inside or not stored or field.get(word) or (half is None and not is_call):
                raise self._unusable(f"the address of {symbol.name} in a way that is not known")
            if symbol.type != elf.FUNCTION:
                variable, distance = self._variable_at(symbol, each.addend)
                self._places[variable].immediates.append(
                    (function.first + index, half or 0, distance)
                )
                continue
            # With an addend it is a return address.
            address = (self._address_of if is_call or each.addend else self._pointer_to)(symbol)
            address += each.addend
            word |= field.put(address if half is None else address >> 32 * half & 2**32 - 1)
            start = WORD_BYTES * (function.first + index)
            self._image[start : start + WORD_BYTES] = word.to_bytes(WORD_BYTES, "little")

    # Data

    def _relocate_banks(self) -> None:
        for number in {bank for bank, _ in self._reads}.intersection(_BANKS):
            names = f".nv.constant{number}.{self._kernel}", f".nv.constant{number}"
            if not (section := next(filter(None, map(self._file.find, names)), None)):
                continue
            if section.unstored or section.size > MAX_BANK_BYTES:
                raise EncodingError(f"{section.name} does not hold up to {MAX_BANK_BYTES} bytes")
            bank = self._banks.setdefault(number, bytearray(section.data))
            for each in sorted(self._file.relocations(section.name)):
                is_read = {(number, each.offset), (number, each.offset + 4)} & self._reads
                # Any word may be read by index, but other kernels' externs are not ours to refuse.
                may_be_read = (number, None) in self._reads and self._is_known(each.symbol)
                if (is_read or may_be_read) and (number, each.offset) not in self._filled:
                    self._filled.add((number, each.offset))
                    if variable := self._fill(bank, each.offset, each):
                        self._places[variable].pointers.append((number, each.offset))
        window = 0, self._arch.constant_window_offset
        if window in self._reads - self._filled and self._file.find(USER_BANK):
            self._filled.add(window)
            self._places[self._constant_memory()].pointers.append(window)

    def _is_known(self, symbol: elf.Symbol) -> bool:
        return bool(symbol.section) or symbol.name in _DRIVER_ADDRESSES

    def _relocate_variables(self) -> None:
        while pending := sorted(self._places.keys() - self._contents.keys()):
            if (total := sum(symbol.size for symbol in self._places)) > MAX_FILE_BYTES:
                raise EncodingError(
                    f"the variables of {self._kernel} take {total} bytes; "
                    f"the limit is {MAX_FILE_BYTES}"
                )
            for symbol in pending:
                home, end = self._file.sections[symbol.section], symbol.value + symbol.size
                if end > home.size:
                    raise EncodingError(f"{symbol.name} runs past the end of {home.name}")
                contents = bytearray(
                    symbol.size if home.unstored else home.data[symbol.value : end]
                )
                self._contents[symbol] = contents
                for each in self._file.relocations(home.name):
                    offset = each.offset - symbol.value
                    if 0 <= offset < symbol.size and (target := self._fill(contents, offset, each)):
                        self._places[target].holders.append((symbol, offset))

    def _fill(self, contents: bytearray, offset: int, each: elf.Relocation) -> elf.Symbol | None:
        """Writes all of an address but for that of a variable, which it returns."""
        place, variable = slice(offset, offset + _ADDRESS_BYTES), None
        if each.type not in _ADDRESS_TYPES or len(contents[place]) != _ADDRESS_BYTES:
            raise self._unusable(f"the address of {each.symbol.name} in a way that is not known")
        value = int.from_bytes(contents[place], "little") + each.addend
        if each.symbol.type == elf.FUNCTION:
            value += self._pointer_to(each.symbol)
        else:
            variable, value = self._variable_at(each.symbol, value)
        contents[place] = (value % 2**64).to_bytes(_ADDRESS_BYTES, "little")
        return variable

    def _variable_at(self, symbol: elf.Symbol, distance: int) -> tuple[elf.Symbol, int]:
        """The variable that holds the symbol, and the distance from that one's start."""
        sections = self._file.sections
        home = sections[symbol.section].name if symbol.section < len(sections) else ""
        if home == USER_BANK:
            return self._constant_memory(), symbol.value + distance
        if home not in _VARIABLE_SECTIONS:
            raise self._unusable(f"the address of {symbol.name}, which is no __device__ variable")
        return symbol, distance

    def _constant_memory(self) -> elf.Symbol:
        index, size = self._file.index(USER_BANK), self._file.section(USER_BANK).size
        return elf.Symbol("__constant__ memory", section=index, size=size)

    def _variables(self) -> tuple[Variable, ...]:
        order = {symbol: at for at, symbol in enumerate(sorted(self._places))}
        return tuple(
            Variable(
                symbol.name,
                bytes(self._contents[symbol]),
                (*self._places[symbol].pointers,),
                (*self._places[symbol].immediates,),
                tuple((order[holder], offset) for holder, offset in self._places[symbol].holders),
                is_constant=self._file.sections[symbol.section].name == USER_BANK,
            )
            for symbol in order
        )
