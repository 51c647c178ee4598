"""Running every rule over a program, and putting what they find into words."""

from collections.abc import Iterator, Sequence

from encoder import latency
from encoder.arch import Arch, get_arch
from encoder.binary import Binary
from encoder.control import MAX_STALL, SCOREBOARDS, Control, decode_control
from encoder.effects import effects_of
from encoder.errors import EncodingError
from encoder.flow import reachable
from encoder.hazards.distances import Spacing, too_close
from encoder.hazards.finding import Finding, Site
from encoder.hazards.scoreboards import Conflict, unreleased
from encoder.image import RESERVED_REGISTERS, words
from encoder.instruction import Instruction, decode
from encoder.operands import PT
from encoder.text import format_at, parse

_REASONS = {
    "read-before-wait": "{} is read before its result is known to have arrived",
    "write-before-wait": "{} is written while an earlier result may still land on top of it",
    "overwrite-before-wait": "{} is overwritten while an earlier instruction may still read it",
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
    binary = None
    if isinstance(image, Binary):
        if arch is not None and get_arch(arch).name != image.arch:
            raise ValueError(f"{image.name} is code for {image.arch}, not {arch}")
        binary = image
        image, arch, registers = binary.image, binary.arch, registers or binary.registers
    target = get_arch(arch or "sm_86")
    program: list[Instruction | Control] = []
    lines: list[int] = []
    unknown: dict[int, tuple[str, str]] = {}
    if isinstance(image, str):
        for line, parsed in parse(image, target, source):
            try:
                decoded = decode(parsed.encode_operation(), target)
            except EncodingError as error:
                raise EncodingError(error.reason, source=source, line=line) from None
            program.append(decoded.scheduled(parsed.control))
            lines.append(line)
    else:
        for index, word in enumerate(words(image)):
            try:
                program.append(decode(word, target))
            except EncodingError as error:
                program.append(decode_control(word))
                unknown[index] = f"{word:#034x}", error.reason
    findings = _Check(program, target, lines, source, unknown, binary).findings(registers)
    return sorted(findings, key=lambda finding: finding.at.index)


class _Check:
    def __init__(
        self,
        program: Sequence[Instruction | Control],
        arch: Arch,
        lines: Sequence[int],
        source: str | None,
        unknown: dict[int, tuple[str, str]],
        binary: Binary | None,
    ) -> None:
        self.program = program
        self.arch = arch
        self.lines = lines
        self.source = source
        self.unknown = unknown
        self.binary = binary
        self.effects = effects_of(program, binary.jump_tables if binary else ())

    def site(self, index: int) -> Site:
        each = self.program[index]
        text = (
            self.unknown[index][0]
            if isinstance(each, Control)
            else f"{each.control} {format_at(each, index)}"
        )
        if self.binary and (origin := self.binary.source_of(index)):
            text += f"  // {origin}"
        return Site(index, text, self.lines[index] if self.lines else None, self.source)

    def findings(self, registers: int | None) -> Iterator[Finding]:
        if not self.program:
            yield Finding("off-the-end", Site(0, "nothing"), "the program is empty", "add an EXIT")
        for index, each in enumerate(self.program):
            yield from self._on_its_own(index, each)
        if registers is not None:
            yield from self._register_count(registers)

        effects = self.effects
        deepest = max((left for each in effects for _, left in each.drains), default=0)
        reached = reachable([each.successors for each in effects], 0)
        for index in reached:
            if effects[index].successors != (index + 1,) or index + 1 == len(effects):
                yield from self._leaves_the_program(index)
        lost = [index for index in reached if self._has_unknown_targets(index)]
        for index in lost:
            reason = "the targets of this branch are not known, so no path through it is followed"
            yield Finding(
                "unchecked", self.site(index), reason, "call it with CALL, or check the cubin"
            )
        # Such a branch may lead anywhere, so then even code that seems out of reach is checked.
        for index in range(len(effects)) if lost else reached:
            # One finding for each pair of instructions: the one whose fix covers the others.
            if spacings := sorted(too_close(effects, index, self.arch), key=_shortfall):
                yield from map(self._spacing, {each.second: each for each in spacings}.values())
            if latency.is_scoreboarded(effects[index].unit, self.arch):
                conflicts = sorted(unreleased(effects, index, deepest), key=_urgency, reverse=True)
                yield from map(self._conflict, {each.second: each for each in conflicts}.values())

    def _has_unknown_targets(self, index: int) -> bool:
        each = self.program[index]
        if isinstance(each, Control) or each.mnemonic not in ("BRX", "RET") or each.guard == ~PT:
            return False
        return len(self.effects[index].successors) == (each.guard != PT)

    def _on_its_own(self, index: int, each: Instruction | Control) -> Iterator[Finding]:
        if isinstance(each, Control):
            fix = "none is known; hazards that involve this word cannot be seen"
            yield Finding("unchecked", self.site(index), self.unknown[index][1], fix)
        elif problem := each.control_problem():
            yield Finding("illegal-control", self.site(index), problem, "change that field")
        elif each.form.mnemonic == "LDGDEPBAR" and each.control.write is None:
            reason = "this group of copies counts on no scoreboard, so no wait can see it"
            yield Finding(
                "illegal-control", self.site(index), reason, "set write scoreboard 0 (W0)"
            )

    def _register_count(self, declared: int) -> Iterator[Finding]:
        named = frozenset().union(*(each.reads | each.writes for each in self.effects))
        highest = max((int(name[1:]) for name in named if name[0] == "R"), default=None)
        if highest is not None and (needed := highest + 1 + RESERVED_REGISTERS) > declared:
            name = f"R{highest}"
            first = next(
                at for at, each in enumerate(self.effects) if name in each.reads | each.writes
            )
            reason = (
                f"{name} needs {needed} registers, two being reserved, and {declared} are declared"
            )
            fix = f"declare {needed} registers" if needed <= 255 else "use no register above R252"
            yield Finding("register-count", self.site(first), reason, fix, name)

    def _leaves_the_program(self, index: int) -> Iterator[Finding]:
        for successor in self.effects[index].successors:
            if not 0 <= successor < len(self.program) and index not in self.unknown:
                reason = f"a path goes on at {16 * successor:#x}, outside the program"
                fix = "add an EXIT after it" if successor == index + 1 else "correct its target"
                yield Finding("off-the-end", self.site(index), reason, fix)

    def _spacing(self, spacing: Spacing) -> Finding:
        kind, first, second, register, needed, distance = spacing
        control, cause = self.effects[first].control, self.site(first)
        stall = control.stall + needed - distance
        fix = f"raise the stall of {cause.place} from {control.stall} to {min(stall, MAX_STALL)}"
        if stall > 11 and not control.yields:
            fix += " with the yield flag Y"
        if stall > MAX_STALL:
            fix += f", and follow it with a NOP that stalls {stall - MAX_STALL}"
        cycles = f"{distance} cycle{'s' * (distance != 1)}"
        reason = f"{_REASONS[kind].format(register, cycles)}, and needs {needed}"
        return Finding(kind, self.site(second), reason, fix, register, cause)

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
        return Finding(
            kind, self.site(second), _REASONS[kind].format(register), fix, register, cause
        )


def _shortfall(spacing: Spacing) -> tuple[int, str]:
    return spacing.needed - spacing.distance, spacing.register


def _urgency(conflict: Conflict) -> tuple[bool, int, int, str]:
    of_sources = conflict.kind == "overwrite-before-wait"
    return of_sources, len(conflict.boards), len(conflict.register), conflict.register
