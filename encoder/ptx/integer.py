"""Moves, integer arithmetic, logic and comparisons."""

from collections.abc import Sequence
from functools import reduce

from encoder.operands import PT, RZ
from encoder.ptx.emitter import Emitter
from encoder.ptx.registry import translates

_WHEN_UNEQUAL = {"LT": "lt", "LE": "lt", "GT": "gt", "GE": "gt", "NE": "ne"}


@translates("MOV")
def mov(ptx: Emitter) -> None:
    ptx.write("d", "mov.b32", ptx.read("b"))


@translates("S2R")
def s2r(ptx: Emitter) -> None:
    ptx.write("d", "mov.u32", "%" + ptx.operands["a"].name.removeprefix("SR_").lower())


@translates("CS2R")
def cs2r(ptx: Emitter) -> None:
    for word in range(2):
        ptx.act("mov.b32", ptx.target("d", word), 0)


def _type(ptx: Emitter) -> str:
    return ptx.modifier("type").lower()


def _terms(ptx: Emitter, names: str) -> list[str]:
    """Unsigned words that add up to these sources and any carries in.

    Where a carry out is kept, `-x` must be `~x + 1`, because that carries even when x is zero.
    """
    terms = []
    for name in (name for name in names if ptx.operands[name] != RZ):
        bits, sign = ptx.read(name), ptx.sign(name)
        if sign == "-" and not (ptx.keeps("u") or ptx.keeps("v")):
            terms.append(ptx.compute("b32", "neg.s32", bits))
        elif sign:
            terms.append(ptx.compute("b32", "not.b32", bits))
            if sign == "-":
                terms.append("1")
        else:
            terms.append(bits)
    carries = [name for name in "pq" if ptx.operands.get(name, ~PT) != ~PT]
    return terms + [ptx.compute("b32", "selp.b32", 1, 0, ptx.read_predicate(p)) for p in carries]


def _write_sum(ptx: Emitter, terms: Sequence[str]) -> None:
    """D takes the low word; U says that the sum carried, and V that it carried twice."""
    *others, last = ["%RZ"] * (2 - len(terms)) + [*terms]
    if not (ptx.keeps("u") or ptx.keeps("v")):
        total = reduce(lambda x, y: ptx.compute("b32", "add.u32", x, y), others)
        ptx.write("d", "add.u32", total, last)
        return
    widened = [ptx.compute("b64", "cvt.u64.u32", term) for term in (*others, last)]
    low, carries = ptx.split(reduce(lambda x, y: ptx.compute("b64", "add.u64", x, y), widened))
    ptx.write("d", "mov.b32", low)
    ptx.write("u", "setp.ge.u32", carries, 1)
    ptx.write("v", "setp.ge.u32", carries, 2)


@translates("IADD3")
def iadd3(ptx: Emitter) -> None:
    _write_sum(ptx, _terms(ptx, "abc"))


@translates("IMAD")
def imad(ptx: Emitter) -> None:
    a, b = ptx.read("a"), ptx.read("b")
    if not ptx.has("WIDE"):
        terms = _terms(ptx, "c") or ["%RZ"]
        addend = reduce(lambda x, y: ptx.compute("b32", "add.u32", x, y), terms)
        ptx.write("d", "mad.lo.u32", a, b, addend)
        return
    addend = ptx.read_pair("c")
    # Measured: ptxas makes one instruction of this pair, and up to four of mad.wide.
    product = ptx.compute("b64", f"mul.wide.{_type(ptx)}", a, b)
    total = ptx.compute("b64", "add.u64", product, addend)
    ptx.write_pair("d", total)
    ptx.write("u", "setp.lt.u64", total, addend)


@translates("LEA")
def lea(ptx: Emitter) -> None:
    a, shift = ptx.read("a"), ptx.operands["shift"]
    if ptx.has("HI"):
        shifted = ptx.compute("b32", "shf.l.clamp.b32", a, ptx.read("c"), shift)
    else:
        shifted = ptx.compute("b32", "shl.b32", a, shift)
    _write_sum(ptx, [shifted, *_terms(ptx, "b")])


