"""The registers of a warpgroup's products, which no scoreboard or stall protects.

The rules are published in the PTX ISA. Measured: ptxas mends much PTX that breaks them, but not
all. It lets a loop load A again while a product reads it, and at times keeps too high a count.

1. A product is in flight until a wait covers its group. Until then nothing else touches its
   accumulator, or writes its other registers. Only a later product may take over the accumulator.
2. A fence (WARPGROUP.ARRIVE) comes before the first product, and between any write of a register
   and a product that uses it. Products of one shape on one accumulator need none between them.
   Measured: between those of different shapes, ptxas keeps that fence and adds no wait.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from encoder.hazards.code import DecodedCode
from encoder.hazards.effects import Effect, RegisterSet
from encoder.hazards.finding import Finding
from encoder.instruction import Instruction
from encoder.operands import PT
from encoder.registers import PhysicalRegister

_DEEPEST_WAIT = 7
"""The largest count that a wait can have, past which groups need not be told apart."""
_FENCE = "WARPGROUP.ARRIVE"


class _ProductRegisters(NamedTuple):
    """`factors` are the registers of A and of the metadata."""

    layout: tuple[str, str]
    results: RegisterSet
    addends: RegisterSet
    factors: RegisterSet

    @property
    def registers(self) -> RegisterSet:
        return self.results | self.addends | self.factors

    def chains_on(self, earlier: "_ProductRegisters") -> bool:
        """Whether each accumulator of the two is the same as the other's, or apart from it."""
        return self.layout == earlier.layout and all(
            own == other or own.isdisjoint(other)
            for own in (self.results, self.addends)
            for other in (earlier.results, earlier.addends)
        )


def _product(each: Instruction) -> _ProductRegisters:
    named = {slot.name: slot.registers(operand, each.modifiers) for slot, operand in each.filled()}
    return _ProductRegisters(
        (each.modifier("shape"), each.modifier("accumulator")),
        frozenset(named["d"]),
        frozenset(named["c"]),
        frozenset(named.get("a", ()) + named.get("metadata", ())),
    )


def _lowest(registers: RegisterSet) -> PhysicalRegister:
    return min(registers, key=lambda each: each.index)


class ProductRules:
    """Both rules, for the products of one program."""

    def __init__(
        self, code: DecodedCode, effects: Sequence[Effect], predecessors: Sequence[Sequence[int]]
    ) -> None:
        self._program, self._site = code.program, code.site
        self._effects, self._predecessors = effects, predecessors

    def findings(self, start: int) -> Iterator[Finding]:
        """For the product at that index: the first fault on each path from it, and one to it."""
        each = self._program[start]
        if each is None or each.guard == ~PT or not (product := _product(each)).registers:
            return
        yield from {found.at.index: found for found in self._in_flight(start, product)}.values()
        if unfenced := self._unfenced(start, product):
            yield unfenced

    def _in_flight(self, start: int, product: _ProductRegisters) -> Iterator[Finding]:
        """`newer` counts the groups that were closed after the product's own, or is -1."""
        effects, first = self._effects, self._program[start]
        assert first
        newer = 0 if first.traits.commits_products else -1
        results, sources = product.results, product.registers - product.results
        paths = [(at, results, sources, newer, True) for at in effects[start].successors]
        seen = set()
        while paths:
            at, results, sources, newer, guard_holds = path = paths.pop()
            if path in seen or not 0 <= at < len(effects) or (each := self._program[at]) is None:
                continue
            seen.add(path)
            effect, traits = effects[at], each.traits
            is_sure = each.guard == PT or (guard_holds and each.guard == first.guard)
            if traits.waits_for_products and is_sure and newer >= each.operand("count"):
                continue
            is_skipped = each.guard == ~PT or (guard_holds and each.guard == ~first.guard)
            if not (is_skipped or traits.fences_products):
                reads, writes = effect.reads, effect.writes
                if traits.multiplies_async:  # Between accumulators, the second rule holds.
                    later = _product(each)
                    reads, writes = later.factors, later.results & product.factors
                if touched := results & reads:
                    yield self._touched("read", start, at, touched, newer)
                    continue
                if touched := (results & writes) | (sources & writes):
                    how = "write" if _lowest(touched) in results else "overwrite"
                    yield self._touched(how, start, at, touched, newer)
                    continue
                if traits.multiplies_async and each.guard == PT:
                    # Products end in order, so the later one's own walk stands for this one.
                    results, sources = results - later.results, sources - later.factors
            if traits.commits_products and is_sure:
                newer = min(newer + 1, _DEEPEST_WAIT)
            guard_holds = guard_holds and effects[start].guard_register not in effect.writes
            if results or sources:
                paths += [(to, results, sources, newer, guard_holds) for to in effect.successors]

    def _touched(self, how: str, start: int, at: int, touched: RegisterSet, newer: int) -> Finding:
        name, cause = _lowest(touched).name, self._site(start)
        reason = {
            "read": f"{name} is read while a product may still be adding to it",
            "write": f"{name} is written while a product may still be adding to it",
            "overwrite": f"{name} is overwritten while a product may still read it",
        }[how]
        fix = f"put WARPGROUP.DEPBAR.LE gsb0, {max(newer, 0):#x} before this"
        if newer < 0:
            reason += ", and no wait covers a product until its group is closed"
            fix = f"close the group with gsb0 on {cause.place} or a later product, and {fix}"
        return Finding(f"{how}-in-flight", self._site(at), reason, fix, name, cause)

    def _unfenced(self, start: int, product: _ProductRegisters) -> Finding | None:
        """Walks back to the fence on each path."""
        effects, site = self._effects, self._site(start)
        guard, guard_register = effects[start].guard, effects[start].guard_register
        paths = [(at, product.registers, True) for at in self._predecessors[start]]
        is_first, seen = start == 0, set()
        while paths:
            at, used, guard_holds = path = paths.pop()
            if path in seen or (each := self._program[at]) is None:
                continue
            seen.add(path)
            guard_holds = guard_holds and guard_register not in effects[at].writes
            is_sure = each.guard == PT or (guard_holds and each.guard == guard)
            if each.traits.fences_products and is_sure:
                continue
            written = used & effects[at].writes
            if written and each.traits.multiplies_async:
                earlier = _product(each)
                written &= product.factors if product.chains_on(earlier) else product.registers
                if is_sure:  # Its own walk stands for this one.
                    used -= earlier.registers
            if written:
                name, cause = _lowest(written).name, self._site(at)
                other = "another product" if each.traits.multiplies_async else "an instruction"
                reason = f"{name} is used by a product after {other} wrote it, with no fence"
                fix = f"put {_FENCE} between {cause.place} and this"
                return Finding("unfenced-product", site, reason, fix, name, cause)
            if used:
                is_first = is_first or at == 0
                paths += [(before, used, guard_holds) for before in self._predecessors[at]]
        if is_first:
            reason = "on some path no fence comes before this product"
            return Finding("unfenced-product", site, reason, f"put {_FENCE} before it")
        return None
