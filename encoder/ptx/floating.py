"""Floating-point arithmetic and conversions. Without `.rn`, ptxas would fuse products and sums."""

from encoder.errors import EncodingError
from encoder.operands import PT, FloatBits
from encoder.ptx.emitter import Emitter, vector
from encoder.ptx.integer import compare, set_predicates
from encoder.ptx.registry import translates

_APPROXIMATIONS = {
    "EX2": "ex2.approx.ftz.f32",
    "LG2": "lg2.approx.ftz.f32",
    "RCP": "rcp.approx.ftz.f32",
    "RSQ": "rsqrt.approx.ftz.f32",
    "SQRT": "sqrt.approx.ftz.f32",
    "TANH": "tanh.approx.f32",
}


def _signed(ptx: Emitter, name: str, value: str, width: int) -> str:
    if ptx.absolute(name):
        value = ptx.compute(f"b{width}", f"abs.f{width}", value)
    return ptx.compute(f"b{width}", f"neg.f{width}", value) if ptx.sign(name) else value


def _single(ptx: Emitter, name: str) -> str:
    operand = ptx.operands[name]
    if isinstance(operand, FloatBits):
        return str(operand)
    return _signed(ptx, name, ptx.read(name), 32)


def _double(ptx: Emitter, name: str) -> str:
    operand = ptx.operands[name]
    if isinstance(operand, FloatBits):
        return str(operand)
    return _signed(ptx, name, ptx.read_pair(name), 64)


def _ftz(ptx: Emitter) -> str:
    return "ftz." if ptx.has("FTZ") else ""


@translates("FADD")
def fadd(ptx: Emitter) -> None:
    ptx.write("d", f"add.rn.{_ftz(ptx)}f32", _single(ptx, "a"), _single(ptx, "c"))


@translates("FMUL")
def fmul(ptx: Emitter) -> None:
    ptx.write("d", f"mul.rn.{_ftz(ptx)}f32", _single(ptx, "a"), _single(ptx, "b"))


@translates("FFMA")
def ffma(ptx: Emitter) -> None:
    ptx.write("d", f"fma.rn.{_ftz(ptx)}f32", *(_single(ptx, name) for name in "abc"))


@translates("FMNMX")
def fmnmx(ptx: Emitter) -> None:
    a, b, minimum = _single(ptx, "a"), _single(ptx, "b"), ptx.operands["p"]
    kind = _ftz(ptx) + ("NaN.f32" if ptx.has("NAN") else "f32")
    if minimum in (PT, ~PT):
        ptx.write("d", f"{'min' if minimum == PT else 'max'}.{kind}", a, b)
    else:
        extremes = [ptx.compute("b32", f"{which}.{kind}", a, b) for which in ("min", "max")]
        ptx.write("d", "selp.b32", *extremes, ptx.read_predicate("p"))


@translates("FSETP")
def fsetp(ptx: Emitter) -> None:
    set_predicates(ptx, compare(ptx, f"{_ftz(ptx)}f32", _single(ptx, "a"), _single(ptx, "b")))


@translates("MUFU")
def mufu(ptx: Emitter) -> None:
    if (function := ptx.modifier("function")) not in _APPROXIMATIONS:
        raise EncodingError("it takes turns and PTX takes radians, and converting them would round")
    ptx.write("d", _APPROXIMATIONS[function], _single(ptx, "b"))


@translates("I2FP")
def i2fp(ptx: Emitter) -> None:
    ptx.write("d", f"cvt.rn.f32.{ptx.modifier('source').lower()}", ptx.read("b"))


@translates("F2FP")
def f2fp(ptx: Emitter) -> None:
    kind = "bf16x2" if ptx.has("BF16") else "f16x2"
    ptx.write("d", f"cvt.rn.{kind}.f32", _single(ptx, "a"), _single(ptx, "b"))


@translates("HADD2")
def hadd2(ptx: Emitter) -> None:
    """Widens the selected half to FP32, since the portable form only adds it to -0."""
    halves = [ptx.scope.temporary("b16") for _ in range(2)]
    ptx.emit("mov.b32", vector(halves), ptx.read("c"))
    widened = ptx.compute("b32", "cvt.f32.f16", halves[ptx.operands["c"].selector == "H1_H1"])
    ptx.write("d", "mov.b32", _signed(ptx, "c", widened, 32))


@translates("DADD")
def dadd(ptx: Emitter) -> None:
    ptx.write_pair("d", ptx.compute("b64", "add.rn.f64", _double(ptx, "a"), _double(ptx, "c")))


@translates("DMUL")
def dmul(ptx: Emitter) -> None:
    ptx.write_pair("d", ptx.compute("b64", "mul.rn.f64", _double(ptx, "a"), _double(ptx, "b")))
