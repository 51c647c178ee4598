"""What the translations of one program's instructions share."""

from collections import Counter

from encoder.arch.limits import MAX_STATIC_SHARED_BYTES
from encoder.binary import Binary
from encoder.errors import EncodingError
from encoder.image import branch_target
from encoder.ptx.constants import ConstantVariables

SHARED_BASE = "%shared"
_TEMPORARIES = {"b16": "%h", "b32": "%t", "b64": "%d", "pred": "%q"}


class Scope:
    def __init__(self, binary: Binary) -> None:
        if binary.shared_bytes > MAX_STATIC_SHARED_BYTES:
            raise EncodingError(
                f"shared_bytes = {binary.shared_bytes} is more than the {MAX_STATIC_SHARED_BYTES} "
                "that PTX can declare"
            )
        self.program = binary.instructions
        self.shared_bytes = binary.shared_bytes
        self.constants = ConstantVariables(binary)
        self.branches = {
            index: target
            for index, each in enumerate(self.program)
            if (target := branch_target(each, index)) is not None
        }
        commits = (each for each in self.program if each.traits.commits_copies)
        self.copy_board = next((each.control.write for each in commits), None)
        """The scoreboard that counts groups of asynchronous copies."""
        self._temporaries: Counter[str] = Counter()

    def temporary(self, kind: str) -> str:
        self._temporaries[kind] += 1
        return f"{_TEMPORARIES[kind]}{self._temporaries[kind] - 1}"

    def may_diverge_at(self, index: int) -> bool:
        """Whether a branch can take some lanes around this instruction, or through it again."""
        return any(
            source < index < target or target <= index < source
            for source, target in self.branches.items()
        )

    def prologue(self) -> list[str]:
        statements = [
            ".reg .b32 %R<255>, %UR<63>, %RZ;",
            ".reg .pred %P<7>, %PT;",
            *(f".reg .{kind} {_TEMPORARIES[kind]}<{n}>;" for kind, n in self._temporaries.items()),
            "mov.b32 %RZ, 0;",
            "mov.pred %PT, 1;",
        ]
        if self.shared_bytes:
            statements += [
                f".shared .align 128 .b8 shared_memory[{self.shared_bytes}];",
                f".reg .b32 {SHARED_BASE};",
                f"mov.u32 {SHARED_BASE}, shared_memory;",
            ]
        return statements + self.constants.prologue()


def label(index: int) -> str:
    return f"$L{16 * index:04x}"
