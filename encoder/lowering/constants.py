"""Where each word of constant bank 0 lies under the CUDA driver."""

from dataclasses import replace

from encoder.arch import Arch, get_arch
from encoder.binary import Binary, Parameter
from encoder.errors import EncodingError
from encoder.instruction import Instruction
from encoder.operands import RZ, Constant


def packed(parameters: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
    """The parameters as a compiler lays them out: in order, each at its natural alignment."""
    end, moved = 0, []
    for parameter in parameters:
        offset = end + -end % min(parameter.size & -parameter.size, 8)
        moved.append(replace(parameter, offset=offset))
        end = offset + parameter.size
    return tuple(moved)


class ConstantMap:
    def __init__(self, binary: Binary, arch: Arch) -> None:
        source = get_arch(binary.arch)
        stretches = [
            (source.block_dim_offset, arch.block_dim_offset, 12),
            (source.grid_dim_offset, arch.grid_dim_offset, 12),
            (source.stack_offset, arch.stack_offset, 4),
            (source.descriptor_offset, arch.descriptor_offset, 8),
        ]
        for old, new in zip(binary.parameters, packed(binary.parameters), strict=True):
            if (old.offset | old.size) % 4:
                raise EncodingError(
                    f"{old.name} cannot be moved, since it is not made of whole words"
                )
            stretches.append(
                (binary.parameter_base + old.offset, arch.parameter_base + new.offset, old.size)
            )
        self._moved = {
            old + at: new + at for old, new, size in stretches for at in range(0, size, 4)
        }

    def relocate(self, constant: Constant, words: int) -> Constant:
        if constant.bank != 0 or constant.base != RZ:
            raise EncodingError(f"{constant} cannot be moved; only fixed offsets in bank 0 can")
        places = [self._moved.get(constant.offset + 4 * word) for word in range(words)]
        if places[0] is None or places != [places[0] + 4 * word for word in range(words)]:
            raise EncodingError(f"{constant} is neither a parameter nor a launch dimension")
        return replace(constant, offset=places[0])

    def relocate_in(self, instruction: Instruction) -> Instruction:
        """The instruction, with any constant that it reads moved."""
        operands = (
            self.relocate(each, slot.span(instruction.modifiers))
            if isinstance(each, Constant)
            else each
            for each, slot in zip(instruction.operands, instruction.form.slots, strict=True)
        )
        return instruction._replace(operands=tuple(operands))
