"""An image with what it takes to launch it."""

import hashlib
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from encoder.arch import Arch, get_arch
from encoder.arch.limits import MAX_REGISTERS
from encoder.errors import BadInput, EncodingError
from encoder.image import decode_program
from encoder.instruction import Instruction
from encoder.text.program import format_program

MAX_FILE_BYTES = 128 * 2**20
"""The most that is read of any file of code, and the most that its variables may take."""
CODE_BASE = 2**32
"""Where linked code takes its first instruction to lie. A null pointer is then outside it."""
_RANKS = {"": 0} | {f"tensor_{n}d_tile_": n for n in range(1, 6)}
_IM2COL = dict.fromkeys(f"tensor_{n}d_im2col_" for n in range(3, 6))
REMOTE_COPIES = {
    f"__cuda_syscall_cp_async_bulk_{kind}{reach}": (rank, reach == "multicast")
    for kind, rank in (_RANKS | _IM2COL).items()
    for reach in ("unicast", "multicast")
}
"""Measured: on SM120 a bulk load calls one if it has a target in another block of the cluster.

Each has its tensor's rank, which is 0 for a run of bytes and None for im2col, and if it multicasts.
"""
DRIVER_FUNCTIONS = {
    CODE_BASE // 2 + 16 * at: name
    for at, name in enumerate(("vprintf", "__assertfail", "malloc", "free", *REMOTE_COPIES))
}
"""What the CUDA driver supplies, by the address at which linked code calls it."""
_LONGEST_LISTING = 200


@dataclass(frozen=True)
class Parameter:
    """A kernel argument, at `offset` bytes from the parameter base in constant bank 0."""

    name: str
    offset: int
    size: int = 8
    pointer: bool = True


class ConstantBank(NamedTuple):
    """A bank other than 0, as the file fills it."""

    number: int
    contents: bytes


class Variable(NamedTuple):
    """A `__device__` variable. The loader adds its address at each (bank, offset) of `pointers`.

    With -G and up to CUDA 12.2 it goes into the code instead. Each of `immediates` is then the
    index of an instruction, which word of the address it takes, and a distance into the variable.
    Each of `holders` is a variable that points into this one, by its index, and an offset in that.
    One that `is_constant` is all of `__constant__` memory, as generic addresses see it.
    """

    name: str
    contents: bytes
    pointers: tuple[tuple[int, int], ...]
    immediates: tuple[tuple[int, int, int], ...] = ()
    holders: tuple[tuple[int, int], ...] = ()
    is_constant: bool = False


class JumpTable(NamedTuple):
    """The instructions that the indirect branch or call at index `branch` may go to."""

    branch: int
    targets: tuple[int, ...]


class SourceLine(NamedTuple):
    """The line that the instructions from index `first` on were compiled from."""

    first: int
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class SharedArray(NamedTuple):
    """The array that the access at index `access` means, from byte `first` up to `end`."""

    access: int
    name: str
    first: int
    end: int


class SourceFacts(NamedTuple):
    """What a compiler's cubin tells of its source, beyond what the instructions need to run."""

    masks: tuple[tuple[int, int], ...] = ()
    """Each warp-wide instruction whose mask of lanes is still in a register, and that register."""
    syncthreads: tuple[tuple[int, int], ...] = ()
    """Each barrier that is a `__syncthreads()`, and a number that copies of one call share."""
    shared_arrays: tuple[SharedArray, ...] = ()
    hides_threads: bool = False
    """Its language has blocks and no threads, as Triton's, so the compiler shares out the work."""


@lru_cache(maxsize=16)
def _decoded(image: bytes, arch: str) -> tuple[Instruction, ...]:
    """One image is often launched many times, each time as a new object."""
    return tuple(decode_program(image, get_arch(arch)))


@dataclass(frozen=True, kw_only=True)
class Binary:
    """Machine code for one architecture, and the resources that it declares.

    `parameter_base` is where the code reads its parameters, which need not be where the CUDA
    driver puts them. `shared_bytes` is the static part, and `local_bytes` each thread's stack.
    `max_threads` is a launch bound, and `required_block` the only block that it may have. `origin`
    is the cubin that it was read from, which a GPU gets for as long as the rest still agrees with
    it. `compiled_for` is that cubin's target if it is an `a` or `f` build. `lacks_controls` marks
    code from a listing that did not show them. `source_facts` is None unless a compiler made it.
    `source_files` pairs each file that `source_lines` names with its path, where that is known.
    """

    image: bytes
    arch: str = "sm_86"
    name: str = "kernel"
    parameters: tuple[Parameter, ...] = ()
    parameter_base: int = 0x160
    registers: int
    shared_bytes: int = 0
    local_bytes: int = 0
    constant_banks: tuple[ConstantBank, ...] = ()
    variables: tuple[Variable, ...] = ()
    jump_tables: tuple[JumpTable, ...] = ()
    source_lines: tuple[SourceLine, ...] = ()
    source_files: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    max_threads: int | None = None
    origin: bytes | None = field(default=None, compare=False)
    compiled_for: str | None = None
    lacks_controls: bool = False
    required_block: tuple[int, ...] | None = None
    source_facts: SourceFacts | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "arch", get_arch(self.arch).name)
        if not isinstance(self.image, bytes):
            raise BadInput(f"image must be bytes, not {type(self.image).__name__}")
        if not 1 <= self.registers <= MAX_REGISTERS:
            raise BadInput(f"registers = {self.registers} is outside 1..{MAX_REGISTERS}")
        for name in ("shared_bytes", "local_bytes"):
            if getattr(self, name) < 0:
                raise BadInput(f"{name} = {getattr(self, name)} is negative")
        for parameter in self.parameters:
            # A struct of chars may start at any byte.
            if parameter.offset < 0 or (parameter.pointer and parameter.offset % 8):
                raise BadInput(f"parameter {parameter.name} is misaligned at {parameter.offset}")
        for first, second in pairwise(self.parameters):
            if first.offset + first.size > second.offset:
                raise BadInput(f"parameter {second.name} does not come after {first.name}")

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.image).hexdigest()

    @property
    def has_shared(self) -> bool:
        return self.shared_bytes > 0

    @property
    def code_arch(self) -> Arch:
        """The architecture whose forms and latencies its code is held to."""
        return get_arch(self.compiled_for or self.arch)

    @cached_property
    def instructions(self) -> tuple[Instruction, ...]:
        """The program, decoded from the image."""
        return _decoded(self.image, self.arch)

    def source_of(self, index: int) -> SourceLine | None:
        at = bisect_right(self.source_lines, index, key=lambda each: each.first)
        return self.source_lines[at - 1] if at else None

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For hypothesis, which would otherwise print the image as a bytes literal."""
        try:
            lines = [*islice(format_program(self.instructions), _LONGEST_LISTING + 1)]
        except EncodingError:
            lines = []
        if len(lines) > _LONGEST_LISTING:
            lines[-1] = "..."
        printer.text(repr(self))
        with printer.indent(4):
            for line in lines:
                printer.break_()
                printer.text(line)

    def __repr__(self) -> str:
        size = f"{len(self.image) // 16} instructions"
        return f"<{type(self).__name__} {self.name} for {self.arch}: {size}, {self.sha256[:12]}>"
