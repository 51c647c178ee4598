"""The single changes that can be made to a program."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from encoder import EncodingError
from encoder.arch import SM86
from encoder.hazards.distances import too_close
from encoder.hazards.effects import effects_of
from encoder.image import resolve_labels, with_labels
from encoder.instruction import Instruction, as_portable
from encoder.operands import PT, RZ, Address, Constant, Named, Operand, P, R, WideAddress
from encoder.slots import AnySlot
from encoder.table.integer import THREAD_COORDINATES

Change = Callable[[Instruction], Instruction]
Edit = Callable[[Operand], Operand]

_OTHER_HALF = str.maketrans("01", "10")


@dataclass(frozen=True)
class Mutation:
    """A change at one index. It applies alike to any build of a kernel that has the same length,
    whatever its sizes. Deleting and swapping have no `change`.
    """

    kind: str
    index: int
    change: Change | None = None

    def apply(self, program: Sequence[Instruction]) -> list[Instruction]:
        if self.change:
            at = self.index
            return [*program[:at], self.change(program[at]), *program[at + 1 :]]
        items = with_labels(program)  # So that branches keep their targets.
        places = [at for at, each in enumerate(items) if isinstance(each, Instruction)]
        if self.kind == "swap":
            first, second = places[self.index : self.index + 2]
            items[first], items[second] = items[second], items[first]
        else:
            del items[places[self.index]]
        return resolve_labels(items)

    def describe(self, program: Sequence[Instruction]) -> str:
        old = program[self.index]
        if not self.change:
            following = f" with {program[self.index + 1]}" if self.kind == "swap" else ""
            return f"{self.kind} {old}{following}"
        new = self.change(old)
        if new.control != old.control:
            return f"{old}: {old.control} -> {new.control}"
        return f"{old} -> {new}"


def mutations(program: Sequence[Instruction]) -> Iterator[Mutation]:
    """Every change that gives another legal program of portable forms."""
    for index, instruction in enumerate(map(as_portable, program)):
        seen = {instruction.encode()}
        stalls = [("stall", change) for change in _short_stall(program, index)]
        for kind, change in (*_changes(instruction), *stalls):
            try:
                word = change(instruction).encode()
            except EncodingError:
                continue
            if word not in seen:
                seen.add(word)
                yield Mutation(kind, index, change)
        yield Mutation("delete", index)
        if index + 1 < len(program):
            yield Mutation("swap", index)


def _changes(instruction: Instruction) -> Iterator[tuple[str, Change]]:
    for slot, operand in instruction.filled():
        for kind, edit in _edits(instruction, slot, operand):
            yield kind, _editing(slot.name, edit)

    form = instruction.form
    own = form.spellings[instruction.modifiers]
    for modifiers, bits in form.spellings.items():
        if sum(bool(each.field and each.field.mask & (bits ^ own)) for each in form.modifiers) == 1:
            yield "modifier", _replacing(modifiers=modifiers)

    control = instruction.control
    for board in control.waited:
        yield "wait", _replacing(control=control._replace(wait=control.wait & ~(1 << board)))
    yield "wait", _replacing(control=control._replace(write=None))
    yield "wait", _replacing(control=control._replace(read=None))

    guard = instruction.guard
    for other in (P(0), ~PT) if guard == PT else (PT, ~guard):
        yield "guard", _replacing(guard=other)


def _editing(name: str, edit: Edit) -> Change:
    return lambda instruction: instruction.with_operand(name, edit(instruction.operand(name)))


def _replacing(**fields: object) -> Change:
    return lambda instruction: instruction._replace(**fields)  # type: ignore[arg-type]


def _becoming(new: Operand) -> Edit:
    return lambda _: new


def _shifting(field: str, step: int) -> Edit:
    return lambda old: replace(old, **{field: getattr(old, field) + step})  # type: ignore[type-var]


def _adding(step: int) -> Edit:
    return lambda old: (int(old) + step) % 2**32  # type: ignore[arg-type]


def _edits(instruction: Instruction, slot: AnySlot, operand: Operand) -> Iterator[tuple[str, Edit]]:
    span = slot.span(instruction.modifiers)
    match operand:
        case R(index=index, sign=sign, selector=half):
            for other in (0,) if index == RZ.index else (index - span, index + span):
                yield "register", _becoming(replace(operand, index=other))
            yield "modifier", _becoming(replace(operand, sign="" if sign else "-"))
            yield "modifier", _becoming(replace(operand, selector=half.translate(_OTHER_HALF)))
        case P():
            yield "register", _becoming(replace(operand, index=int(operand.index == 0)))
            yield "modifier", _becoming(~operand)
        case Named(name=name) if name in THREAD_COORDINATES:
            names = [*THREAD_COORDINATES]
            for step in (-1, 1):
                yield "register", _becoming(Named(names[(names.index(name) + step) % len(names)]))
        case Constant():
            yield from (("immediate", _shifting("offset", step * 4 * span)) for step in (-1, 1))
        case Address():
            # By a whole access, so that a misalignment does not give it away.
            size = 4 * max(
                each.span(instruction.modifiers)
                for each in instruction.form.slots
                if each is not slot
            )
            size = 16 if instruction.traits.loads_matrices else size
            for step in (-1, 1):
                yield "register", _shifting("base", step * span)
                yield "immediate", _shifting("offset", step * size)
            yield "modifier", _shifting("scale", 3 if operand.scale == 1 else -3)
        case WideAddress():
            for step in (-1, 1):
                yield "register", _shifting("base", 2 * step)
                yield "immediate", _shifting("offset", 16 * step)
        case int():
            yield from (("immediate", _adding(step)) for step in (-1, 1))


def _short_stall(program: Sequence[Instruction], index: int) -> Iterator[Change]:
    """One cycle less than the latency table demands of this instruction, if it demands any."""
    window = [program[index].stalls(1), *program[index + 1 : index + 30]]
    spacings = too_close(effects_of(window), 0, SM86)
    if missing := max((each.needed - each.distance for each in spacings), default=0):
        yield _replacing(control=program[index].control._replace(stall=missing))
