"""Running every rule over a program, and putting what they find into words."""

from collections.abc import Iterator
from itertools import islice

from encoder.binary import Binary
from encoder.control import MAX_STALL, SCOREBOARDS
from encoder.form import Unit
from encoder.hazards import latency
from encoder.hazards.code import DecodedCode, read_any
from encoder.hazards.conditions import implied_by_guard
from encoder.hazards.distances import Spacing, too_close
from encoder.hazards.drained import has_drained
from encoder.hazards.effects import effects_of
from encoder.hazards.finding import Finding, Site
from encoder.hazards.flow import predecessors_of, reachable
from encoder.hazards.products import ProductRules
from encoder.hazards.registers import register_count
from encoder.hazards.reuse import StaleOperand, stale_operands
from encoder.hazards.scoreboards import Conflict, unreleased
from encoder.instruction import Instruction
from encoder.operands import PT
from encoder.text.listing import NO_CONTROLS, PRINT_CONTROLS
from encoder.traits import Transfer

_INDIRECT = (Transfer.INDIRECT_BRANCH, Transfer.INDIRECT_CALL, Transfer.RETURN)
_REASONS = {
    "read-before-wait": "{} is read before its result is known to have arrived",
    "write-before-wait": "{} is written while an earlier result may still land on top of it",
    "overwrite-before-wait": "{} is overwritten while an earlier instruction may still read it",
    "fence-before-wait": "{} is handed to a product before its result is known to have arrived",
    "read-too-soon": "{} is read {} after it is written",
    "guard-too-soon": "{} is used as a guard {} after it is written",
    "write-too-soon": "{} is written again {} after a slower write",
    "overwrite-too-soon": "{} is overwritten {} after it is read",
    "scoreboard-too-soon": "{} is waited on {} after it is set",
}


def find_hazards(
    image: bytes | Binary | str,
    arch: str | None = None,
    *,
    source: str | None = None,
    registers: int | None = None,
) -> list[Finding]:
    """Check every path through raw words, a Binary or SASS text. Empty means checked and clean.

    `arch` is sm_86 unless a Binary says otherwise. `registers` is the count that a launch
    declares, which a Binary also brings. `source` is the file name that findings give for text.
    """
    return check_code(read_any(image, arch, source), registers)


def check_code(code: DecodedCode, registers: int | None = None) -> list[Finding]:
    registers = registers or (code.binary.registers if code.binary else registers)
    return sorted(_Check(code).findings(registers), key=lambda finding: finding.at.index)


