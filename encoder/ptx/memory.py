"""Loads, stores, reductions and asynchronous copies."""

from encoder.errors import EncodingError
from encoder.operands import RZ, Address, WideAddress
from encoder.ptx.line import Line
from encoder.ptx.registry import translates
from encoder.ptx.scope import SHARED_BASE


def _span(line: Line) -> int:
    return 4 if line.has("128") else 2 if line.has("64") else 1


def _words(line: Line) -> str:
    return {1: "b32", 2: "v2.b32", 4: "v4.b32"}[_span(line)]


def _global_address(line: Line) -> str:
    address: Address | WideAddress = line.operands["address"]
    return f"[{line.register_pair(address.base)}+{address.offset}]"


def _shared_address(line: Line, name: str = "address") -> str:
    if not line.scope.shared_bytes:
        raise EncodingError("the binary declares no shared memory")
    address: Address = line.operands[name]
    base = line.compute(
        "b32", "mad.lo.u32", line.register(address.base), address.scale, SHARED_BASE
    )
    return f"[{base}+{address.offset}]"


@translates("LDG")
def ldg(line: Line) -> None:
    opcode = f"ld.global.{'nc.' * line.has('CONSTANT')}{_words(line)}"
    line.act(opcode, line.target_vector("d", _span(line)), _global_address(line))


@translates("STG")
def stg(line: Line) -> None:
    line.act(f"st.global.{_words(line)}", _global_address(line), line.read_vector("b", _span(line)))


@translates("RED")
def red(line: Line) -> None:
    """On global memory PTX's reduction flushes and rounds to nearest, as this one does."""
    line.act("red.relaxed.gpu.global.add.f32", _global_address(line), line.read("b"))


@translates("LDS")
def lds(line: Line) -> None:
    loaded = line.target_vector("d", _span(line))
    line.act(f"ld.shared.{_words(line)}", loaded, _shared_address(line))


@translates("STS")
def sts(line: Line) -> None:
    line.act(f"st.shared.{_words(line)}", _shared_address(line), line.read_vector("b", _span(line)))


@translates("LDSM")
def ldsm(line: Line) -> None:
    count = 4 if line.has("4") else 2 if line.has("2") else 1
    opcode = f"ldmatrix.sync.aligned.m8n8.x{count}.{'trans.' * line.has('MT88')}shared.b16"
    line.act(opcode, line.target_vector("d", count), _shared_address(line))


@translates("LDGSTS")
def ldgsts(line: Line) -> None:
    opcode = f"cp.async.{'cg' if line.has('BYPASS') else 'ca'}.shared.global"
    line.act(opcode, _shared_address(line, "target"), _global_address(line), 4 * _span(line))


@translates("LDGDEPBAR")
def ldgdepbar(line: Line) -> None:
    board = line.instruction.control.write
    if board is None or board != line.scope.copy_board:
        raise EncodingError("PTX has one queue of groups, so all must set the same scoreboard")
    line.act("cp.async.commit_group")


@translates("DEPBAR")
def depbar(line: Line) -> None:
    """Any other scoreboard stands for registers, which the compiler waits for by itself."""
    if line.operands["board"].name == f"SB{line.scope.copy_board}":
        line.act("cp.async.wait_group", line.operands["count"])


def wait_as_the_control_does(line: Line) -> None:
    """A wait on the scoreboard that counts groups of copies is a wait for all of them."""
    board = line.scope.copy_board
    if board is not None and line.instruction.control.wait >> board & 1:
        line.emit("cp.async.wait_group", 0)


@translates("LDC", "ULDC")
def ldc(line: Line) -> None:
    if line.operands["a"].base != RZ:
        raise EncodingError("PTX lays the constant bank out differently, so it cannot be indexed")
    for word in range(_span(line)):
        line.act("mov.b32", line.target("d", word), line.read("a", word))
