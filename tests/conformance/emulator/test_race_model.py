"""The race detector against a slow and obvious model, which gives every thread a whole clock."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from conformance import KernelFault
from conformance.emulator import execute
from conformance.emulator.core import attempt
from conformance.emulator.native import bits_of
from conformance.emulator.semantics import SEMANTICS
from encoder.arch.limits import WARP
from tests.support.programs import kernel_of

BLOCKS, THREADS = 3, 64
ACTORS = [(block, thread) for block in range(BLOCKS) for thread in (0, 1, 32)]


class Op(NamedTuple):
    """`scope` is SM or GPU for what is strong and for a fence. A load may go unused."""

    kind: str
    space: str = "global"
    offset: int = 0
    size: int = 4
    scope: str = ""
    is_used: bool = True

    @property
    def writes(self):
        return self.kind in ("store", "add", "fetch")


class Phase(NamedTuple):
    """Some whole warps each touch a row of words, then lone threads act, and then all meet."""

    rows: list[tuple[tuple[int, int], Op]]
    turns: list[tuple[tuple[int, int], list[Op]]]
    ends_in_barrier: bool


spaces, scopes = (
    st.sampled_from(["global", "global", "shared"]),
    st.sampled_from(["GPU", "GPU", "SM"]),
)
words = st.sampled_from([0, 4, 8])


@st.composite
def plain(draw, kinds=("load", "store")):
    size = draw(st.sampled_from([4, 4, 1, 2, 8]))
    offset = size * draw(st.integers(0, 8 // size))
    return Op(
        draw(st.sampled_from(kinds)), draw(spaces), offset, size, "", draw(st.integers(0, 5)) < 5
    )


def ops(*given, **named):
    """`st.builds` would draw the fields that have defaults too."""
    drawn = st.tuples(st.tuples(*given), st.fixed_dictionaries(named))
    return drawn.map(lambda each: Op(*each[0], **each[1]))


def strong(*kinds, offsets=words):
    in_global = ops(st.sampled_from(kinds), offset=offsets, scope=scopes)
    atomics = [each for each in kinds if each in ("add", "fetch")]
    return (
        in_global
        | in_global
        | ops(st.sampled_from(atomics), st.just("shared"), offsets, scope=st.just("GPU"))
    )


fences, invalidations = ops(st.just("fence"), scope=scopes), st.just(Op("invalidate"))
any_op = plain() | strong("load", "store", "add", "fetch") | fences | invalidations


def mostly(*parts):
    """These in order, each left out now and then."""
    maybe = (st.tuples(part, st.integers(0, 7)) for part in parts)
    return st.tuples(*maybe).map(lambda drawn: [op for op, luck in drawn if luck < 7])


flags = st.sampled_from([200, 200, 204])
releasing = mostly(plain(), fences, strong("store", "add", "fetch", offsets=flags))
acquiring = mostly(strong("load", "fetch", offsets=flags), invalidations, plain())
turns = st.tuples(
    st.sampled_from(ACTORS),
    releasing
    | acquiring
    | st.builds(list.__add__, acquiring, releasing)
    | st.lists(any_op, max_size=3),
)
rows = st.tuples(
    st.tuples(st.integers(0, BLOCKS - 1), st.sampled_from([0, 32])),
    ops(st.sampled_from(["load", "store"]), spaces, words),
)
programs = st.lists(
    st.builds(Phase, st.lists(rows, max_size=1), st.lists(turns, max_size=3), st.booleans()),
    min_size=1,
    max_size=3,
)


@st.composite
def relays(draw):
    """Some bytes go rightly from thread to thread by a flag, and then up to two steps are spoiled.

    Another thread of the block may do the first or the last step, on the far side of a meeting.
    """
    data, kinds = draw(plain()), draw(st.permutations(["store", draw(plain()).kind]))
    actors = sorted(draw(st.lists(st.sampled_from(ACTORS), min_size=2, max_size=3, unique=True)))
    steps = []
    for actor in actors:
        poll, raised = (
            draw(st.sampled_from(each)) for each in (["load", "fetch"], ["store", "add"])
        )
        if actor != actors[0]:
            steps += [(1, actor, Op(poll, offset=200, scope="GPU")), (1, actor, Op("invalidate"))]
        if actor != actors[-1]:
            steps += [(1, actor, Op(each, offset=200, scope="GPU")) for each in ("fence", raised)]
    for phase, actor, kind in ((0, actors[0], kinds[0]), (2, actors[-1], kinds[1])):
        helper = actor[0], draw(st.sampled_from([actor[1], actor[1], 1, 32]))
        steps.append((phase, helper, data._replace(kind=kind)))
    for at in draw(st.lists(st.integers(0, len(steps) - 1), max_size=2)):
        phase, actor, op = steps[at]
        narrowed = op._replace(scope="SM") if op.scope and op.space == "global" else op
        steps[at] = phase, actor, draw(st.just(narrowed) | any_op)
    return [
        Phase([], [(who, [op]) for at, who, op in steps if at == phase], draw(st.booleans()))
        for phase in range(3)
    ]


def text_of(op, *, in_a_row=False):
    is_global = op.space == "global"
    base = ("R2" if in_a_row else "R4") if is_global else ("R7" if in_a_row else "RZ")
    place = f"[{base}+{op.offset}]"
    suffix = {1: ".U8", 2: ".U16", 4: "", 8: ".64"}[op.size] + (
        f".STRONG.{op.scope}" * bool(op.scope)
    )
    return {
        "load": f"LDG.E{suffix} R8, {place}" if is_global else f"LDS{suffix} R8, {place}",
        "store": f"STG.E{suffix} {place}, R0" if is_global else f"STS{suffix} {place}, R0",
        "add": f"RED.E.ADD{suffix} {place}, R1" if is_global else f"ATOMS.ADD RZ, {place}, R1",
        "fetch": "[B-12345:R-:W1:Y:S15] "
        + (
            f"ATOMG.E.ADD{suffix} PT, R8, [R4.64+{op.offset}], R1"
            if is_global
            else f"ATOMS.ADD R8, {place}, R1"
        ),
        "fence": f"MEMBAR.SC.{'GPU' if op.scope == 'GPU' else 'CTA'}",
        "invalidate": "CCTL.IVALL",
    }[op.kind]


def assembled(program):
    """The kernel, and for each instruction that is an op: its phase, and whether it is a row."""
    lines = [
        "S2R R6, SR_CTAID.X",
        "IMAD R6, R6, 0x100, R0",
        "LOP3.LUT R10, R6, 0xfe0, RZ, 0xc0, !PT",
        "LOP3.LUT R7, R0, 0x1f, RZ, 0xc0, !PT",
        "IMAD.WIDE.U32 R2, R7, R1, c[0x0][0x160]",
        "IMAD.WIDE.U32 R4, RZ, R1, c[0x0][0x160]",
        "IMAD R7, R7, 0x4, RZ",
        "ULDC.64 UR4, c[0x0][0x118]",
        "STS [R0.X4], RZ",
        "BAR.SYNC.DEFER_BLOCKING 0x0",
    ]
    ops, labels = {}, 0
    for number, phase in enumerate(program):
        parts = [(who, [op], True) for who, op in phase.rows] + [
            (*each, False) for each in phase.turns
        ]
        for (block, thread), sequence, in_a_row in parts:
            lines.append(
                f"ISETP.NE.AND P0, PT, {'R10' if in_a_row else 'R6'}, {256 * block + thread}, PT"
            )
            lines.append(f"@P0 BRA skip{labels}")
            for op in sequence:
                ops[4 + len(lines) - labels] = op, number, in_a_row
                lines.append(text_of(op, in_a_row=in_a_row))
                for word in range(
                    -(-op.size // 4) if op.kind in ("load", "fetch") and op.is_used else 0
                ):
                    # Squared, since no narrow value could equal this and so none would count.
                    lines.append(f"IMAD R11, R{8 + word}, R{8 + word}, RZ")
                    lines += ["ISETP.EQ.AND P1, PT, R11, 0x77777777, PT", "@P1 EXIT"]
            lines.append(f"skip{labels}:")
            labels += 1
        lines.append(
            "BAR.SYNC.DEFER_BLOCKING 0x0" if phase.ends_in_barrier else "WARPSYNC 0xffffffff"
        )
    body = "\n".join([*lines, "EXIT"])
    return kernel_of(body, threads=THREADS, blocks=BLOCKS, shared_bytes=256), ops


def launch(kernel, **options):
    execute(kernel, [np.zeros(64, np.uint32), np.zeros(1, np.uint32)], strict=True, **options)


def order_of(kernel, ops, schedule):
    """Which threads ran each op, in the order in which the emulator runs them."""
    order = []

    def logged(meaning):
        def run(step):
            if step.at in ops:
                block, first = step.machine.block.serial, step.machine.warp.first_thread
                order.append((step.at, [(block, first + lane) for lane in bits_of(step.lanes)]))
            meaning(step)

        return run

    watched = ("LDG", "LDS", "STG", "STS", "RED", "ATOMG", "ATOMS", "MEMBAR", "CCTL")
    semantics = SEMANTICS | {name: logged(SEMANTICS[name]) for name in watched}
    launch(kernel, checks=False, semantics=semantics, schedule=schedule)
    return order


def joined(*clocks):
    result = {}
    for clock in clocks:
        for key, time in clock.items():
            result[key] = max(result.get(key, 0), time)
    return result


class Thread(NamedTuple):
    """Clocks, whose keys are threads, and words for the strong writes that were seen there."""

    before: dict
    invalidated: dict
    fenced_for_block: dict
    fenced_for_all: dict


@dataclass
class Word:
    writes: int = 0
    for_all: dict = field(default_factory=dict)
    for_block: dict = field(default_factory=lambda: defaultdict(dict))


class Model:
    def __init__(self):
        self.threads = defaultdict(lambda: Thread({}, {}, {}, {}))
        self.words = defaultdict(Word)
        self.accesses = defaultdict(list)
        self.time = 0
        self.has_race = self.has_hand_off = False

    def meet(self, threads):
        united = Thread(*map(joined, *(self.threads[each] for each in threads)))
        self.threads.update(dict.fromkeys(threads, united))

    def run(self, who, op):
        self.time += 1
        me = self.threads[who]
        me = me._replace(before=me.before | {who: self.time})
        if op.kind == "fence":
            wide = me.before if op.scope == "GPU" else me.fenced_for_all
            me = me._replace(fenced_for_block=me.before, fenced_for_all=wide)
        elif op.kind == "invalidate":
            me = me._replace(invalidated=me.before)
        else:
            memory = who[0] if op.space == "shared" else "global"
            for byte in range(op.offset, op.offset + op.size):
                word = memory, "word", byte // 4
                for earlier in self.accesses[memory, byte]:
                    self.has_race |= self.races(*earlier, who, op, me, word)
                self.accesses[memory, byte].append((who, op, self.time, self.words[word].writes))
            for word in {byte // 4 for byte in range(op.offset, op.offset + op.size)}:
                me = self.synchronise(who, op, me, (memory, "word", word))
        self.threads[who] = me

    def races(self, other, theirs, time, serial, who, op, me, word):
        if not (op.writes or theirs.writes) or not (op.is_used or op.writes):
            return False
        if not (theirs.is_used or theirs.writes):
            return False
        in_scope = other[0] == who[0] or "SM" not in (op.scope, theirs.scope)
        if op.scope and theirs.scope and in_scope:
            return False
        if theirs.scope and theirs.writes and serial < me.before.get(word, 0):
            return False
        may_hit_l1 = op.kind == "load" and op.scope != "GPU" and other[0] != who[0]
        is_ordered = (me.invalidated if may_hit_l1 else me.before).get(other, 0) >= time
        self.has_hand_off |= is_ordered and other[0] != who[0]
        return not is_ordered

    def synchronise(self, who, op, me, key):
        word, found = self.words[key], {}
        if op.scope and op.kind in ("load", "fetch"):
            wide = word.for_all if op.scope == "GPU" else {}
            found = joined(word.for_block[who[0]], wide, {key: word.writes})
        if op.kind == "store":
            word = self.words[key] = Word(word.writes)
        if op.scope and op.writes:
            word.writes += 1
            word.for_block[who[0]] = joined(word.for_block[who[0]], me.fenced_for_block)
            word.for_all = joined(word.for_all, me.fenced_for_all if op.scope == "GPU" else {})
        return me._replace(before=joined(me.before, found))


def modelled(program, ops, order):
    model, phase_of = Model(), defaultdict(int)

    def catch_up(block, first, number):
        """Passes the meetings that lie before that phase."""
        while (ended := phase_of[block, first]) < number:
            firsts = range(0, THREADS, WARP) if program[ended].ends_in_barrier else [first]
            for each in firsts:
                catch_up(block, each, ended)
                phase_of[block, each] = ended + 1
            model.meet([(block, each + lane) for each in firsts for lane in range(WARP)])

    for at, threads in order:
        op, number, in_a_row = ops[at]
        catch_up(threads[0][0], threads[0][1] // WARP * WARP, number)
        for lane, who in enumerate(threads):
            model.run(who, op._replace(offset=op.offset + 4 * lane))
        if in_a_row:
            model.meet(threads)
    return model


@pytest.mark.parametrize(
    "patches",
    [{}, {"_FEW_THREADS": 0}, {"block_shift": lambda blocks: 20}],
    ids=["as it is", "as on a large grid", "with room for four times"],
)
@settings(max_examples=400)
@given(program=programs | relays(), schedule=st.none() | st.integers(0, 2**32))
def test_it_finds_a_race_exactly_when_the_model_does(patches, program, schedule):
    kernel, ops = assembled(program)
    model = modelled(program, ops, order_of(kernel, ops, schedule))
    event("a race" if model.has_race else "a hand-off" if model.has_hand_off else "neither")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in patches.items():
            patch.setattr(attempt, name, value)
        try:
            launch(kernel, schedule=schedule)
        except KernelFault as fault:
            found = "race" if fault.kind == "same-value" else fault.kind
        else:
            found = None
    assert found == ("race" if model.has_race else None)
