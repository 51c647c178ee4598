"""Operands as values, with their text. Which bits they take is the business of a slot."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import ClassVar, Self

from encoder.registers import PhysicalRegister, RegisterFile, physical

ZERO = 255
"""The index of RZ and URZ, whatever the width of the field that holds it."""


@lru_cache(maxsize=1 << 12)
def _consecutive(file: RegisterFile, index: int, span: int) -> tuple[PhysicalRegister, ...]:
    return () if index == ZERO else tuple(physical(file, index + step) for step in range(span))


def _decorate(text: str, sign: str, absolute: bool) -> str:
    return f"{sign}|{text}|" if absolute else sign + text


def _selecting(text: str, selector: str) -> str:
    return f"{text}.{selector}" if selector else text


def _with_offset(base: str, offset: int) -> str:
    return f"{base}+{offset:#x}" if offset else base


@dataclass(frozen=True, slots=True)
class Register:
    """A register as an operand.

    `sign` is `-`, `~` or empty, and `selector` picks a part, as `H0_H0` or `B2` does.
    """

    FILE: ClassVar[str]
    file: ClassVar[RegisterFile]

    index: int
    sign: str = ""
    absolute: bool = False
    selector: str = ""

    @property
    def name(self) -> str:
        return f"{self.FILE}{'Z' if self.index == ZERO else self.index}"

    def registers(self, span: int) -> tuple[PhysicalRegister, ...]:
        """The `span` registers that start here. The zero register holds no state and has none."""
        return _consecutive(self.file, self.index, span)

    def names(self, span: int) -> tuple[str, ...]:
        """The names of `registers(span)`."""
        return tuple(each.name for each in self.registers(span))

    def __add__(self, step: int) -> Self:
        return replace(self, index=self.index + step)

    def __neg__(self) -> Self:
        return replace(self, sign="" if self.sign else "-")

    def __abs__(self) -> Self:
        return replace(self, sign="", absolute=True)

    def show(self, reuse: bool = False) -> str:
        if not reuse and (self.selector == "H1" or isinstance(self, UR)):  # Inside the bars.
            return _decorate(_selecting(self.name, self.selector), self.sign, self.absolute)
        text = _decorate(self.name, self.sign, self.absolute)
        return _selecting(f"{text}.reuse" if reuse else text, self.selector)

    def __str__(self) -> str:
        return self.show()


class R(Register):
    """A 32-bit register of one thread."""

    __slots__ = ()
    file = RegisterFile.GENERAL
    FILE = file.value


class UR(Register):
    """A 32-bit register that a warp shares."""

    __slots__ = ()
    file = RegisterFile.UNIFORM
    FILE = file.value


@dataclass(frozen=True, slots=True)
class P:
    """A predicate. Index 7 is PT, which is always true."""

    file: ClassVar[RegisterFile] = RegisterFile.PREDICATE
    FILE: ClassVar[str] = file.value

    index: int
    negated: bool = False

    @property
    def name(self) -> str:
        return f"{self.FILE}{'T' if self.index == 7 else self.index}"

    @property
    def register(self) -> PhysicalRegister | None:
        """The register that it names, or None for PT, which is a constant."""
        return None if self.index == 7 else physical(self.file, self.index)

    def __invert__(self) -> Self:
        return type(self)(self.index, not self.negated)

    def __str__(self) -> str:
        return f"!{self.name}" if self.negated else self.name


class UP(P):
    """A predicate that a warp shares."""

    __slots__ = ()
    file = RegisterFile.UNIFORM_PREDICATE
    FILE = file.value


RZ = R(ZERO)
URZ = UR(ZERO)
PT = P(7)


@dataclass(frozen=True, slots=True)
class Constant:
    """`c[bank][offset]`, in bytes. Only LDC and ULDC can add a `base` register."""

    bank: int
    offset: int
    sign: str = ""
    absolute: bool = False
    base: R | UR = RZ
    selector: str = ""

    @property
    def position(self) -> int:
        """Where it lies in its bank, if no register is added."""
        return self.offset % 2**16

    def __str__(self) -> str:
        place = (
            f"{self.offset:#x}" if self.base == RZ else _with_offset(self.base.name, self.offset)
        )
        text = _selecting(f"c[{self.bank:#x}][{place}]", self.selector)
        return _decorate(text, self.sign, self.absolute)


@dataclass(frozen=True, slots=True)
class Address:
    """`[base * scale + uniform + offset]`: shared, local, or global with no descriptor.

    In a global one that `is_narrow`, written `R2.U32`, the base has one word.
    """

    base: R
    offset: int = 0
    scale: int = 1
    uniform: UR | None = None
    is_narrow: bool = False

    def __str__(self) -> str:
        base = self.base.name + (f".X{self.scale}" if self.scale != 1 else "")
        base += ".U32" if self.is_narrow else ""
        if self.uniform:
            base = f"{base}+{self.uniform}".removeprefix("RZ+")
        elif base == "RZ" and self.offset > 0:
            return f"[{self.offset:#x}]"
        return f"[{_with_offset(base, self.offset)}]"


@dataclass(frozen=True, slots=True)
class WideAddress:
    """`desc[UR4][R2.64+offset]`: a global address in the form that ptxas emits.

    On SM86 nvdisasm prints the descriptor only if a flag in the word asks it to. A `hidden` one
    is written `desc(UR8)[R2.64]` here, and None stands for whichever the bare text implies.
    """

    base: R
    offset: int = 0
    descriptor: UR | None = None
    hidden: bool = False

    def __str__(self) -> str:
        text = f"[{_with_offset(self.base.name + '.64', self.offset)}]"
        if self.descriptor is None:
            return text
        return f"desc({self.descriptor}){text}" if self.hidden else f"desc[{self.descriptor}]{text}"


@dataclass(frozen=True, slots=True)
class CachePolicy:
    """`desc[UR4]`: the pair of registers with a bulk copy's hint to L2."""

    base: UR

    def __str__(self) -> str:
        return f"desc[{self.base}]"


