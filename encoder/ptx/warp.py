"""Instructions in which a warp's lanes work together."""

from encoder.ptx.emitter import Emitter
from encoder.ptx.registry import translates


@translates("SHFL")
def shfl(ptx: Emitter) -> None:
    """PTX waits for every lane that the mask names and that has not exited.

    So lanes that fail the guard take part too, and discard what they get.
    """
    diverges = ptx.scope.may_diverge_at(ptx.index)
    lanes = ptx.compute("b32", "activemask.b32") if diverges else "0xffffffff"
    value, inside = ptx.scope.temporary("b32"), ptx.scope.temporary("pred")
    opcode = f"shfl.sync.{ptx.modifier('mode').lower()}.b32"
    ptx.emit(opcode, f"{value}|{inside}", *map(ptx.read, ("a", "lane", "clamp")), lanes)
    ptx.write("d", "mov.b32", value)
    ptx.write("u", "mov.pred", inside)


@translates("HMMA")
def hmma(ptx: Emitter) -> None:
    kind = ptx.modifier("type").lower()
    ptx.act(
        f"mma.sync.aligned.m16n8k16.row.col.f32.{kind}.{kind}.f32",
        ptx.target_vector("d", 4),
        ptx.read_vector("a", 4),
        ptx.read_vector("b", 2),
        ptx.read_vector("c", 4),
    )
