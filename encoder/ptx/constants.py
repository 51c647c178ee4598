"""Constant bank 0, whose words become variables that the entry sets before anything else."""

from encoder.arch import SM86
from encoder.binary import Binary, Parameter
from encoder.errors import EncodingError
from encoder.operands import Constant

_OPAQUE = (SM86.stack_offset, SM86.descriptor_offset, SM86.descriptor_offset + 4)


def declare_parameter(parameter: Parameter, index: int) -> str:
    if parameter.size not in (4, 8):
        raise EncodingError(
            f"parameter {parameter.name} has {parameter.size} bytes; PTX is made for 4 or 8"
        )
    if parameter.offset % 4:
        raise EncodingError(f"parameter {parameter.name} does not start at a whole word")
    return f".param .u{8 * parameter.size} param{index}"


class ConstantVariables:
    def __init__(self, binary: Binary) -> None:
        self._words = dict.fromkeys(_OPAQUE, ("mov.b32", "0"))
        for step, axis in enumerate("xyz"):
            self._words[SM86.block_dim_offset + 4 * step] = "mov.u32", f"%ntid.{axis}"
            self._words[SM86.grid_dim_offset + 4 * step] = "mov.u32", f"%nctaid.{axis}"
        self._pairs: dict[int, str] = {}
        for index, parameter in enumerate(binary.parameters):
            start = binary.parameter_base + parameter.offset
            for within in range(0, parameter.size, 4):
                self._words[start + within] = "ld.param.b32", f"[param{index}+{within}]"
            if parameter.size == 8:
                self._pairs[start] = f"[param{index}]"
        self._used: dict[str, list[str]] = {}

    def word(self, bank: int, offset: int) -> str:
        if bank != 0 or offset not in self._words:
            raise EncodingError(
                f"{Constant(bank, offset)} is neither a parameter nor a dimension of the launch"
            )
        return self._variable(f"%c{offset:#x}", "b32", *self._words[offset])

    def pair(self, constant: Constant) -> str | None:
        """A 64-bit parameter in one piece. None for any other two words."""
        if constant.bank != 0 or constant.offset not in self._pairs:
            return None
        name = f"%c{constant.offset:#x}_64"
        return self._variable(name, "b64", "ld.param.b64", self._pairs[constant.offset])

    def _variable(self, name: str, kind: str, opcode: str, source: str) -> str:
        self._used[name] = [f".reg .{kind} {name};", f"{opcode} {name}, {source};"]
        return name

    def prologue(self) -> list[str]:
        """Declares and sets the variables that have been asked for."""
        return [statement for name in sorted(self._used) for statement in self._used[name]]