@translates("SHF")
def shf(ptx: Emitter) -> None:
    """Shifts the 64 bits C:A, and keeps one half. Like SHF, PTX clamps the amount to the width."""
    low, amount, high = map(ptx.read, "abc")
    right, keeps_high = ptx.modifier("direction") == "R", ptx.has("HI")
    kind = _type(ptx)
    width = int(kind[1:])
    if ptx.has("W"):
        amount = ptx.compute("b32", "and.b32", amount, width - 1)
    elif isinstance(ptx.operands["b"], int):
        amount = str(min(ptx.operands["b"], width))
    shift = f"shr.{kind}" if right else f"shl.b{width}"
    if width == 64:
        shifted = ptx.compute("b64", shift, ptx.joined(low, high), amount)
        ptx.write("d", "mov.b32", ptx.split(shifted)[keeps_high])
    elif right == keeps_high:  # The other half is shifted away from the result.
        ptx.write("d", shift, high if right else low, amount)
    else:
        ptx.write("d", f"shf.{'r' if right else 'l'}.clamp.b32", low, high, amount)


@translates("LOP3")
def lop3(ptx: Emitter) -> None:
    opcode, sources = "lop3.b32", (*map(ptx.read, "abc"), ptx.read("table"))
    # ptxas 13.0 crashes when it compares a lop3 that masks by an immediate with zero.
    if ptx.operands["table"] == 0xC0:
        opcode, sources = "and.b32", sources[:2]
    if not ptx.keeps("u"):
        ptx.write("d", opcode, *sources)
        return
    result = ptx.compute("b32", opcode, *sources)
    ptx.write("u", "setp.ne.or.b32", result, 0, ptx.read_predicate("p"))
    ptx.write("d", "mov.b32", result)


@translates("PRMT")
def prmt(ptx: Emitter) -> None:
    selector = ptx.operands["b"]
    selector = f"{selector & 0xFFFF:#x}" if isinstance(selector, int) else ptx.read("b")
    ptx.write("d", "prmt.b32", ptx.read("a"), ptx.read("c"), selector)


def _signed_bits(ptx: Emitter, name: str) -> str:
    """A source with its signs applied by logic, since abs and neg may lose a NaN's payload."""
    bits = ptx.read(name)
    if ptx.absolute(name):
        bits = ptx.compute("b32", "and.b32", bits, "0x7fffffff")
    return ptx.compute("b32", "xor.b32", bits, "0x80000000") if ptx.sign(name) else bits


@translates("SEL", "FSEL")
def sel(ptx: Emitter) -> None:
    a, b = (_signed_bits(ptx, name) for name in "ab")
    ptx.write("d", "selp.b32", a, b, ptx.read_predicate("p"))


def compare(ptx: Emitter, kind: str, a: str, b: str) -> str:
    """A predicate for the comparison that the instruction names."""
    comparison = ptx.modifier("comparison")
    if comparison in ("F", "T"):
        return ptx.compute("pred", "mov.pred", int(comparison == "T"))
    return ptx.compute("pred", f"setp.{comparison.lower()}.{kind}", a, b)


def set_predicates(ptx: Emitter, holds: str) -> None:
    combine = f"{ptx.modifier('combine').lower()}.pred"
    other = ptx.read_predicate("p")
    if ptx.keeps("v"):
        other = ptx.compute("pred", "mov.pred", other)
        ptx.write("v", combine, ptx.compute("pred", "not.pred", holds), other)
    ptx.write("u", combine, holds, other)


@translates("ISETP")
def isetp(ptx: Emitter) -> None:
    a, b, comparison = ptx.read("a"), ptx.read("b"), ptx.modifier("comparison")
    if not ptx.has("EX") or comparison in ("F", "T"):
        set_predicates(ptx, compare(ptx, _type(ptx), a, b))
        return
    # In a 64-bit comparison, the low words decide when the high ones are equal.
    holds = ptx.compute("pred", "setp.eq.and.b32", a, b, ptx.read_predicate("q"))
    if strictly := _WHEN_UNEQUAL.get(comparison):
        holds = ptx.compute("pred", f"setp.{strictly}.or.{_type(ptx)}", a, b, holds)
    set_predicates(ptx, holds)