@dataclass(frozen=True, slots=True)
class MatrixDescriptors:
    """`gdesc[UR4].tnspB`: a pair of registers that describes A, and then a pair for B.

    `options` are those of `OPTIONS` that it has, in that order.
    """

    OPTIONS: ClassVar = ("negA", "negB", "tnspA", "tnspB")

    base: UR
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((f"gdesc[{self.base}]", *self.options))


@dataclass(frozen=True, slots=True)
class FloatBits:
    """A floating-point immediate as its bit pattern, in PTX's spelling: `0f3f800000`.

    PTX has none for binary16, which is `0h3c00` here.
    """

    value: int
    width: int = 32

    def __str__(self) -> str:
        return f"0{'hfd'[self.width // 32]}{self.value:0{self.width // 4}x}"


@dataclass(frozen=True, slots=True)
class Named:
    """A special register such as `SR_TID.X`, a scoreboard `SB0` or a convergence barrier `B0`."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Scoreboards:
    """The further scoreboards that a DEPBAR waits on, such as `{2,1}`."""

    numbers: tuple[int, ...] = ()

    def __str__(self) -> str:
        return "{" + ",".join(map(str, self.numbers)) + "}"


@dataclass(frozen=True, slots=True)
class Label:
    """A branch target by name. Standing alone in a program, it marks the next instruction."""

    name: str

    def __str__(self) -> str:
        return f"`({self.name})"


@dataclass(frozen=True, slots=True)
class Relative:
    """A branch target in bytes from the end of the branch."""

    offset: int

    def __str__(self) -> str:
        return f"{self.offset + 16:#x}"


Operand = (
    R
    | UR
    | P
    | Constant
    | Address
    | WideAddress
    | CachePolicy
    | MatrixDescriptors
    | Named
    | Scoreboards
    | Label
    | Relative
    | FloatBits
    | Decimal
    | float
    | int
)
