"""Loads, stores, reductions and asynchronous copies."""

from encoder.errors import EncodingError
from encoder.operands import RZ, Address, WideAddress
from encoder.ptx.emitter import Emitter
from encoder.ptx.registry import translates
from encoder.ptx.scope import SHARED_BASE


def _span(ptx: Emitter) -> int:
    return int(ptx.modifier("width")) // 32


def _words(ptx: Emitter) -> str:
    return {1: "b32", 2: "v2.b32", 4: "v4.b32"}[_span(ptx)]


def _global_address(ptx: Emitter) -> str:
    address: Address | WideAddress = ptx.operands["address"]
    return f"[{ptx.register_pair(address.base)}+{address.offset}]"


def _shared_address(ptx: Emitter, name: str = "address") -> str:
    if not ptx.scope.shared_bytes:
        raise EncodingError("the binary declares no shared memory")
    address: Address = ptx.operands[name]
    base = ptx.compute("b32", "mad.lo.u32", ptx.register(address.base), address.scale, SHARED_BASE)
    return f"[{base}+{address.offset}]"


@translates("LDG")
def ldg(ptx: Emitter) -> None:
    space = "global.nc" if ptx.modifier("scope") == "CONSTANT" else "global"
    opcode = f"ld.{space}.{_words(ptx)}"
    ptx.act(opcode, ptx.target_vector("d", _span(ptx)), _global_address(ptx))


@translates("STG")
def stg(ptx: Emitter) -> None:
    ptx.act(f"st.global.{_words(ptx)}", _global_address(ptx), ptx.read_vector("b", _span(ptx)))


@translates("RED")
def red(ptx: Emitter) -> None:
    """On global memory PTX's reduction flushes and rounds to nearest, as this one does."""
    ptx.act("red.relaxed.gpu.global.add.f32", _global_address(ptx), ptx.read("b"))


@translates("LDS")
def lds(ptx: Emitter) -> None:
    loaded = ptx.target_vector("d", _span(ptx))
    ptx.act(f"ld.shared.{_words(ptx)}", loaded, _shared_address(ptx))


@translates("STS")
def sts(ptx: Emitter) -> None:
    ptx.act(f"st.shared.{_words(ptx)}", _shared_address(ptx), ptx.read_vector("b", _span(ptx)))


@translates("LDSM")
def ldsm(ptx: Emitter) -> None:
    count = int(ptx.modifier("count"))
    transposed = "trans." if ptx.modifier("layout") == "MT88" else ""
    opcode = f"ldmatrix.sync.aligned.m8n8.x{count}.{transposed}shared.b16"
    ptx.act(opcode, ptx.target_vector("d", count), _shared_address(ptx))


@translates("LDGSTS")
def ldgsts(ptx: Emitter) -> None:
    opcode = f"cp.async.{'cg' if ptx.has('BYPASS') else 'ca'}.shared.global"
    ptx.act(opcode, _shared_address(ptx, "target"), _global_address(ptx), 4 * _span(ptx))


@translates("LDGDEPBAR")
def ldgdepbar(ptx: Emitter) -> None:
    board = ptx.instruction.control.write
    if board is None or board != ptx.scope.copy_board:
        raise EncodingError("PTX has one queue of groups, so all must set the same scoreboard")
    ptx.act("cp.async.commit_group")


@translates("DEPBAR")
def depbar(ptx: Emitter) -> None:
    """Only a wait for copies is kept. The compiler waits for registers by itself."""
    if ptx.operands["board"].name == f"SB{ptx.scope.copy_board}":
        ptx.act("cp.async.wait_group", ptx.operands["count"])


def wait_as_the_control_does(ptx: Emitter) -> None:
    """A wait on the scoreboard that counts groups of copies is a wait for all of them."""
    board = ptx.scope.copy_board
    if board is not None and ptx.instruction.control.wait >> board & 1:
        ptx.emit("cp.async.wait_group", 0)


@translates("LDC", "ULDC")
def ldc(ptx: Emitter) -> None:
    if ptx.operands["a"].base != RZ:
        raise EncodingError("PTX lays the constant bank out differently, so it cannot be indexed")
    for word in range(_span(ptx)):
        ptx.act("mov.b32", ptx.target("d", word), ptx.read("a", word))
