"""Instructions in which a warp's lanes work together."""

from encoder.ptx.line import Line
from encoder.ptx.registry import translates


@translates("SHFL")
def shfl(line: Line) -> None:
    """PTX waits for every lane that the mask names and that has not exited.

    So lanes that fail the guard take part too, and discard what they get.
    """
    diverges = line.scope.may_diverge_at(line.index)
    lanes = line.compute("b32", "activemask.b32") if diverges else "0xffffffff"
    value, inside = line.scope.temporary("b32"), line.scope.temporary("pred")
    opcode = f"shfl.sync.{line.modifiers[0].lower()}.b32"
    line.emit(opcode, f"{value}|{inside}", *map(line.read, ("a", "lane", "clamp")), lanes)
    line.write("d", "mov.b32", value)
    line.write("u", "mov.pred", inside)


@translates("HMMA")
def hmma(line: Line) -> None:
    kind = "bf16" if line.has("BF16") else "f16"
    line.act(
        f"mma.sync.aligned.m16n8k16.row.col.f32.{kind}.{kind}.f32",
        line.target_vector("d", 4),
        line.read_vector("a", 4),
        line.read_vector("b", 2),
        line.read_vector("c", 4),
    )