class _Check:
    def __init__(self, code: DecodedCode) -> None:
        self.code = code
        self.program = code.program
        self.arch = code.arch
        self.site = code.site
        self.effects = effects_of(code.program, code.binary.jump_tables if code.binary else ())

    def findings(self, registers: int | None) -> Iterator[Finding]:
        if not self.program:
            yield Finding("off-the-end", Site(0, "nothing"), "the program is empty", "add an EXIT")
        yield from self._not_understood()
        for index, each in enumerate(self.program):
            if each is not None:
                yield from self._on_its_own(index, each)
        if registers is not None:
            yield from register_count(self.code, self.effects, registers)

        effects = self.effects
        deepest = max((left for each in effects for _, left in each.drains), default=0)
        reached = reachable([each.successors for each in effects], 0)
        for index in reached:
            if effects[index].successors != (index + 1,) or index + 1 == len(effects):
                yield from self._leaves_the_program(index)
        if None in self.program:
            # What follows an unknown word most likely runs, and has pairs of its own to check.
            onward = [
                (at + 1,) if each is None else effects[at].successors
                for at, each in enumerate(self.program)
            ]
            reached = reachable(onward, 0)
        lost = [index for index in reached if self._has_unknown_targets(index)]
        for index in lost:
            reason = "the targets of this branch are not known, so no path through it is followed"
            yield Finding(
                "unchecked", self.site(index), reason, "call it with CALL, or check the cubin"
            )
        predecessors = predecessors_of([each.successors for each in effects])
        products = ProductRules(self.code, effects, predecessors)
        # Such a branch may lead anywhere, so then even code that seems out of reach is checked.
        for index in range(len(effects)) if lost else reached:
            # One finding for each pair of instructions: the one whose fix covers the others.
            if spacings := sorted(too_close(effects, index, self.arch), key=_shortfall):
                yield from map(self._spacing, {each.second: each for each in spacings}.values())
            if effects[index].control.reuse:
                yield from map(self._stale, islice(stale_operands(self.program, effects, index), 1))
            if effects[index].unit is Unit.WARPGROUP:
                yield from products.findings(index)
            if latency.is_scoreboarded(effects[index].unit, self.arch):
                known = implied_by_guard(effects, predecessors, index)
                found = unreleased(effects, index, deepest, known)
                found = (each for each in found if not has_drained(effects, each, self.arch))
                conflicts = sorted(found, key=_urgency, reverse=True)
                yield from map(self._conflict, {each.second: each for each in conflicts}.values())

    def _has_unknown_targets(self, index: int) -> bool:
        each = self.program[index]
        if each is None or each.traits.transfer not in _INDIRECT or each.guard == ~PT:
            return False
        falls_through = 0 if each.guard == PT else 1
        return len(self.effects[index].successors) == falls_through

    def _not_understood(self) -> Iterator[Finding]:
        for index, (_, reason) in self.code.unknown.items():
            fix = "none is known; no path through this word is followed"
            yield Finding("unchecked", self.site(index), reason, fix)
        if self.code.without_controls:
            first = self.site(min(self.code.without_controls))
            yield Finding("unchecked", first, NO_CONTROLS, PRINT_CONTROLS)

    def _on_its_own(self, index: int, each: Instruction) -> Iterator[Finding]:
        traits, control = each.form.traits, each.control
        if problem := each.control_problem():
            yield Finding("illegal-control", self.site(index), problem, "change that field")
        elif traits.commits_copies and control.write is None:
            reason = "this group of copies counts on no scoreboard, so no wait can see it"
            yield Finding(
                "illegal-control", self.site(index), reason, "set write scoreboard 0 (W0)"
            )
        elif traits.commits_bulk_stores and control.read is None:
            reason = "this group of bulk stores counts on no scoreboard, so no wait can see it"
            yield Finding("illegal-control", self.site(index), reason, "set read scoreboard 0 (R0)")
        elif traits.drains_scoreboards and latency.cycles_of(control.stall) < latency.DEPBAR_STALL:
            reason = f"with a stall of {control.stall}, DEPBAR may not hold back what follows it"
            fix = f"raise its stall to {latency.DEPBAR_STALL}"
            yield Finding("illegal-control", self.site(index), reason, fix)

    def _leaves_the_program(self, index: int) -> Iterator[Finding]:
        for successor in self.effects[index].successors:
            if not 0 <= successor < len(self.program):
                reason = f"a path goes on at {16 * successor:#x}, outside the program"
                fix = "add an EXIT after it" if successor == index + 1 else "correct its target"
                yield Finding("off-the-end", self.site(index), reason, fix)

    def _spacing(self, spacing: Spacing) -> Finding:
        kind, first, second, resource, needed, distance = spacing
        control, cause = self.effects[first].control, self.site(first)
        stall = control.stall + needed - distance
        fix = f"raise the stall of {cause.place} from {control.stall} to {min(stall, MAX_STALL)}"
        if stall > 11 and not control.yields:
            fix += " with the yield flag Y"
        if stall > MAX_STALL:
            fix += f", and follow it with a NOP that stalls {stall - MAX_STALL}"
        cycles = "1 cycle" if distance == 1 else f"{distance} cycles"
        reason = f"{_REASONS[kind].format(resource.name, cycles)}, and needs {needed}"
        return Finding(kind, self.site(second), reason, fix, resource.name, cause)

    def _stale(self, stale: StaleOperand) -> Finding:
        name, cause = stale.register.name, self.site(stale.keeper)
        reason = (
            f"{name} is taken from the reuse cache, which does not see the write at "
            f"{self.site(stale.writer).place}"
        )
        fix = f"take the .reuse flag off {name} at {cause.place}"
        return Finding("stale-reuse", self.site(stale.reader), reason, fix, name, cause)

    def _conflict(self, conflict: Conflict) -> Finding:
        kind, first, second, register, boards = conflict
        control, cause = self.effects[first].control, self.site(first)
        if boards:
            board = next((own for own in (control.read, control.write) if own in boards), boards[0])
            fix = f"wait on scoreboard {board} here (B{board})"
        else:
            between = (each.control for each in self.effects[first : max(first, second) + 1])
            busy = {board for each in between for board in (each.write, each.read)}
            board = next((free for free in SCOREBOARDS if free not in busy), 5)
            field = "read" if kind == "overwrite-before-wait" else "write"
            fix = f"set {field} scoreboard {board} on {cause.place}, and wait on it here (B{board})"
        reason = _REASONS[kind].format(register.name)
        return Finding(kind, self.site(second), reason, fix, register.name, cause)


def _shortfall(spacing: Spacing) -> tuple[int, str]:
    return spacing.needed - spacing.distance, spacing.resource.name


def _urgency(conflict: Conflict) -> tuple[bool, int, int, str]:
    of_sources = conflict.kind == "overwrite-before-wait"
    return of_sources, len(conflict.boards), len(conflict.register.name), conflict.register.name
