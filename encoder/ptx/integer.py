"""Moves, integer arithmetic, logic and comparisons."""

from collections.abc import Sequence
from functools import reduce

from encoder.operands import PT, RZ
from encoder.ptx.line import Line
from encoder.ptx.registry import translates

_WHEN_UNEQUAL = {"LT": "lt", "LE": "lt", "GT": "gt", "GE": "gt", "NE": "ne"}


@translates("MOV")
def mov(line: Line) -> None:
    line.write("d", "mov.b32", line.read("b"))


@translates("S2R")
def s2r(line: Line) -> None:
    line.write("d", "mov.u32", "%" + line.operands["a"].name.removeprefix("SR_").lower())


@translates("CS2R")
def cs2r(line: Line) -> None:
    for word in range(2):
        line.act("mov.b32", line.target("d", word), 0)


def _type(line: Line) -> str:
    return "u32" if line.has("U32") else "s32"


def _terms(line: Line, names: str) -> list[str]:
    """Unsigned words that add up to these sources and any carries in.

    Where a carry out is kept, `-x` must be `~x + 1`, because that carries even when x is zero.
    """
    terms = []
    for name in (name for name in names if line.operands[name] != RZ):
        bits, sign = line.read(name), line.sign(name)
        if sign == "-" and not (line.keeps("u") or line.keeps("v")):
            terms.append(line.compute("b32", "neg.s32", bits))
        elif sign:
            terms += [line.compute("b32", "not.b32", bits), *["1"] * (sign == "-")]
        else:
            terms.append(bits)
    carries = [name for name in "pq" if line.operands.get(name, ~PT) != ~PT]
    return terms + [line.compute("b32", "selp.b32", 1, 0, line.read_predicate(p)) for p in carries]


def _write_sum(line: Line, terms: Sequence[str]) -> None:
    """D takes the low word; U says that the sum carried, and V that it carried twice."""
    *others, last = ["%RZ"] * (2 - len(terms)) + [*terms]
    if not (line.keeps("u") or line.keeps("v")):
        total = reduce(lambda x, y: line.compute("b32", "add.u32", x, y), others)
        line.write("d", "add.u32", total, last)
        return
    widened = [line.compute("b64", "cvt.u64.u32", term) for term in (*others, last)]
    low, carries = line.split(reduce(lambda x, y: line.compute("b64", "add.u64", x, y), widened))
    line.write("d", "mov.b32", low)
    line.write("u", "setp.ge.u32", carries, 1)
    line.write("v", "setp.ge.u32", carries, 2)


@translates("IADD3")
def iadd3(line: Line) -> None:
    _write_sum(line, _terms(line, "abc"))


@translates("IMAD")
def imad(line: Line) -> None:
    a, b = line.read("a"), line.read("b")
    if not line.has("WIDE"):
        terms = _terms(line, "c") or ["%RZ"]
        addend = reduce(lambda x, y: line.compute("b32", "add.u32", x, y), terms)
        line.write("d", "mad.lo.u32", a, b, addend)
        return
    addend = line.read_pair("c")
    # Measured: ptxas makes one instruction of this pair, and up to four of mad.wide.
    product = line.compute("b64", f"mul.wide.{_type(line)}", a, b)
    total = line.compute("b64", "add.u64", product, addend)
    line.write_pair("d", total)
    line.write("u", "setp.lt.u64", total, addend)


@translates("LEA")
def lea(line: Line) -> None:
    a, shift = line.read("a"), line.operands["shift"]
    if line.has("HI"):
        shifted = line.compute("b32", "shf.l.clamp.b32", a, line.read("c"), shift)
    else:
        shifted = line.compute("b32", "shl.b32", a, shift)
    _write_sum(line, [shifted, *_terms(line, "b")])


@translates("SHF")
def shf(line: Line) -> None:
    """Shifts the 64 bits C:A, and keeps one half. Like SHF, PTX clamps the amount to the width."""
    low, amount, high = map(line.read, "abc")
    right, keeps_high = line.has("R"), line.has("HI")
    kind = next(name.lower() for name in line.modifiers if name[1:] in ("32", "64"))
    width = int(kind[1:])
    if line.has("W"):
        amount = line.compute("b32", "and.b32", amount, width - 1)
    elif isinstance(line.operands["b"], int):
        amount = str(min(line.operands["b"], width))
    shift = f"shr.{kind}" if right else f"shl.b{width}"
    if width == 64:
        shifted = line.compute("b64", shift, line.joined(low, high), amount)
        line.write("d", "mov.b32", line.split(shifted)[keeps_high])
    elif right == keeps_high:  # The other half is shifted away from the result.
        line.write("d", shift, high if right else low, amount)
    else:
        line.write("d", f"shf.{'r' if right else 'l'}.clamp.b32", low, high, amount)


@translates("LOP3")
def lop3(line: Line) -> None:
    opcode, sources = "lop3.b32", (*map(line.read, "abc"), line.read("table"))
    # ptxas 13.0 crashes when it compares a lop3 that masks by an immediate with zero.
    if line.operands["table"] == 0xC0:
        opcode, sources = "and.b32", sources[:2]
    if not line.keeps("u"):
        line.write("d", opcode, *sources)
        return
    result = line.compute("b32", opcode, *sources)
    line.write("u", "setp.ne.or.b32", result, 0, line.read_predicate("p"))
    line.write("d", "mov.b32", result)


@translates("PRMT")
def prmt(line: Line) -> None:
    selector = line.operands["b"]
    selector = f"{selector & 0xFFFF:#x}" if isinstance(selector, int) else line.read("b")
    line.write("d", "prmt.b32", line.read("a"), line.read("c"), selector)


def _signed_bits(line: Line, name: str) -> str:
    """By logic, because PTX's abs and neg need not keep the payload of a NaN."""
    bits = line.read(name)
    if line.absolute(name):
        bits = line.compute("b32", "and.b32", bits, "0x7fffffff")
    return line.compute("b32", "xor.b32", bits, "0x80000000") if line.sign(name) else bits


@translates("SEL", "FSEL")
def sel(line: Line) -> None:
    a, b = (_signed_bits(line, name) for name in "ab")
    line.write("d", "selp.b32", a, b, line.read_predicate("p"))


def compare(line: Line, kind: str, a: str, b: str) -> str:
    """A predicate for the comparison that the first modifier names."""
    comparison = line.modifiers[0]
    if comparison in ("F", "T"):
        return line.compute("pred", "mov.pred", int(comparison == "T"))
    return line.compute("pred", f"setp.{comparison.lower()}.{kind}", a, b)


def set_predicates(line: Line, holds: str) -> None:
    combine = next(f"{name.lower()}.pred" for name in ("AND", "OR", "XOR") if line.has(name))
    other = line.read_predicate("p")
    if line.keeps("v"):
        other = line.compute("pred", "mov.pred", other)
        line.write("v", combine, line.compute("pred", "not.pred", holds), other)
    line.write("u", combine, holds, other)


@translates("ISETP")
def isetp(line: Line) -> None:
    a, b, comparison = line.read("a"), line.read("b"), line.modifiers[0]
    if not line.has("EX") or comparison in ("F", "T"):
        set_predicates(line, compare(line, _type(line), a, b))
        return
    # In a 64-bit comparison, the low words decide when the high ones are equal.
    holds = line.compute("pred", "setp.eq.and.b32", a, b, line.read_predicate("q"))
    if strictly := _WHEN_UNEQUAL.get(comparison):
        holds = line.compute("pred", f"setp.{strictly}.or.{_type(line)}", a, b, holds)
    set_predicates(line, holds)
