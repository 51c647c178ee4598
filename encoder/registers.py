"""The registers that hold a thread's state, as opposed to the operands that name them."""

from dataclasses import dataclass
from enum import Enum
from functools import cache


class RegisterFile(Enum):
    """The value is the prefix of a register's name."""

    __hash__ = object.__hash__  # Enum's own is written in Python.

    GENERAL = "R"
    UNIFORM = "UR"
    PREDICATE = "P"
    UNIFORM_PREDICATE = "UP"


@dataclass(frozen=True, eq=False, slots=True)
class PhysicalRegister:
    """One 32-bit register or one predicate, with no sign or selector.

    Get it from `physical`, which has one object for each. So it is compared by identity, and the
    sets of these on which the hazard check lives are fast.
    """

    file: RegisterFile
    index: int
    name: str
    # These follow from the file. Asking an enum is several times slower.
    is_general: bool
    is_predicate: bool
    is_uniform: bool

    def __repr__(self) -> str:
        return self.name


@cache
def physical(file: RegisterFile, index: int, /) -> PhysicalRegister:
    return PhysicalRegister(
        file,
        index,
        f"{file.value}{index}",
        is_general=file is RegisterFile.GENERAL,
        is_predicate=file in (RegisterFile.PREDICATE, RegisterFile.UNIFORM_PREDICATE),
        is_uniform=file in (RegisterFile.UNIFORM, RegisterFile.UNIFORM_PREDICATE),
    )
