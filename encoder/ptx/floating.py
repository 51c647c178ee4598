"""Floating-point arithmetic and conversions. Without `.rn`, ptxas would fuse products and sums."""

from encoder.errors import EncodingError
from encoder.operands import PT, FloatBits
from encoder.ptx.integer import compare, set_predicates
from encoder.ptx.line import Line, vector
from encoder.ptx.registry import translates

_APPROXIMATIONS = {
    "EX2": "ex2.approx.ftz.f32",
    "LG2": "lg2.approx.ftz.f32",
    "RCP": "rcp.approx.ftz.f32",
    "RSQ": "rsqrt.approx.ftz.f32",
    "SQRT": "sqrt.approx.ftz.f32",
    "TANH": "tanh.approx.f32",
}


def _signed(line: Line, name: str, value: str, width: int) -> str:
    if line.absolute(name):
        value = line.compute(f"b{width}", f"abs.f{width}", value)
    return line.compute(f"b{width}", f"neg.f{width}", value) if line.sign(name) else value


def _single(line: Line, name: str) -> str:
    operand = line.operands[name]
    if isinstance(operand, FloatBits):
        return str(operand)
    return _signed(line, name, line.read(name), 32)


def _double(line: Line, name: str) -> str:
    operand = line.operands[name]
    if isinstance(operand, FloatBits):
        return str(operand)
    return _signed(line, name, line.read_pair(name), 64)


def _ftz(line: Line) -> str:
    return "ftz." * line.has("FTZ")


@translates("FADD")
def fadd(line: Line) -> None:
    line.write("d", f"add.rn.{_ftz(line)}f32", _single(line, "a"), _single(line, "c"))


@translates("FMUL")
def fmul(line: Line) -> None:
    line.write("d", f"mul.rn.{_ftz(line)}f32", _single(line, "a"), _single(line, "b"))


@translates("FFMA")
def ffma(line: Line) -> None:
    line.write("d", f"fma.rn.{_ftz(line)}f32", *(_single(line, name) for name in "abc"))


@translates("FMNMX")
def fmnmx(line: Line) -> None:
    a, b, minimum = _single(line, "a"), _single(line, "b"), line.operands["p"]
    kind = f"{_ftz(line)}{'NaN.' * line.has('NAN')}f32"
    if minimum in (PT, ~PT):
        line.write("d", f"{'min' if minimum == PT else 'max'}.{kind}", a, b)
    else:
        extremes = [line.compute("b32", f"{which}.{kind}", a, b) for which in ("min", "max")]
        line.write("d", "selp.b32", *extremes, line.read_predicate("p"))


@translates("FSETP")
def fsetp(line: Line) -> None:
    set_predicates(line, compare(line, f"{_ftz(line)}f32", _single(line, "a"), _single(line, "b")))


@translates("MUFU")
def mufu(line: Line) -> None:
    if line.modifiers[0] not in _APPROXIMATIONS:
        raise EncodingError("it takes turns and PTX takes radians, and converting them would round")
    line.write("d", _APPROXIMATIONS[line.modifiers[0]], _single(line, "b"))


@translates("I2FP")
def i2fp(line: Line) -> None:
    line.write("d", f"cvt.rn.f32.{line.modifiers[-1].lower()}", line.read("b"))


@translates("F2FP")
def f2fp(line: Line) -> None:
    kind = "bf16x2" if line.has("BF16") else "f16x2"
    line.write("d", f"cvt.rn.{kind}.f32", _single(line, "a"), _single(line, "b"))


@translates("HADD2")
def hadd2(line: Line) -> None:
    """Its first source is -0, so the sum is the selected half, widened."""
    halves = [line.scope.temporary("b16") for _ in range(2)]
    line.emit("mov.b32", vector(halves), line.read("c"))
    widened = line.compute("b32", "cvt.f32.f16", halves[line.operands["c"].selector == "H1_H1"])
    line.write("d", "mov.b32", _signed(line, "c", widened, 32))


@translates("DADD")
def dadd(line: Line) -> None:
    line.write_pair("d", line.compute("b64", "add.rn.f64", _double(line, "a"), _double(line, "c")))


@translates("DMUL")
def dmul(line: Line) -> None:
    line.write_pair("d", line.compute("b64", "mul.rn.f64", _double(line, "a"), _double(line, "b")))
